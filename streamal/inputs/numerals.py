"""Numbers as spreadsheets write them, with either decimal mark."""

import math
import re
import unicodedata
from typing import NamedTuple

MOST_DIGITS = 18
"""Longer whole numbers do not fit in JSON as most programs read it, so they stay text."""

_NUMERAL = re.compile(
    r"""(?P<open>\()? (?P<sign>[-+])? (?P<before>[$€£¥₹]|USD|EUR|GBP|CHF|JPY)? \ ? (?P<late_sign>-)?
    (?P<digits>[.,]?[0-9](?:[0-9.,'’\ ]{0,60}[0-9])?[.,]?) (?P<exponent>[eE][-+]?[0-9]{1,3})?
    (?P<last_sign>-)? (?P<after>\ ?[%$€£¥₹]|\ ?°[CF]?|\ [^\W\d][\w/]{0,7})? (?(open)\))""",
    re.VERBOSE,
)
_DIGITS = {
    # The second choice is India's grouping: 1,23,456.
    ".": re.compile(
        r"([1-9]\d{0,2}([,'’ ])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3}|[1-9]\d*|0)?(\.\d*)?"
    ),
    ",": re.compile(r"([1-9]\d{0,2}([.'’ ])\d{3}(\2\d{3})*|[1-9]\d*|0)?(,\d*)?"),
}
_NOT_DIGITS = re.compile(r"\D")


class Numeral(NamedTuple):
    readings: dict[str, int | float]
    """Its value under each decimal mark that it fits."""
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def read_numeral(cell: str) -> Numeral | None:
    """Read `1.234,5`, `(3.25)`, `$1,200` or `12 kg`. `007` is a code, and no numeral."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if not (parts := _NUMERAL.fullmatch(text)):
        return None
    is_negative = parts["open"] or "-" in parts.group("sign", "late_sign", "last_sign")
    readings: dict[str, int | float] = {}
    for mark, pattern in _DIGITS.items():
        if not pattern.fullmatch(parts["digits"]):
            continue
        whole, has_mark, fraction = parts["digits"].partition(mark)
        whole = _NOT_DIGITS.sub("", whole)
        if has_mark or parts["exponent"]:
            value: int | float = float(f"{whole}.{fraction}{parts['exponent'] or ''}")
        elif len(whole) <= MOST_DIGITS:
            value = int(whole)
        else:
            continue
        if math.isfinite(value):
            readings[mark] = -value if is_negative else value
    unit = f"{parts['before'] or ''}{parts['after'] or ''}".strip()
    return Numeral(readings, unit) if readings else None
