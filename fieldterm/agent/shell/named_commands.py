"""Commands that a person allows by name: fixed arguments, with slots that are checked."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.project.consent import has_consent
from fieldterm.agent.project.settings import load_project_settings
from fieldterm.agent.repo.access import check_path, normalise_path
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import load_settings, read_toml, settings_path

MAX_SECONDS = 900
_SLOT = re.compile(r"(?<![\^@$%])\{([a-z_]+)(\.\.\.)?\}")
"""Braces after `^`, `@`, `$` or `%` are the program's own, as in git's `HEAD^{commit}`."""
_NAME = re.compile(r"[\w-]{1,40}", re.ASCII)
_REVISION = re.compile(r"\w[\w./~^@{}-]{0,199}", re.ASCII)
_WORD = re.compile(r"\w[\w.-]{0,199}")


class NamedCommand(Struct, frozen=True, forbid_unknown_fields=True):
    run: Annotated[tuple[str, ...], Meta(min_length=1)]
    timeout: Annotated[float, Meta(gt=0, le=MAX_SECONDS)] = 120

    def __post_init__(self) -> None:
        if _SLOT.search(self.run[0]):
            raise ValueError("the program cannot be a slot")
        if any(len(_SLOT.findall(word)) > 1 for word in self.run):
            raise ValueError("an argument can have only one slot")
        for slot in self.slots:
            if slot[1] not in _CHECKS:
                raise ValueError(f"{slot[0]} is no slot; there are {', '.join(_CHECKS)}")
        if any(slot[2] for slot in self.slots[:-1]):
            raise ValueError("only the last slot can take several values")

    @property
    def slots(self) -> list[re.Match[str]]:
        return [slot for word in self.run if (slot := _SLOT.search(word))]

    def usage(self, name: str) -> str:
        slots = [f"[{slot[1]}...]" if slot[2] else slot[1] for slot in self.slots]
        return " ".join([name, *slots])

    def argv(self, name: str, values: list[str], scope: Scope) -> list[str]:
        """Fill the slots in order. Raises FieldtermError."""
        required = sum(not slot[2] for slot in self.slots)
        takes_more = required < len(self.slots)
        if len(values) < required or (len(values) > required and not takes_more):
            raise FieldtermError(f"Wrong number of arguments. The usage is: {self.usage(name)}")
        remaining = iter(values)
        argv = []
        for word in self.run:
            slot = _SLOT.search(word)
            if slot is None:
                argv.append(word)
                continue
            for value in list(remaining) if slot[2] else [next(remaining)]:
                checked = _check(slot[1], value, scope)
                argv.append(word[: slot.start()] + checked + word[slot.end() :])
        return argv


def allowed_commands(scope: Scope, warn: Callable[[str], None]) -> dict[str, NamedCommand]:
    """Return the commands of a trusted checkout, with the person's own settings over them."""
    commands: dict[str, NamedCommand | None] = {}
    try:
        project = load_project_settings(scope.root)
        table = project.get("commands", dict[str, Any], {})
        if table and has_consent(project.file):
            commands |= _read_table(table, project.file.path, warn)
        elif table:
            warn(f"The commands in {project.file.path} are left out until you /trust that file.")
    except (FieldtermError, OSError) as error:
        warn(describe(error))
    commands |= _read_table(load_settings().commands, settings_path(), warn)
    return {name: command for name, command in commands.items() if command}


@cache
def standard_commands() -> dict[str, NamedCommand]:
    table = read_toml(Path(__file__).with_name("standard_commands.toml"))
    return msgspec.convert(table, dict[str, NamedCommand])


def _read_table(
    table: Mapping[str, Any], path: Path, warn: Callable[[str], None]
) -> dict[str, NamedCommand | None]:
    """A command that is turned off, or is badly written, is None."""
    commands: dict[str, NamedCommand | None] = dict.fromkeys(table)
    for name, value in table.items():
        try:
            commands[name] = _read_command(name, value)
        except (FieldtermError, msgspec.ValidationError) as error:
            warn(f"{path}: commands.{name}: {error}")
    return commands


def _read_command(name: str, value: object) -> NamedCommand | None:
    if not _NAME.fullmatch(name):
        raise FieldtermError("a name has up to 40 letters, digits, - and _")
    if value is False:
        return None
    if value is not True:
        return msgspec.convert(value, NamedCommand)
    if name not in standard_commands():
        raise FieldtermError(f"give it `run`, or choose from {', '.join(standard_commands())}")
    return standard_commands()[name]


def _check(kind: str, value: str, scope: Scope) -> str:
    checked = _CHECKS[kind](value, scope)
    # Many programs read more arguments from a file whose name follows `@`.
    if checked.startswith(("-", "@")):
        raise FieldtermError(f"{value} is refused: an argument may not start with {checked[0]}.")
    return checked


def _check_path(value: str, scope: Scope) -> str:
    """A readable file, or a folder of which every file is readable. It need not exist any more."""
    normal = normalise_path(value)
    root = Path(scope.root).resolve()
    path = root / normal
    if any(part.is_symlink() for part in (path, *path.parents) if part.is_relative_to(root)):
        raise FieldtermError(f"{value} is refused: it is a link, or lies behind one.")
    check_path(scope, f"{normal}/*/*".lstrip("/") if path.is_dir() else normal)
    return normal or "."


def _check_test(value: str, scope: Scope) -> str:
    path, separator, test = value.partition("::")
    if not test.isprintable():
        raise FieldtermError(f"{value!a} is refused: it has a control character.")
    return _check_path(path, scope) + separator + test


def _check_revision(value: str, scope: Scope) -> str:
    if not _REVISION.fullmatch(value):
        raise FieldtermError(f"{value[:80]!r} is not a git revision, such as HEAD~1.")
    return value


def _check_word(value: str, scope: Scope) -> str:
    if not _WORD.fullmatch(value):
        raise FieldtermError(f"{value[:80]!r} is not one word of letters, digits, ., - and _.")
    return value


_CHECKS: dict[str, Callable[[str, Scope], str]] = {
    "path": _check_path,
    "test": _check_test,
    "revision": _check_revision,
    "word": _check_word,
}
