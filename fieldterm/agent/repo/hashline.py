"""Hashline edits, which name the lines to change instead of quoting them.

A tag stands for one version of a file, so a patch cannot land on lines that have since moved.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fieldterm.agent.repo.access import check_path
from fieldterm.agent.repo.changes import FileChange
from fieldterm.agent.repo.edits import read_for_edit
from fieldterm.agent.repo.excerpts import Cut, take_lines
from fieldterm.agent.repo.hashline_syntax import Operation, Section, parse_patch
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.selectors import LineRange, Selector
from fieldterm.agent.repo.text_file import TextFile
from fieldterm.errors import FieldtermError

_READ_AGAIN = "Read it with hashline=true. Nothing was written."
# Of the insertions between the same two lines, each goes nearest to the line that it names.
_ORDER = {"INS.HEAD": 0, "INS.POST": 1, "INS.PRE": 2, "INS.TAIL": 3, "SWAP": 4, "DEL": 4}


def header(path: str, tag: str) -> str:
    return f"[{path}#{tag}]"


def tag_of(lines: Sequence[str]) -> str:
    import xxhash

    return f"{xxhash.xxh32_intdigest(_hashed_bytes(lines)) & 0xFFFF:04X}"


def _full_hash(lines: Sequence[str]) -> bytes:
    return hashlib.sha256(_hashed_bytes(lines)).digest()


def _hashed_bytes(lines: Sequence[str]) -> bytes:
    text = "".join(line.rstrip(" \t\r") + "\n" for line in lines)
    return text.encode(errors="surrogateescape")


@dataclass
class _Version:
    full_hash: bytes
    """One change in 65,536 leaves the tag as it was."""
    numbers: set[int] = field(default_factory=set)


class ShownLines:
    """The lines that a chat's model has been shown of each version of each file."""

    def __init__(self) -> None:
        self._versions: dict[tuple[str, str], _Version] = {}

    def add(self, path: str, lines: Sequence[str], numbers: Iterable[int]) -> str:
        """Record that some of a file's lines are being shown, and return its tag."""
        tag, full_hash = tag_of(lines), _full_hash(lines)
        version = self._versions.get((path, tag))
        if version is None or version.full_hash != full_hash:
            version = self._versions[path, tag] = _Version(full_hash)
        version.numbers.update(numbers)
        return tag

    def numbers(self, path: str, tag: str, lines: Sequence[str]) -> set[int]:
        """Return the lines shown under a tag. Raises unless it stands for these very lines."""
        version = self._versions.get((path, tag))
        if version is None:
            raise FieldtermError(f"No read of {path} has given the tag {tag}. {_READ_AGAIN}")
        if version.full_hash != _full_hash(lines):
            raise FieldtermError(f"The tag {tag} is stale: {path} has changed. {_READ_AGAIN}")
        return version.numbers


class _Splice(NamedTuple):
    """Replaces `lines[start:stop]` of the original."""

    start: int
    stop: int
    new_lines: list[str]


@dataclass(frozen=True)
class FileEdit:
    change: FileChange
    splices: list[_Splice]
    shown_before: set[int]

    def report(self, shown_lines: ShownLines, cut: Cut, max_lines: int) -> str:
        """Return the new tag, and the lines around each change, which may then be edited again."""
        path = self.change.path
        lines = TextFile.decode(self.change.after or b"", path).lines
        numbers: set[int] = set()
        growth = 0
        for start, stop, new_lines in self.splices:
            numbers.update(range(start + growth, start + growth + len(new_lines) + 2))
            growth += len(new_lines) - (stop - start)
        wanted = sorted(number for number in numbers if 1 <= number <= len(lines))[:max_lines]
        selector = Selector(tuple(LineRange(number, number) for number in wanted))
        excerpt = take_lines(lines if wanted else [], selector, cut)
        tag = shown_lines.add(path, lines, excerpt.shown | self._unmoved_lines())
        return "\n".join([header(path, tag), *excerpt.rows])

    def _unmoved_lines(self) -> set[int]:
        """A line that has moved must be read again, since the model would miscount its number."""
        for start, stop, new_lines in self.splices:
            if len(new_lines) != stop - start:
                return {number for number in self.shown_before if number <= start}
        return self.shown_before


def plan_edits(scope: Scope, patch: str, shown_lines: ShownLines) -> list[FileEdit]:
    """Check a whole patch, and work out what it would change. Nothing is written here."""
    edits: dict[str, FileEdit] = {}
    for section in parse_patch(patch):
        path = check_path(scope, section.path, writing=True)
        if path in edits:
            raise FieldtermError(f"{path} has two headers. Put all its operations under one.")
        edits[path] = _plan_file(scope, path, section, shown_lines)
    return list(edits.values())


def _plan_file(scope: Scope, path: str, section: Section, shown_lines: ShownLines) -> FileEdit:
    before, file = read_for_edit(scope, path)
    shown = shown_lines.numbers(path, section.tag, file.lines)
    total = len(file.lines)
    for operation in section.operations:
        if operation.last > total:
            raise FieldtermError(f"{path} has no line {operation.last}: its last is {total}.")
        for number in operation.named_lines():
            if number not in shown:
                raise FieldtermError(f"You were not shown line {number} of {path}. {_READ_AGAIN}")

    operations = sorted(section.operations, key=lambda operation: _ORDER[operation.kind])
    splices = sorted((_splice(one, total) for one in operations), key=lambda splice: splice[:2])
    after = file.encode(_apply_splices(file, splices, path))
    if after == before:
        raise FieldtermError(f"The patch would leave {path} as it is.")
    TextFile.decode(after, path)  # New lines with a NUL would make it binary.
    return FileEdit(FileChange(path, before, after), splices, shown)


def _splice(operation: Operation, total: int) -> _Splice:
    gaps = {
        "INS.HEAD": 0,
        "INS.PRE": operation.first - 1,
        "INS.POST": operation.first,
        "INS.TAIL": total,
    }
    if operation.kind in gaps:
        return _Splice(gaps[operation.kind], gaps[operation.kind], operation.new_lines)
    return _Splice(operation.first - 1, operation.last, operation.new_lines)


def _apply_splices(file: TextFile, splices: list[_Splice], path: str) -> str:
    """Untouched lines keep their own ends, and a file with no final line end gains none."""
    lacks_final_end = bool(file.text) and not file.text.endswith("\n")
    text = file.text + file.line_end if lacks_final_end else file.text
    old_lines = [line + "\n" for line in text.split("\n")[:-1]]
    lines: list[str] = []
    position = 0
    for start, stop, new_lines in splices:
        if start < position:
            raise FieldtermError(f"Two operations on {path} overlap at line {start + 1}.")
        lines += old_lines[position:start]
        lines += [line + file.line_end for line in new_lines]
        position = stop
    lines += old_lines[position:]
    if lacks_final_end and lines:
        # An empty last line would vanish without its end.
        lines[-1] = lines[-1].removesuffix("\n").removesuffix("\r") or lines[-1]
    return "".join(lines)
