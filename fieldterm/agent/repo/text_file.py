"""A file's text, with all that is needed to save it again as it was saved."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property

from fieldterm.chatlog.sources.work.hunks import lines_of
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LINE_END = re.compile(r"\r?\n")


class NotTextError(FieldtermError):
    """The file is binary."""


@dataclass(frozen=True)
class TextFile:
    text: str = ""
    """With its own line ends. A byte that is not UTF-8 is a lone surrogate, so that it is kept."""
    encoding: str = "utf-8"
    has_mark: bool = False

    @classmethod
    def decode(cls, data: bytes, path: str) -> "TextFile":
        not_text = NotTextError(f"{path} is not text ({len(data):,} bytes).")
        try:
            text, encoding = decode_bytes(data, "surrogateescape")
        except UnicodeDecodeError:
            raise not_text from None
        if "\0" in text:
            raise not_text
        return cls(text, encoding, data.startswith(_MARKS))

    @cached_property
    def lines(self) -> list[str]:
        """The lines as git counts them, without their ends."""
        return lines_of(self.text)

    @cached_property
    def line_end(self) -> str:
        """The line end that most of its lines have."""
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def with_own_line_ends(self, text: str) -> str:
        return _LINE_END.sub(self.line_end, text)

    def encode(self, text: str) -> bytes:
        """Return the bytes of a new text, in this file's encoding."""
        mark = "\ufeff" if self.has_mark else ""
        return (mark + text).encode(self.encoding, "surrogateescape")
