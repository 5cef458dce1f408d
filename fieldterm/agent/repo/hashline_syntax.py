"""Parses a hashline patch: a `[path#TAG]` header for each file, operations, and `+text` lines."""

import re
from dataclasses import dataclass, field

from fieldterm.chatlog.sources.work.hunks import lines_of
from fieldterm.errors import FieldtermError

_HEADER = re.compile(r"\[(.+)#([0-9A-Fa-f]{4})\]")
_NUMBER = "[1-9][0-9]{0,11}"
_OPERATIONS = [
    re.compile(rf"(?P<kind>SWAP|DEL) (?P<first>{_NUMBER})(?:\.=(?P<last>{_NUMBER}))?:?"),
    re.compile(rf"(?P<kind>INS\.PRE|INS\.POST) (?P<first>{_NUMBER}):?"),
    re.compile(r"(?P<kind>INS\.HEAD|INS\.TAIL):?"),
]
_FORMS = "SWAP A.=B:, DEL A.=B, INS.PRE N:, INS.POST N:, INS.HEAD:, INS.TAIL: or +text"


@dataclass
class Operation:
    kind: str
    first: int
    """Both numbers count in the original file. They are 0 if the operation names no line."""
    last: int
    new_lines: list[str] = field(default_factory=list)

    def named_lines(self) -> range:
        return range(self.first, self.last + 1) if self.first else range(0)


@dataclass
class Section:
    path: str
    tag: str
    operations: list[Operation] = field(default_factory=list)


def parse_patch(patch: str) -> list[Section]:
    sections: list[Section] = []
    open_operation = None
    for number, line in enumerate(lines_of(patch), 1):
        if line.startswith("+") and open_operation:
            open_operation.new_lines.append(line[1:])
            continue
        open_operation = None
        if not line.strip():
            continue
        if match := _HEADER.fullmatch(line.strip()):
            sections.append(Section(match[1], match[2].upper()))
        elif not sections:
            raise _error(number, "a patch starts with the [path#TAG] of a hashline read")
        else:
            operation = _parse_operation(line, number)
            sections[-1].operations.append(operation)
            if operation.kind != "DEL":
                open_operation = operation
    _check_complete(sections)
    return sections


def _parse_operation(line: str, number: int) -> Operation:
    if line.startswith("+"):
        raise _error(number, "+text must come right after SWAP or INS. Write an empty line as +")
    for pattern in _OPERATIONS:
        if match := pattern.fullmatch(line.strip()):
            parts = match.groupdict()
            first = int(parts.get("first") or 0)
            last = int(parts.get("last") or first)
            if last < first:
                raise _error(number, "the range ends before it starts")
            return Operation(match["kind"], first, last)
    raise _error(number, f"expected {_FORMS}")


def _check_complete(sections: list[Section]) -> None:
    if not sections:
        raise FieldtermError("The patch is empty.")
    for section in sections:
        if not section.operations:
            raise FieldtermError(f"The patch has no operation for {section.path}.")
        for operation in section.operations:
            if operation.kind != "DEL" and not operation.new_lines:
                raise FieldtermError(f"A {operation.kind} for {section.path} has no +text lines.")


def _error(number: int, reason: str) -> FieldtermError:
    return FieldtermError(f"Line {number} of the patch: {reason}.")
