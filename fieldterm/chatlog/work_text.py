"""Writing edits as unified diffs, and commands with their output. The text is still untrusted."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.work.model import Action, Command, Edit, Hunk, Work

LineKind = Literal["file", "hunk", "added", "removed", "context", "command", "output", "status"]
_KIND_BY_MARK: dict[str, LineKind] = {"+": "added", "-": "removed"}


class Line(NamedTuple):
    kind: LineKind
    text: str


def file_header(old_path: str, path: str, action: Action, hunks: Sequence[Hunk]) -> Iterator[str]:
    """Yield the lines with which git begins a file's diff."""
    if action == "create":
        old_path = path
    old_name = _quoted(f"a/{old_path.removeprefix('/')}")
    new_name = _quoted(f"b/{path.removeprefix('/')}")
    yield f"diff --git {old_name} {new_name}"
    if action == "create":
        yield "new file mode 100644"
    elif action == "delete":
        yield "deleted file mode 100644"
    elif old_path != path:
        yield f"rename from {_quoted(old_path)}"
        yield f"rename to {_quoted(path)}"
    if hunks:
        yield f"--- {'/dev/null' if action == 'create' else old_name}"
        yield f"+++ {'/dev/null' if action == 'delete' else new_name}"


def hunk_lines(hunks: Iterable[Hunk]) -> Iterator[str]:
    for hunk in hunks:
        yield hunk.header
        yield from hunk.lines


def _quoted(path: str) -> str:
    """Quote a path that would break a header's line. git reads these escapes as JSON does."""
    quoted = json.dumps(path, ensure_ascii=False)
    return path if quoted[1:-1] == path else quoted


def work_lines(block: Block, work: Work) -> Iterator[Line]:
    """Yield what a block did: each command with its output and status, and each edit's diff."""
    arguments, result = split_tool_text(block)
    if isinstance(description := arguments.get("description"), str) and description:
        yield Line("output", f"# {' '.join(description.split())}")
    for command in work.commands:
        yield from _command_lines(command)
    for edit in work.edits:
        yield from _edit_lines(edit)
    if result and not work.commands and not _repeats_edit(result, work):
        yield from _lines("output", f"=> {without_colour_codes(result)}")


def work_gist(work: Work) -> str:
    """Return the files of some edits with their line counts, or "" if no edit was applied."""
    edits = [edit for edit in work.edits if edit.applied]
    return ", ".join(f"{edit.path} +{edit.added} -{edit.removed}" for edit in edits)


def diff_line_kinds(lines: Iterable[str]) -> Iterator[Line]:
    """Say what each line of a diff in git's form is. In a hunk, `--- x` is a removed line."""
    is_in_hunk = False
    for line in lines:
        if line.startswith(("diff ", "@@")):
            is_in_hunk = line.startswith("@@")
            yield Line("hunk" if is_in_hunk else "file", line)
        else:
            yield Line(_KIND_BY_MARK.get(line[:1], "context") if is_in_hunk else "file", line)


def _command_lines(command: Command) -> Iterator[Line]:
    yield from _lines("command", "$ " + command.text.strip("\n").replace("\n", "\n> "))
    yield from _lines("output", without_colour_codes(command.output))
    if command.exit_status is not None:
        yield Line("status", f"(exit status {command.exit_status})")


def _edit_lines(edit: Edit) -> Iterator[Line]:
    old_name = "/dev/null" if edit.action == "create" else _quoted(edit.moved_from or edit.path)
    new_name = "/dev/null" if edit.action == "delete" else _quoted(edit.path)
    yield Line("file", f"--- {old_name}")
    yield Line("file", f"+++ {new_name}")
    yield from diff_line_kinds(hunk_lines(edit.hunks))
    if edit.failed:
        yield Line("status", "(not applied)")
    elif edit.pending:
        yield Line("status", "(the log has no result)")
    elif edit.action == "overwrite":
        yield Line("status", "(the whole file was written)")


def _repeats_edit(result: str, work: Work) -> bool:
    """Whether a result quotes the lines that the diff has just shown, as some tools' results do."""
    hunks = [hunk for edit in work.edits if edit.applied for hunk in edit.hunks]
    lines = [line[1:] for hunk in hunks[:1] for line in hunk.lines if not line.startswith("-")]
    return "\n" in result.strip() and bool(lines) and all(line in result for line in lines[:20])


def _lines(kind: LineKind, text: str) -> list[Line]:
    text = text.strip("\n")
    return [Line(kind, line) for line in text.replace("\r\n", "\n").split("\n")] if text else []
