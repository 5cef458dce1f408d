r"""Reading and writing a lens's markup.

The markup has no escapes, so a marker inside a block's text is written `<\<you>>`: Markdown shows
it unchanged and nothing splits on it. Text that already looks like that gains one more backslash.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from fieldterm.chatlog.markup import ROLES, MarkedBlock, split_markup
from fieldterm.files import decode_text
from fieldterm.text import clean_text

LensBlock = MarkedBlock

_MARKER = f"(?:{'|'.join(ROLES)})>>"
_SYNTAX = f"(?:{_MARKER}|(?:source|at|model|run-model):)"
_TO_QUOTE = re.compile(rf"<(?=\\*<{_SYNTAX})")
_TO_UNQUOTE = re.compile(rf"<\\(?=\\*<{_SYNTAX})")
HEADER_LINE = re.compile(r"^(<<(?:source|at):[^\n]*>>)[^\S\n]*$", re.MULTILINE)
_BEFORE_MARKER = re.compile(f"(?=<<{_MARKER})")


class Splice(NamedTuple):
    """An edit in which `blocks` replace the blocks from index `start` up to `stop`."""

    start: int
    stop: int
    blocks: Iterable[LensBlock]


def quote(text: str) -> str:
    return _TO_QUOTE.sub(r"<\\", text)


def unquote(text: str) -> str:
    return _TO_UNQUOTE.sub("<", text)


def normalize_markup(markup: str) -> str:
    """Return the markup as it is stored: as if read from a file, trimmed, with a final newline."""
    return decode_text(clean_text(markup).encode(), "the lens").strip() + "\n"


def parse_lens(markup: str) -> list[LensBlock]:
    """Split markup into blocks.

    A header with spaces after it fails the check, as in Field, but is still read as a header here.
    """
    blocks = split_markup(HEADER_LINE.sub(r"\1", normalize_markup(markup)))
    return [replace(block, text=unquote(block.text)) for block in blocks]


def write_lens(blocks: Iterable[LensBlock]) -> str:
    return "\n".join(map(_write_block, blocks))


def splice(markup: str, start: int, stop: int, blocks: Iterable[LensBlock]) -> str:
    """Apply one `Splice`. The other blocks stay exactly as they were typed."""
    return splice_all(markup, [Splice(start, stop, blocks)])


def splice_all(markup: str, splices: Iterable[Splice]) -> str:
    """Apply splices that do not overlap. All their indexes refer to the markup as it is given."""
    preamble, *pieces = _BEFORE_MARKER.split(normalize_markup(markup))
    # A marker with nothing after it is not a block, and has no index.
    pieces = [piece for piece in pieces if piece.partition(">>")[2].strip()]
    result = [preamble]
    position = 0
    for start, stop, blocks in sorted(splices, key=lambda edit: (edit.start, edit.stop)):
        result += pieces[position:start]
        result += map(_write_block, blocks)
        position = stop
    result += pieces[position:]
    return normalize_markup("\n\n".join(piece.strip() for piece in result))


def _write_block(block: LensBlock) -> str:
    sources = f"<<source:{', '.join(block.sources)}>>\n" if block.sources else ""
    return f"<<{block.role}>>\n{sources}{quote(block.text.strip())}".rstrip() + "\n"
