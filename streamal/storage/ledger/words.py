"""An index of the words in a table's examples, in the table's own file.

Triggers note every row that changes, whoever changes it, and `catch_up` indexes those in bulk,
which is many times quicker than one by one.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from streamal.messages import Example
from streamal.storage.database import column, dump, load

BATCH = 2000
"""So many rows may wait for the index. A search indexes them first."""
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that do not mark where a word ends, so that each character counts as one."""
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Shown(NamedTuple):
    """What may be searched."""

    part: Callable[[Example], Example]
    hidden: Sequence[str]
    """The settings behind `part`. When they change, all is indexed anew."""


def schema(table: str) -> str:
    """For a table with the columns `seq` and `example`. Part of a format, so it never changes."""
    note = "INSERT INTO words_due SELECT {0}.seq WHERE {0}.seq NOT IN words_due"
    return f"""
CREATE VIRTUAL TABLE words USING fts5(text, detail = none, columnsize = 0, tokenize = ascii);
CREATE TABLE words_due (seq INTEGER PRIMARY KEY);
CREATE TABLE words_hidden (fields TEXT NOT NULL);
CREATE TRIGGER words_added AFTER INSERT ON {table} BEGIN {note.format("new")}; END;
CREATE TRIGGER words_deleted AFTER DELETE ON {table} BEGIN {note.format("old")}; END;
CREATE TRIGGER words_changed AFTER UPDATE OF example ON {table}
WHEN old.example IS NOT new.example BEGIN {note.format("new")}; END
"""


def words_of(value: Example | Sequence[object]) -> list[str]:
    """Those of the texts and whole numbers in a value, without case or accents."""
    return _WORD.findall(_folded(value))


def _folded(value: Example | Sequence[object]) -> str:
    text = " ".join(_texts(value))
    if not text.isascii():
        text = " ".join(_WORD.findall(_ACCENTS.sub("", unicodedata.normalize("NFKD", text))))
    return text.casefold()


def _texts(value: Example | Sequence[object]) -> Iterator[str]:
    for each in value.values() if isinstance(value, dict) else value:
        if type(each) is str:
            yield each
        elif type(each) is int:
            yield str(each)
        elif type(each) is not float and isinstance(each, dict | list | tuple):
            yield from _texts(each)


def matching(words: list[str]) -> str:
    """What `words MATCH` takes to find the rows that have all of these. None can be an operator."""
    return " ".join(f'"{word}"' for word in words)


class WordIndex:
    """Call its methods, and make it, within a transaction."""

    def __init__(self, sql: sqlite3.Connection, table: str, shown: Shown) -> None:
        self._sql, self._table = sql, table
        sql.create_function("shown_words", 1, lambda text: _folded(shown.part(load(text))))
        if column(sql, "SELECT fields FROM words_hidden") != [dump(shown.hidden)]:
            sql.execute(f"INSERT OR IGNORE INTO words_due SELECT seq FROM {table}")
            sql.execute("DELETE FROM words_hidden")
            sql.execute("INSERT INTO words_hidden VALUES (?)", (dump(shown.hidden),))
        self.catch_up()

    def catch_up(self, beyond: int = 0) -> None:
        if column(self._sql, "SELECT count(*) FROM words_due")[0] > beyond:
            self._sql.execute("DELETE FROM words WHERE rowid IN words_due")
            self._sql.execute(
                f"""INSERT INTO words (rowid, text) SELECT seq, shown_words(example)
                FROM {self._table} WHERE seq IN words_due AND example IS NOT NULL"""
            )
            self._sql.execute("DELETE FROM words_due")


def erase_words(sql: sqlite3.Connection) -> None:
    """The index keeps a deleted row's words until its parts are merged, so merge them all."""
    sql.execute("DELETE FROM words WHERE rowid IN words_due")
    sql.execute("INSERT INTO words (words) VALUES ('optimize')")
