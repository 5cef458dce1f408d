"""Turns text into terms: the stems of its words, and of the parts of its identifiers.

After a change to what is found here, raise the version of "turns" in `indexing.derivations`.
"""

import re
import threading
import unicodedata
from functools import lru_cache
from string import punctuation

from Stemmer import Stemmer

_STOP_WORD_TEXT = """
    a about after an and are as at be by can could did didn do does doesn don for from had has
    have how i if in into is isn it its me my no not of on or our out re s should so t than that
    the then there this to up us was we were what when where which who why with would you your
"""
STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_MAX_WORD_LENGTH = 48
_MAX_CACHED_TOKENS = 100_000
_SEPARATORS = punctuation.encode() + bytes(range(32)) + b"\x7f"
_SEPARATORS_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_WORD = re.compile(r"[^\W_]+")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_TWO_NUMBERS = re.compile(r"[0-9][A-Za-z]+[0-9]")
_ACCENT = re.compile("[\u0300-\u036f]")
# Letters that are not a plain letter with an accent, but are typed as if they were.
_PLAIN_LETTERS = str.maketrans("øØłŁđĐı", "oOlLdDi")
UNSPACED_LETTER = (
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0002ffff]"
)
"""Matches one character of a script that is written without spaces. Each is a term."""

_STEMMER = Stemmer("english", 0)
_STEMMER_LOCK = threading.Lock()


def terms_of(text: str) -> list[str]:
    """The terms of a text, in order. Stop words have none."""
    return joined_terms(text).split()


def joined_terms(text: str) -> str:
    """The terms of a text, with one space between each and the next."""
    # Splitting bytes is several times quicker than a regular expression.
    tokens = text.encode(errors="replace").translate(_SEPARATORS_TO_SPACES).split()
    return " ".join(filter(None, map(_TERMS_BY_TOKEN.__getitem__, tokens)))


def plain_words(text: str) -> list[str]:
    """The words of a text without their accents. Their case is kept."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN_LETTERS)
        text = re.sub(UNSPACED_LETTER, r" \g<0> ", unicodedata.normalize("NFC", text))
    return _WORD.findall(text)


def with_parts(word: str) -> list[str]:
    """A plain word in lower case, followed by its parts if it is like `readFile` or `sha256`."""
    if len(word) > _MAX_WORD_LENGTH:
        return []
    if not word.isascii() or _TWO_NUMBERS.search(word):  # The parts of a hash mean nothing.
        return [word.casefold()]
    parts = _PART.findall(word)
    if len(parts) == 1:
        return [word.lower()]
    return [word.lower(), *(part.lower() for part in parts if len(part) > 1)]


@lru_cache(maxsize=5000)
def stem(word: str) -> str:
    """The stem of a plain word in lower case."""
    with _STEMMER_LOCK:
        return str(_STEMMER.stemWord(word))


class _TermCache(dict[bytes, str]):
    """The joined terms of each token. `lru_cache` takes twice as long to find one."""

    def __missing__(self, token: bytes) -> str:
        if len(self) >= _MAX_CACHED_TOKENS:
            self.clear()
        words = [part for word in plain_words(token.decode()) for part in with_parts(word)]
        terms = self[token] = " ".join(stem(word) for word in words if word not in STOP_WORDS)
        return terms


_TERMS_BY_TOKEN = _TermCache()
