"""Splits text into the words that SQLite's FTS5 finds in it, for a database that has no FTS5."""

import re
import sqlite3
import threading
from functools import cache

from fieldterm.chatlog.store.sqlite.conditions import TOKENIZER

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_FOLDED_BYTES = bytes(
    byte if byte > 0x7F or chr(byte).isalnum() else ord(" ") for byte in range(256)
).lower()


def indexed_words(text: str) -> list[bytes]:
    """The words of `searchable` text, in lower case, without accents, and in UTF-8."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDED_CHARACTERS), text)
    return text.encode().translate(_FOLDED_BYTES).split()


class _FoldingTable(dict[int, str]):
    """A table for `str.translate` that asks FTS5 about each character when it is first met.

    FTS5 has Unicode tables of its own, which differ from Python's in thousands of characters.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __missing__(self, code: int) -> str:
        is_surrogate = 0xD800 <= code <= 0xDFFF
        with self._lock:
            self[code] = " " if is_surrogate else _folded_by_fts5(chr(code))
        return self[code]


_FOLDED_CHARACTERS = _FoldingTable()


def _folded_by_fts5(character: str) -> str:
    """What a character becomes within a word. One that ends the word becomes a space."""
    db = _scratch_index()
    db.execute("INSERT INTO sample VALUES (?)", [f"a{character}z"])
    words = [word for (word,) in db.execute("SELECT term FROM words ORDER BY offset")]
    db.rollback()
    return " ".join(words)[1:-1]


@cache
def _scratch_index() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.execute(f"CREATE VIRTUAL TABLE sample USING fts5(text, tokenize='{TOKENIZER}')")
    db.execute("CREATE VIRTUAL TABLE words USING fts5vocab(sample, instance)")
    return db
