"""The search language. What a person types is never passed to FTS5 as an expression."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from typing import get_args

from msgspec import Struct

from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.store.index_entries import TAG_MARK, searchable, tag
from fieldterm.errors import FieldtermError

KINDS: tuple[str, ...] = get_args(Kind)
MAX_TERMS = 64
_PIECE = re.compile(
    r'(?P<minus>-(?=[\w"]))?(?:(?P<key>source|project|host|tag|kind|tool|after|before):(?=\S))?'
    r'(?:"(?P<quoted>[^"]*)"?(?P<star>\*)?|(?P<bare>\S+))'
)
_HAS_WORD = re.compile(r"[^\W_]")
_DAYS_IN = {"h": 1 / 24, "d": 1, "w": 7, "m": 30, "y": 365}


class QueryError(FieldtermError):
    """A filter whose value cannot be understood."""


class Term(Struct, frozen=True):
    """A word, or words in a row."""

    text: str
    prefix: bool = False

    def expression(self) -> str:
        quoted = searchable(self.text).replace('"', '""')
        return f'"{quoted}"' + "*" * self.prefix


class Filter(Struct, frozen=True):
    key: str
    value: str = ""
    negated: bool = False


class Query(Struct):
    terms: list[Term] = []
    excluded: list[Term] = []
    filters: list[Filter] = []
    after: float | None = None
    before: float | None = None
    open_ended: bool = False
    """The text ends in its last term, which may be half typed."""

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.filters) and self.after is None and self.before is None

    def values(self, key: str, negated: bool = False) -> list[str]:
        return [f.value for f in self.filters if f.key == key and f.negated == negated]

    def expression(self, joiner: str = " AND ") -> str:
        """For FTS5. Several values of one filter are alternatives."""
        wanted = [joiner.join(term.expression() for term in self.terms)] if self.terms else []
        unwanted = [term.expression() for term in self.excluded]
        for key in ("kind", "tool", "failed"):
            if values := self.values(key):
                wanted.append(" OR ".join(f'"{tag(key, value)}"' for value in values))
            unwanted += [f'"{tag(key, value)}"' for value in self.values(key, negated=True)]
        wanted = wanted or [" OR ".join(f'"{tag("kind", kind)}"' for kind in KINDS)]
        expression = " AND ".join(f"({part})" for part in wanted)
        return f"({expression}) NOT ({' OR '.join(unwanted)})" if unwanted else expression


def parse_query(text: str) -> Query:
    query = Query()
    text = text.encode(errors="replace").decode().replace("\x00", " ").replace(TAG_MARK, " ")
    for piece in list(_PIECE.finditer(text))[:MAX_TERMS]:
        negated, key, bare = bool(piece["minus"]), piece["key"], piece["bare"]
        value = bare or piece["quoted"]
        query.open_ended = False
        if key in ("after", "before"):
            setattr(query, key, _moment(key, value))
        elif key == "kind" and value.lower() not in KINDS:
            raise QueryError(f"kind:{value} is not a kind. The kinds are {', '.join(KINDS)}.")
        elif key:
            query.filters.append(Filter(key, value.lower() if key == "kind" else value, negated))
        elif bare == "failed":
            query.filters.append(Filter("failed", "", negated))
        elif _HAS_WORD.search(value):
            term = Term(value.rstrip("*"), bool(piece["star"] or (bare and bare.endswith("*"))))
            (query.excluded if negated else query.terms).append(term)
            query.open_ended = not negated and piece.end() == len(text) and text[-1].isalnum()
    return query


def _moment(key: str, value: str) -> float:
    """The start of a local day, month or year, or a time ago."""
    if ago := re.fullmatch(r"([0-9]{1,5})([hdwmy])", value):
        return time.time() - int(ago[1]) * _DAYS_IN[ago[2]] * 86400
    try:
        whole = value + {4: "-01-01", 7: "-01"}.get(len(value), "")
        return datetime.fromisoformat(whole).timestamp()
    except (ValueError, OverflowError):
        raise QueryError(
            f"{key}:{value} is not a date. Write {key}:2026-03-14, {key}:2026-03 or {key}:7d."
        ) from None


def reworded(text: str, reword: Callable[[str], str]) -> str:
    """The query with each word that it looks for passed through `reword`; the rest as typed."""

    def piece(found: re.Match[str]) -> str:
        kept = found["minus"] or found["key"] or found["bare"] == "failed" or found[0].endswith("*")
        return found[0] if kept else re.sub(r"[^\W_]+", lambda word: reword(word[0]), found[0])

    return _PIECE.sub(piece, text)
