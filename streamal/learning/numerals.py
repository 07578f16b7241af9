"""The one parser of numbers as people and spreadsheets write them, with either decimal mark."""

import math
import re
import unicodedata
from typing import NamedTuple

MOST_DIGITS = 18
"""Longer whole numbers do not fit in JSON as most programs read it, so they stay text."""

_CURRENCY = "[$€£¥₹]|usd|eur|gbp|chf|jpy|cad|aud|cny|inr|brl|mxn|sek|nok|dkk|pln"
_NUMERAL = re.compile(
    rf"""(?P<open>\()? (?P<sign>[-+])? (?P<before>{_CURRENCY})? \s? (?P<late_sign>-)?
    (?P<digits>[.,]?\d(?:[\d.,'’\s]{{0,60}}\d)?[.,]?) (?P<exponent>e[-+]?\d{{1,3}})?
    (?P<last_sign>-)?
    (?: \s?(?P<after>%|{_CURRENCY}) | (?P<unit>\s?°[cf]?|\s°?[^\W\d][\w/]{{0,7}}) )? (?(open)\))""",
    re.VERBOSE | re.IGNORECASE,
)
_DIGITS = {
    # The second choice is India's grouping: 1,23,456.
    ".": re.compile(r"((?!0)\d{1,3}([,'’\s])\d{3}(\2\d{3})*|(?!0)\d\d?(,\d\d)+,\d{3}|\d*)(\.\d*)?"),
    ",": re.compile(r"((?!0)\d{1,3}([.'’\s])\d{3}(\2\d{3})*|\d*)(,\d*)?"),
}
_CODE = re.compile(r"[-+(]*0\d+(?:\.\d*|[-)]?)")
_NOT_DIGITS = re.compile(r"\D")


class Numeral(NamedTuple):
    readings: dict[str, int | float]
    """Its value under each decimal mark that it fits."""
    symbol: str
    """A currency or a percent sign."""
    unit: str

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


def read_numeral(cell: str) -> Numeral | None:
    """Read `1.234,5`, `(3.25)`, `$1,200` or `12 kg`. `007` is a code, and no numeral."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if not (parts := _NUMERAL.fullmatch(text)) or _CODE.fullmatch(text):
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
    symbol, unit = (parts["before"] or "") + (parts["after"] or ""), parts["unit"] or ""
    return Numeral(readings, symbol.upper(), unit.strip()) if readings else None


def read_number(text: str) -> float:
    """A numeral with no column to tell its decimal mark, or NaN. `1,234` is neither reading."""
    numeral = read_numeral(text.strip())
    if numeral is None or (numeral.is_ambiguous and "," in text):
        return math.nan
    return float(next(iter(numeral.readings.values())))
