r"""Reading and writing a lens's markup.

The markup has no escapes, so a marker inside a block's text is written `<\<you>>`: Markdown shows
it unchanged and nothing splits on it. Text that already looks like that gains one more backslash.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from fieldterm.chatlog.markup import ROLES, MarkedBlock, split_markup

LensBlock = MarkedBlock

_MARKER = f"(?:{'|'.join(ROLES)})>>"
_SYNTAX = f"(?:{_MARKER}|(?:source|at|model|run-model):)"
_TO_QUOTE = re.compile(rf"<(?=\\*<{_SYNTAX})")
_TO_UNQUOTE = re.compile(rf"<\\(?=\\*<{_SYNTAX})")
HEADER_LINE = re.compile(r"^(<<(?:source|at):[^\n]*>>)[^\S\n]*$", re.MULTILINE)
_BEFORE_MARKER = re.compile(f"(?=<<{_MARKER})")


class Splice(NamedTuple):
    """`blocks` take the place of those from `start` up to `stop`."""

    start: int
    stop: int
    blocks: Iterable[LensBlock]


def quote(text: str) -> str:
    return _TO_QUOTE.sub(r"<\\", text)


def unquote(text: str) -> str:
    return _TO_UNQUOTE.sub("<", text)


def normalize_markup(markup: str) -> str:
    """The markup as it is stored: no BOM, LF line ends, trimmed, one final newline."""
    markup = markup.encode(errors="replace").decode()  # Half a surrogate pair cannot be saved.
    return re.sub(r"\r\n?", "\n", markup.removeprefix("\ufeff")).strip() + "\n"


def parse_lens(markup: str) -> list[LensBlock]:
    """A space after a header fails the check, as in Field, but a file that has one still cites."""
    blocks = split_markup(HEADER_LINE.sub(r"\1", normalize_markup(markup)))
    return [replace(block, text=unquote(block.text)) for block in blocks]


def write_lens(blocks: Iterable[LensBlock]) -> str:
    return "\n".join(map(_write_block, blocks))


def splice(markup: str, start: int, stop: int, blocks: Iterable[LensBlock]) -> str:
    """Put `blocks` in place of those from `start` to `stop`, leaving the others as typed."""
    return splice_all(markup, [Splice(start, stop, blocks)])


def splice_all(markup: str, splices: Iterable[Splice]) -> str:
    """Several splices that do not overlap, each counting in the markup as it was given."""
    opening, *pieces = _BEFORE_MARKER.split(normalize_markup(markup))
    pieces = [piece for piece in pieces if piece.partition(">>")[2].strip()]
    spliced, done = [opening], 0
    for start, stop, blocks in sorted(splices, key=lambda each: (each.start, each.stop)):
        spliced += [*pieces[done:start], *map(_write_block, blocks)]
        done = stop
    return normalize_markup("\n\n".join(piece.strip() for piece in (*spliced, *pieces[done:])))


def _write_block(block: LensBlock) -> str:
    sources = f"<<source:{', '.join(block.sources)}>>\n" if block.sources else ""
    return f"<<{block.role}>>\n{sources}{quote(block.text.strip())}".rstrip() + "\n"
