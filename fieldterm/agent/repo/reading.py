"""Reads what a path names: lines of text, a picture, a member of an archive, or a table."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from fieldterm.agent.repo.access import check_path, open_checked, read_all
from fieldterm.agent.repo.archives import Listing, is_archive, read_archive
from fieldterm.agent.repo.databases import read_database
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.excerpts import Cut, take_lines
from fieldterm.agent.repo.hashline import ShownLines, header
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.selectors import END, Selector, line_range, parse_selector
from fieldterm.agent.repo.text_file import TextFile
from fieldterm.errors import FieldtermError
from fieldterm.pictures import plain_png

MAX_PICTURE_PIXELS = 2000
_MAX_PICTURE_BYTES = 3_700_000  # In base64, this is just under Anthropic's limit of 5 MB.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_SQLITE_HEADER = b"SQLite format 3\0"
_PICTURE_NOTICE = "The picture follows. If it does not, you cannot see pictures: say so."


@dataclass
class Reading:
    data: dict[str, Any]
    pictures: list[bytes] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Reader:
    """One call to read, with its options."""

    scope: Scope
    deadline: Deadline
    cut: Cut
    start: int = 1
    end: int = 0
    shown_lines: ShownLines | None = None
    """Where to record the lines that are read. It is given only if a hashline tag is wanted."""

    def read(self, target: str) -> Reading:
        file, path, rest = self._open(target)
        with file:
            if os.pread(file.fileno(), len(_SQLITE_HEADER), 0) == _SQLITE_HEADER:
                self._refuse_line_options(path)
                data = read_database(self.scope, path, rest, self.deadline, self.cut)
                return Reading({"path": path, **data})
            if is_archive(path):
                return self._read_archive(file, path, rest[1:])
            return self._read_content(read_all(file, path), path, rest)

    def _open(self, target: str) -> tuple[BinaryIO, str, str]:
        """Return the longest start of the target that is a file, its path, and the rest."""
        ends = [match.start() for match in re.finditer("(?!^)[:?]", target)]
        for end in [len(target), *reversed(ends)]:
            try:
                path = check_path(self.scope, target[:end])
                return open_checked(self.scope, path), path, target[end:]
            except FieldtermError as error:
                failure = error
        raise failure

    def _read_archive(self, file: BinaryIO, path: str, inner: str) -> Reading:
        if self.shown_lines is not None:
            raise FieldtermError(f"{path} is an archive, which cannot be edited by hashline.")
        found = read_archive(file, path, inner, self.deadline)
        if isinstance(found, Listing):
            self._refuse_line_options(path)
            listed = f"{path}:{inner}" if inner else path
            return Reading(
                {"path": listed, "entries": found.entries, "complete": found.is_complete}
            )
        name = f"{path}:{inner.removesuffix(found.selector)}"
        return self._read_content(found.content, name, found.selector)

    def _read_content(self, content: bytes, path: str, rest: str) -> Reading:
        if path.lower().endswith(_PICTURE_SUFFIXES):
            self._refuse_line_options(path, rest)
            return Reading({"path": path, "notice": _PICTURE_NOTICE}, [_shrunk(content)])

        selector = self._selector(rest)
        lines = TextFile.decode(content, path).lines
        excerpt = take_lines(lines, selector, self.cut)
        if self.shown_lines is not None:
            if selector.is_raw:
                raise FieldtermError("A hashline read needs line numbers, so it cannot be :raw.")
            tag = self.shown_lines.add(path, lines, excerpt.shown)
            excerpt.rows.insert(0, header(path, tag))
        return Reading({"path": path, **excerpt.as_data()})

    def _selector(self, text: str) -> Selector:
        selector = parse_selector(text)
        if not self._has_line_options:
            return selector
        if text:
            raise FieldtermError("Give a selector in the path, or start and end, but not both.")
        return replace(selector, ranges=(line_range(self.start, self.end or END),))

    @property
    def _has_line_options(self) -> bool:
        return self.start != 1 or self.end != 0

    def _refuse_line_options(self, path: str, selector: str = "") -> None:
        if selector or self._has_line_options or self.shown_lines is not None:
            raise FieldtermError(f"{path} has no lines to select or to edit. Give only its path.")


def _shrunk(picture: bytes) -> bytes:
    side = MAX_PICTURE_PIXELS
    while len(png := plain_png(picture, (side, side))) > _MAX_PICTURE_BYTES:
        side = side * 2 // 3
    return png
