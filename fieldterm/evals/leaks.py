"""Detecting that an agent read its task's solution instead of working it out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.evals.task_file import Task

# The arguments of a solution's calls that hold the answer.
_ANSWER_ARGUMENTS = ("code", "new", "markdown")
_MIN_LINE_CHARS = 8
_MIN_SIMILARITY = 85
# Printing a file or a string changes spaces, quotes and backslashes, so they are not compared.
_IGNORED_CHARACTERS = re.compile(r"""[\s\\'"]+""")


class _Passage(NamedTuple):
    text: str
    by_agent: bool


def saw_solution(task: Task, records: list[r.Record], document: Path, box_codes: list[str]) -> bool:
    """Whether half of the solution reached the agent or the boxes before the agent wrote it."""
    secret_lines = _secret_lines(task)
    passages = [*_passages(records, document), _Passage(_normalize(box_codes), by_agent=False)]
    written_by_agent = ""
    leaked_lines: set[str] = set()
    for passage in passages:
        if passage.by_agent:
            written_by_agent += passage.text
            continue
        for line in secret_lines - leaked_lines:
            if line in passage.text and not _roughly_contains(written_by_agent, line):
                leaked_lines.add(line)
    if not leaked_lines:
        return False
    return 2 * sum(map(len, leaked_lines)) >= sum(map(len, secret_lines))


def _secret_lines(task: Task) -> set[str]:
    """Return the lines of the solution that the task's goal and set-up do not give away."""
    given = _normalize([task.goal, task.follow_ups, [step.arguments for step in task.setup]])
    answers = [step.arguments.get(name) for step in task.solution for name in _ANSWER_ARGUMENTS]
    lines = {_normalize(line) for text in _strings_in(answers) for line in text.splitlines()}
    return {
        line
        for line in lines
        if len(line) >= _MIN_LINE_CHARS and not _roughly_contains(given, line)
    }


def _roughly_contains(text: str, line: str) -> bool:
    """The match is fuzzy, since a patch makes lines that the agent never wrote whole."""
    from rapidfuzz.fuzz import partial_ratio

    return len(text) >= len(line) and partial_ratio(line, text) >= _MIN_SIMILARITY


def _passages(records: list[r.Record], document: Path) -> Iterator[_Passage]:
    """Yield, in order, what the agent wrote in its calls and what it was given."""
    for record in records:
        if isinstance(record, r.Replied):
            arguments = [_parse_if_json(call.arguments) for call in record.calls]
            yield _Passage(_normalize(arguments), by_agent=True)
        elif isinstance(record, r.Result):
            yield _Passage(_normalize(_parse_if_json(record.text)), by_agent=False)
        elif isinstance(record, r.Setup):
            for blob in (record.instructions, record.context):
                data = read_blob(document, blob) or b""
                yield _Passage(_normalize(data.decode(errors="replace")), by_agent=False)


def _parse_if_json(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return text


def _normalize(value: object) -> str:
    """Join all the strings in a value, without the characters that are not compared."""
    return _IGNORED_CHARACTERS.sub("", "".join(_strings_in(value)))


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in(value.values())
    elif isinstance(value, Iterable):
        for item in value:
            yield from _strings_in(item)
