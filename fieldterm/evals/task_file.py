"""A task, and its file: TOML or JSON."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.providers.models import ScriptStep
from fieldterm.errors import FieldtermError
from fieldterm.evals.specs import Check, parse_check
from fieldterm.files import read_text, write_atomically

VERSION = 1
SHIPPED_SUITE = Path(__file__).with_name("suite")
_SUFFIXES = (".toml", ".json")
_Words = Annotated[str, Meta(pattern=r"\S")]


class Step(ScriptStep, forbid_unknown_fields=True):
    """Strict, since in TOML a key that is written below a step becomes the step's."""

    def __post_init__(self) -> None:
        if self.final is None and not self.tool:
            raise ValueError("A step has neither `tool` nor `final`")


class Task(Struct, omit_defaults=True, forbid_unknown_fields=True):
    goal: _Words
    name: str = ""
    """By default, its file's."""
    group: str = ""
    follow_ups: list[_Words] = []
    checks: list[str | Check] = []
    rounds: int = 24
    withheld: list[str] = []
    demo_archive: bool = False
    document: str = ""
    """A document whose Python, guides and data files the task has. Relative to the task's file."""
    held_out: bool = False
    mined_from: str = ""
    """The id of a box."""
    setup: list[Step] = []
    solution: list[Step] = []


def read_task(path: Path) -> Task:
    text = read_text(path)
    try:
        is_json = path.suffix.lower() == ".json"
        values = msgspec.json.decode(text, type=dict[str, Any]) if is_json else tomllib.loads(text)
        version = values.pop("version", None)
        if type(version) is not int or version < 1:
            raise FieldtermError(f"it needs `version`, which is {VERSION}")
        if version > VERSION:
            raise FieldtermError(f"it has version {version}, and this fieldterm reads {VERSION}")
        task = msgspec.convert(values, Task)
        task.checks = [parse_check(check) for check in task.checks]
    except (FieldtermError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} cannot be read as a task: {error}") from None
    task.name = task.name or path.stem
    if task.document:
        task.document = str((path.parent / Path(task.document).expanduser()).resolve())
        if not Path(task.document).is_dir():
            raise FieldtermError(f"{path}: its document, {task.document}, is not a folder")
    return task


def task_files(folder: Path) -> list[Path]:
    files = (path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)
    return sorted(path for path in files if not path.name.startswith("."))


def read_suite(places: list[Path]) -> list[Task]:
    """Of files and folders, in their groups."""
    files = []
    for place in places:
        if not (found := task_files(place) if place.is_dir() else [place]):
            raise FieldtermError(f"{place} has no task files (*.toml or *.json).")
        files += found
    tasks: dict[str, Task] = {}
    for path in {path.resolve(): path for path in files}.values():
        task = read_task(path)
        if tasks.setdefault(task.name, task) is not task:
            raise FieldtermError(f"{path}: another task is named '{task.name}' too")
    return sorted(tasks.values(), key=lambda task: task.group)


def write_task(path: Path, task: Task) -> None:
    import tomlkit

    def readable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: readable(item) for key, item in value.items()}
        if isinstance(value, list):
            return [readable(item) for item in value]
        if isinstance(value, str) and "\n" in value.strip():
            lines = tomlkit.string(value, multiline=True)
            # A line end at the very start, for one, would not come back.
            if tomllib.loads(f"text = {lines.as_string()}")["text"] == value and "\r" not in value:
                return lines
        return value

    values = readable(msgspec.to_builtins(task))
    if all(isinstance(check, str) for check in values.get("checks", [None])):
        values["checks"] = tomlkit.item(values["checks"]).multiline(True)
    write_atomically(path, tomlkit.dumps({"version": VERSION} | values))
