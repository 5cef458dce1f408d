"""Turning repeated misuse of tools into lessons.

A lesson is a fixed phrase with the names of tools and their parameters filled in. So no goal, code
or output of a task can reach the instructions through one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.agent import lessons
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own.reader import read_records
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.engine.evidence.calls import CallList
from fieldterm.engine.protocol import OUTSIDE_CHAT
from fieldterm.engine.protocol.evidence import RecordedCall, flatten_calls
from fieldterm.errors import FieldtermError
from fieldterm.evals import results
from fieldterm.files import read_text, write_atomically

_REPEATED = 2
_HEADER = (
    f"<!-- fieldterm lessons, version {lessons.VERSION}. The agent is given all of this file but"
    " its comments.\nEdit it freely. To drop a lesson for good, delete its words and keep its"
    " comment. -->\n"
)
_KEY = re.compile(r"<!-- (\S+), seen")
_NAME = r"[A-Za-z][\w.-]{0,63}"
# The phrase for each misuse, the tools that it is possible with, and how their refusal begins.
_MISUSES = [
    ("near_tool", "*", rf"There is no tool '(?P<name>{_NAME})'\. Did you mean (?P<near>\w+)"),
    ("no_tool", "*", rf"There is no tool '(?P<name>{_NAME})'"),
    ("arguments", "*", r"Bad arguments: .* It takes \((?P<takes>[\w\[\], ]*)\)\.\Z"),
    ("json", "*", r"The arguments are not a JSON object"),
    ("only_in_programs", "*", r"\S+ can be called only inside run_program"),
    ("not_in_programs", "*", r"\S+ cannot be called inside a program"),
    ("box_name", "*", r"No box is named "),
    ("revision", "*_box", r"Conflict: "),
    ("patch", "patch_box", r"`old` occurs \d+ times"),
    ("no_picture", "view_output", r"Its output has no picture"),
    ("lens", "lens_write", r"Nothing was saved"),
    ("program_imports", "run_program", r"(?!Call \d).*\b(ModuleNotFound|Import)Error: "),
    ("program_names", "run_program", r"(?!Call \d).*\bNameError: "),
    ("program_await", "run_program", r"(?!Call \d).*(nothing to await|can't be awaited|'await')"),
    ("program_calls", "run_program", r"The program passed its limit of \d+ calls"),
]
_OF_ONE_TOOL = ("near_tool", "no_tool", "arguments", "json", "only_in_programs", "not_in_programs")


class Lesson(Struct):
    key: str
    text: str
    seen: int
    new: bool


class Distilled(Struct):
    file: str
    calls: int
    """How many were looked at."""
    held_out: int
    """How many runs were not."""
    lessons: list[Lesson]


def distil(document: Path, reports: list[Path]) -> Distilled:
    """From reports of tasks, or with none, from the document's chats. It only ever adds."""
    runs = [run for path in dict.fromkeys(map(Path.resolve, reports)) for run in _runs_in(path)]
    calls = [call for run in runs if not run.held_out for call in _own_calls(run)]
    calls = calls if reports else list(_calls_in_chats(document))
    counts = Counter(filter(None, map(_misuse, calls)))
    path = document / lessons.LESSONS_FILE
    if path.is_symlink():
        raise FieldtermError(f"{path} is a link, so it is not written.")
    text = lessons.read_lessons(path) if path.exists() else _HEADER + "\n"
    known, found = set(_KEY.findall(text)), list[Lesson]()
    for (key, words), seen in counts.most_common():
        if seen >= _REPEATED and all(lesson.key != key for lesson in found):
            found.append(Lesson(key, words, seen, key not in known))
    if new := [f"- {n.text} <!-- {n.key}, seen {n.seen} times -->\n" for n in found if n.new]:
        write_atomically(path, text + "\n" * (not text.endswith("\n")) + "".join(new))
    return Distilled(str(path), len(calls), sum(run.held_out for run in runs), found)


def _runs_in(path: Path) -> list[results.TaskResult]:
    try:
        values = msgspec.json.decode(read_text(path), type=dict[str, Any])
        if isinstance(version := values.get("version"), int) and version > results.VERSION:
            raise FieldtermError(
                f"{path} has version {version}; this fieldterm reads {results.VERSION}"
            )
        if "arms" not in values:
            return [msgspec.convert(values, results.TaskResult)]
        arms = msgspec.convert(values, results.EvalResult).arms
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} is not a report of `task` or `eval`: {error}") from None
    return [run for arm in arms for run in arm.tasks]


def _own_calls(run: results.TaskResult) -> Iterator[RecordedCall]:
    """A call to a tool that was withheld teaches nothing that is true elsewhere."""
    for call in flatten_calls(run.tool_calls):
        names = [wire_name(call.tool), *re.findall(r"NameError: name '(\w+)'", call.problem)]
        if not any(fnmatch(name, wire_name(glob)) for name in names for glob in run.withheld):
            yield call


def _calls_in_chats(document: Path) -> Iterator[RecordedCall]:
    if not document.is_dir():
        raise FieldtermError(f"There is no document at {document}")
    for path in sorted((document / FOLDER).glob("*.jsonl")):
        if path.stem != OUTSIDE_CHAT:  # Those are other agents' calls.
            listed = CallList()
            try:
                for line in read_records(Reading(path, lambda key, data: None)):
                    listed.take(line)
            except SourceError as error:
                raise FieldtermError(f"{path}: {error}") from None
            yield from flatten_calls(listed.calls)


def _misuse(call: RecordedCall) -> tuple[str, str] | None:
    """The lesson's key and its words."""
    if call.ok or not re.fullmatch(_NAME, tool := wire_name(call.tool)):
        return None
    for phrase, tools, refusal in _MISUSES:
        if fnmatch(tool, tools) and (found := re.match(refusal, call.problem, re.DOTALL)):
            words = " ".join(prompt(f"lesson_{phrase}", tool=tool, **found.groupdict()).split())
            return f"{phrase}:{tool}" if phrase in _OF_ONE_TOOL else phrase, words
    return None
