"""Tasks, and their files in TOML or JSON."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.providers.models import ScriptStep
from fieldterm.engine.evidence.specs import Check, parse_check
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

VERSION = 1
SHIPPED_SUITE = Path(__file__).with_name("suite")
_SUFFIXES = (".toml", ".json")
_NonBlankText = Annotated[str, Meta(pattern=r"\S")]


class Step(ScriptStep, forbid_unknown_fields=True):
    """A step of a set-up or a solution.

    Unknown keys are refused, because in TOML a task's key that is written below a step silently
    becomes part of that step.
    """

    def __post_init__(self) -> None:
        if self.final is None and not self.tool:
            raise ValueError("A step has neither `tool` nor `final`")


class Task(Struct, omit_defaults=True, forbid_unknown_fields=True):
    goal: _NonBlankText
    """The first message to the agent."""
    name: str = ""
    """By default, this is the name of its file."""
    group: str = ""
    follow_ups: list[_NonBlankText] = []
    checks: list[str | Check] = []
    rounds: int = 24
    withheld: list[str] = []
    demo_archive: bool = False
    document: str = ""
    """A document whose Python, guides and data files the task uses, relative to the task's file."""
    held_out: bool = False
    """Whether it is kept for measuring, so that no lesson is ever drawn from it."""
    mined_from: str = ""
    """The id of the box that it was mined from, if any."""
    setup: list[Step] = []
    solution: list[Step] = []


def read_task(path: Path) -> Task:
    text = read_text(path)
    try:
        task = _parse_task(text, is_json=path.suffix.lower() == ".json")
    except (FieldtermError, ValueError, msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} cannot be read as a task: {error}") from None
    task.name = task.name or path.stem
    if task.document:
        document = (path.parent / Path(task.document).expanduser()).resolve()
        if not document.is_dir():
            raise FieldtermError(f"{path}: its document, {document}, is not a folder")
        task.document = str(document)
    return task


def _parse_task(text: str, is_json: bool) -> Task:
    values = msgspec.json.decode(text, type=dict[str, Any]) if is_json else tomllib.loads(text)
    version = values.pop("version", None)
    if type(version) is not int or version < 1:
        raise FieldtermError(f"it needs `version`, which is {VERSION}")
    if version > VERSION:
        raise FieldtermError(f"it has version {version}, and this fieldterm reads {VERSION}")
    task = msgspec.convert(values, Task)
    task.checks = [parse_check(check) for check in task.checks]
    return task


def list_task_files(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    )


def read_suite(paths: list[Path]) -> list[Task]:
    """Read the tasks in these files and folders, and sort them by group."""
    files = []
    for path in paths:
        found = list_task_files(path) if path.is_dir() else [path]
        if not found:
            raise FieldtermError(f"{path} has no task files (*.toml or *.json).")
        files += found
    unique_files = {file.resolve(): file for file in files}.values()
    tasks: dict[str, Task] = {}
    for file in unique_files:
        task = read_task(file)
        if task.name in tasks:
            raise FieldtermError(f"{file}: another task is named '{task.name}' too")
        tasks[task.name] = task
    return sorted(tasks.values(), key=lambda task: task.group)


def write_task(path: Path, task: Task) -> None:
    """Write a task as TOML that is easy for a person to read and edit."""
    import tomlkit

    values = _with_multiline_strings(msgspec.to_builtins(task))
    if task.checks and all(isinstance(check, str) for check in task.checks):
        values["checks"] = tomlkit.item(values["checks"]).multiline(True)
    write_atomically(path, tomlkit.dumps({"version": VERSION} | values))


def _with_multiline_strings(value: Any) -> Any:
    """Mark each string of several lines to be written with triple quotes, where that is safe."""
    import tomlkit

    if isinstance(value, dict):
        return {key: _with_multiline_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_multiline_strings(item) for item in value]
    if isinstance(value, str) and "\n" in value.strip() and "\r" not in value:
        multiline = tomlkit.string(value, multiline=True)
        # Some strings would not be read back as they were, such as one that starts with a newline.
        if tomllib.loads(f"text = {multiline.as_string()}")["text"] == value:
            return multiline
    return value
