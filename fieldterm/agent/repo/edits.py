"""Works out what an exact replacement or a whole write would change. Nothing is written here."""

import re
from contextlib import suppress

from fieldterm.agent.repo.access import (
    check_globs,
    check_path,
    normalise_path,
    open_checked,
    read_all,
    read_file,
)
from fieldterm.agent.repo.changes import FileChange
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.text_file import NotTextError, TextFile
from fieldterm.errors import FieldtermError

MAX_EDITED_BYTES = 8 << 20
_ANY_LINE_END = r"(?:\r\n|(?<!\r)\n)"
_MAX_PLACES_SHOWN = 8


def read_for_edit(scope: Scope, path: str) -> tuple[bytes, TextFile]:
    """Read a path that is checked for writing. It must be readable too: errors reveal its text."""
    check_globs(scope, path)
    with open_checked(scope, path) as file:
        content = read_all(file, path, MAX_EDITED_BYTES)
    return content, TextFile.decode(content, path)


def plan_patch(
    scope: Scope, path: str, old: str, new: str, replace_all: bool = False
) -> FileChange:
    path = check_path(scope, path, writing=True)
    before, file = read_for_edit(scope, path)
    if not old:
        raise FieldtermError("`old` is empty. To make a file, use repo.write.")
    pattern = re.compile(_ANY_LINE_END.join(map(re.escape, re.split(r"\r?\n", old))))
    first = pattern.search(file.text)
    if first is None:
        raise FieldtermError(f"`old` is not in {path}. {_hint(file, old)}")
    if not replace_all and pattern.search(file.text, first.start() + 1):
        raise FieldtermError(
            f"`old` is in {path} more than once ({_places(file, pattern)}). "
            "Quote more around it, or set replace_all."
        )
    replacement = file.with_own_line_ends(new)
    after = file.encode(pattern.sub(lambda match: replacement, file.text))
    if after == before:
        raise FieldtermError("`new` is the same as `old`.")
    return FileChange(path, before, after)


def plan_write(scope: Scope, path: str, content: str, overwrite: bool = False) -> FileChange:
    path = normalise_path(path)
    before = read_file(scope, path, writing=True)
    if before is None:
        return FileChange(path, None, content.encode())
    if not overwrite:
        raise FieldtermError(f"{path} exists. Use repo.patch, or set overwrite.")
    with suppress(NotTextError):
        file = TextFile.decode(before, path)
        if file.has_mark:
            content = content.removeprefix("\ufeff")
        if "\n" in file.text:
            content = file.with_own_line_ends(content)
        return FileChange(path, before, file.encode(content))
    return FileChange(path, before, content.encode())


def _places(file: TextFile, pattern: re.Pattern[str]) -> str:
    numbers: list[str] = []
    position = 0
    while match := pattern.search(file.text, position):
        if len(numbers) == _MAX_PLACES_SHOWN:
            numbers.append("…")
            break
        numbers.append(str(file.text.count("\n", 0, match.start()) + 1))
        position = match.start() + 1
    return f"at lines {', '.join(numbers)}"


def _hint(file: TextFile, old: str) -> str:
    """Name the usual mistakes, so that the model's next try is right."""
    if re.match(r"\d+:", old):
        return "Leave out the line numbers that repo.read adds."
    if " ".join(old.split()) in " ".join(file.text.split()):
        return "It differs only in whitespace, which must match exactly."
    return "Read the file again, and quote it exactly."
