"""Whether an agent came upon its task's solution, as opposed to working it out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.evals.task_file import Task

_AUTHORED_ARGUMENTS = ("code", "new", "markdown")
_SHORTEST_LINE = 8
_LEAST_LIKENESS = 85
# Printing a file or a string changes these.
_IGNORED = re.compile(r"""[\s\\'"]+""")


def saw_solution(task: Task, lines: list[r.Record], document: Path, codes: list[str]) -> bool:
    """Whether half of the solution reached the agent, or the boxes, before it wrote the like."""
    from rapidfuzz.fuzz import partial_ratio

    given = _squeezed([task.goal, task.follow_ups, [step.arguments for step in task.setup]])

    def is_like(line: str, known: str) -> bool:  # A patch makes lines that nobody wrote whole.
        return len(known) >= len(line) and partial_ratio(line, known) >= _LEAST_LIKENESS

    texts = (step.arguments.get(name) for step in task.solution for name in _AUTHORED_ARGUMENTS)
    solution = {_squeezed(line) for text in _strings(texts) for line in text.splitlines()}
    secret = {s for s in solution if len(s) >= _SHORTEST_LINE and not is_like(s, given)}
    written, seen = "", set[str]()
    for is_its_own, text in (*_exchanged(lines, document), (False, _squeezed(codes))):
        if is_its_own:
            written += text
        else:
            seen |= {line for line in secret - seen if line in text and not is_like(line, written)}
    return bool(seen) and 2 * sum(map(len, seen)) >= sum(map(len, secret))


def _exchanged(lines: list[r.Record], document: Path) -> Iterator[tuple[bool, str]]:
    """In order: whether the agent wrote it or was given it, and the text."""
    for line in lines:
        if isinstance(line, r.Replied):
            yield True, _squeezed([_decoded(call.arguments) for call in line.calls])
        elif isinstance(line, r.Result):
            yield False, _squeezed(_decoded(line.text))
        elif isinstance(line, r.Setup):
            for blob in (line.instructions, line.context):
                yield False, _squeezed((read_blob(document, blob) or b"").decode(errors="replace"))


def _decoded(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return text


def _squeezed(value: object) -> str:
    return _IGNORED.sub("", "".join(_strings(value)))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
