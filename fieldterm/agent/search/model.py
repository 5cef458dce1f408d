"""What a search of the workspace is asked, and what it finds. These fields are also wire keys."""

from typing import Literal

from msgspec import Struct

TextScope = Literal["document", "history", "documents", "library", "manual"]
Corpus = Literal["boxes", "guides", "library", "manual", "examples"]
Kind = Literal["box", "module", "class", "function", "method", "variable", "section", "example"]
Limit = Literal["matches", "reply size", "entries", "depth", "bytes", "time", "cancellation"]


class Match(Struct, kw_only=True, omit_defaults=True):
    """A line, a definition or a passage that was found."""

    path: str
    """Its place for people, relative to what was searched."""
    line: int
    text: str
    file: str
    """The absolute path of the file that holds it."""
    column: int = 0
    """Counted in characters from 1. Only a match of text has one."""
    kind: str = ""
    title: str = ""
    """A definition's signature, a box's name, or the headings above a passage."""
    box: str = ""
    """The id of its box, if that is in the document that was searched from."""
    is_private: bool = False
    """Whether it may quote the archive, or comes from another document."""


class Skipped(Struct):
    """How many files were not searched, for each reason."""

    too_big: int = 0
    not_text: int = 0
    unreadable: int = 0
    changed: int = 0


class Matches(Struct):
    matches: list[Match]
    notice: str = ""
    """What the search left out, if anything."""


class Exchange(Struct):
    """A question to the manual, and the answer that it got."""

    question: str
    answer: str
