"""Turning repeated misuse of tools into lessons for the agent's instructions.

A lesson is a fixed phrase with the names of tools and their parameters filled in. So no goal, code
or output of a task can reach the instructions through one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from fieldterm.agent import lessons
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own.reader import read_records
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.chatlog.sources.reader import Reading, SourceError
from fieldterm.engine.evidence import results
from fieldterm.engine.evidence.calls import CallCollector
from fieldterm.engine.protocol import OUTSIDE_CHAT
from fieldterm.engine.protocol.evidence import RecordedCall, flatten_calls
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

_MIN_OCCURRENCES = 2
_FILE_HEADER = (
    f"<!-- fieldterm lessons, version {lessons.VERSION}. The agent is given all of this file but"
    " its comments.\nEdit it freely. To drop a lesson for good, delete its words and keep its"
    " comment. -->\n\n"
)
_KEY_COMMENT = re.compile(r"<!-- (\S+), seen")
_TOOL_NAME = r"[A-Za-z][\w.-]{0,63}"
_NO_TOOL = rf"There is no tool '(?P<name>{_TOOL_NAME})'"
_RAISED_BY_PROGRAM = r"(?!Call \d).*"


class _Misuse(NamedTuple):
    name: str
    """The lesson's phrase is the prompt `lesson_<name>`."""
    error: str
    """A pattern for the start of the error. Its named groups are filled into the phrase."""
    tools: str = "*"
    """A glob for the tools that can be misused in this way."""
    per_tool: bool = False
    """Whether each tool gets a lesson of its own."""


_MISUSES = [
    _Misuse("near_tool", _NO_TOOL + r"\. Did you mean (?P<near>\w+)", per_tool=True),
    _Misuse("no_tool", _NO_TOOL, per_tool=True),
    _Misuse(
        "arguments", r"Bad arguments: .* It takes \((?P<takes>[\w\[\], ]*)\)\.\Z", per_tool=True
    ),
    _Misuse("json", r"The arguments are not a JSON object", per_tool=True),
    _Misuse("only_in_programs", r"\S+ can be called only inside run_program", per_tool=True),
    _Misuse("not_in_programs", r"\S+ cannot be called inside a program", per_tool=True),
    _Misuse("box_name", r"No box is named "),
    _Misuse("revision", r"Conflict: ", "*_box"),
    _Misuse("patch", r"`old` occurs \d+ times", "patch_box"),
    _Misuse("no_picture", r"Its output has no picture", "view_output"),
    _Misuse("lens", r"Nothing was saved", "lens_write"),
    _Misuse(
        "program_imports", _RAISED_BY_PROGRAM + r"\b(ModuleNotFound|Import)Error: ", "run_program"
    ),
    _Misuse("program_names", _RAISED_BY_PROGRAM + r"\bNameError: ", "run_program"),
    _Misuse(
        "program_await",
        _RAISED_BY_PROGRAM + r"(nothing to await|can't be awaited|'await')",
        "run_program",
    ),
    _Misuse("program_calls", r"The program passed its limit of \d+ calls", "run_program"),
]


class Lesson(Struct):
    key: str
    text: str
    seen: int
    """The number of times that the misuse occurred."""
    new: bool


class DistilResult(Struct):
    """The JSON of `eval distil`."""

    file: str
    calls: int
    """The number of calls that were examined."""
    held_out: int
    """The number of runs that were skipped, because their tasks are held out."""
    lessons: list[Lesson]


def distil(document: Path, reports: list[Path]) -> DistilResult:
    """Add lessons to a document, from reports of tasks or, if there are none, from its chats."""
    calls: list[RecordedCall] = []
    held_out_count = 0
    for report in dict.fromkeys(path.resolve() for path in reports):
        for run in _read_report(report):
            if run.held_out:
                held_out_count += 1
            else:
                calls += _calls_to_offered_tools(run)
    if not reports:
        calls += _calls_in_chats(document)

    path = document / lessons.LESSONS_FILE
    if path.is_symlink():
        raise FieldtermError(f"{path} is a link, so it is not written.")
    text = lessons.read_lessons(path) if path.exists() else _FILE_HEADER
    found = _find_lessons(calls, known_keys=set(_KEY_COMMENT.findall(text)))
    new_lines = [
        f"- {lesson.text} <!-- {lesson.key}, seen {lesson.seen} times -->\n"
        for lesson in found
        if lesson.new
    ]
    if new_lines:
        if not text.endswith("\n"):
            text += "\n"
        write_atomically(path, text + "".join(new_lines))
    return DistilResult(str(path), len(calls), held_out_count, found)


def _read_report(path: Path) -> list[results.TaskResult]:
    try:
        report = msgspec.json.decode(read_text(path), type=dict[str, Any])
        version = report.get("version")
        if isinstance(version, int) and version > results.VERSION:
            raise FieldtermError(
                f"{path} has version {version}; this fieldterm reads {results.VERSION}"
            )
        if "arms" not in report:
            return [msgspec.convert(report, results.TaskResult)]
        arms = msgspec.convert(report, results.EvalResult).arms
    except (msgspec.DecodeError, RecursionError) as error:
        raise FieldtermError(f"{path} is not a report of `task` or `eval`: {error}") from None
    return [run for arm in arms for run in arm.tasks]


def _calls_to_offered_tools(run: results.TaskResult) -> Iterator[RecordedCall]:
    """Leave out calls that failed for want of a withheld tool. They would teach something false."""
    withheld_globs = [wire_name(glob) for glob in run.withheld]
    for call in flatten_calls(run.tool_calls):
        names = [wire_name(call.tool), *re.findall(r"NameError: name '(\w+)'", call.problem)]
        if not any(fnmatch(name, glob) for name in names for glob in withheld_globs):
            yield call


def _calls_in_chats(document: Path) -> Iterator[RecordedCall]:
    if not document.is_dir():
        raise FieldtermError(f"There is no document at {document}")
    for path in sorted((document / FOLDER).glob("*.jsonl")):
        if path.stem == OUTSIDE_CHAT:  # Other agents made those calls.
            continue
        collector = CallCollector()
        try:
            for record in read_records(Reading(path, lambda key, data: None)):
                collector.add(record)
        except SourceError as error:
            raise FieldtermError(f"{path}: {error}") from None
        yield from flatten_calls(collector.calls)


def _find_lessons(calls: list[RecordedCall], known_keys: set[str]) -> list[Lesson]:
    """Return a lesson for each repeated misuse, with the most frequent first."""
    counts = Counter(filter(None, map(_lesson_for, calls)))
    found: dict[str, Lesson] = {}
    for (key, text), count in counts.most_common():
        if count >= _MIN_OCCURRENCES and key not in found:
            found[key] = Lesson(key, text, seen=count, new=key not in known_keys)
    return list(found.values())


def _lesson_for(call: RecordedCall) -> tuple[str, str] | None:
    """Return the key and the text of the lesson that a failed call teaches, if any."""
    tool = wire_name(call.tool)
    if call.ok or not re.fullmatch(_TOOL_NAME, tool):
        return None
    for misuse in _MISUSES:
        if not fnmatch(tool, misuse.tools):
            continue
        if match := re.match(misuse.error, call.problem, re.DOTALL):
            phrase = prompt(f"lesson_{misuse.name}", tool=tool, **match.groupdict())
            key = f"{misuse.name}:{tool}" if misuse.per_tool else misuse.name
            return key, " ".join(phrase.split())
    return None
