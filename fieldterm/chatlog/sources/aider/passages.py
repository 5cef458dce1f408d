"""Telling who wrote each line of a history.

A reply may hold lines that start as the person's and Aider's do. Aider ends its own with two
spaces, and puts an empty line before a prompt and around a reply.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

Author = Literal["person", "aider", "model"]

_HEADER = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
_PROMPT = re.compile(r"####(?: |$)")
_NOTE = re.compile(r">(?: |$)")
_AFTER_REPLY = ("> Tokens: ", "> Applied edit to ", "> ^C ", "> The LLM did not conform")
_LINE_END = "  "


class Passage(NamedTuple):
    author: Author
    lines: list[str]


def split_runs(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the start time and the lines of each run. Lines above the first header have no time."""
    started = ""
    run: list[str] = []
    for line in lines:
        if header := _HEADER.fullmatch(line):
            yield started, run
            started, run = header[1], []
        else:
            run.append(line)
    yield started, run


def passages_of(lines: list[str]) -> list[Passage]:
    """Group a run's lines by their author, and take off Aider's marks."""
    # An editor may have trimmed the ends of the lines.
    is_trimmed = not any(
        line.startswith((">", "####")) and line.endswith(_LINE_END) for line in lines
    )
    reports_tokens = any(line.startswith("> Tokens: ") for line in lines)
    passages = [Passage("aider", [])]
    follows_gap = True
    is_note_open = False  # A note of several lines may be marked only at its start and its end.
    for line in lines:
        current = passages[-1].author
        if not line.strip():
            if current == "model" or is_note_open:
                passages[-1].lines.append(line)
            is_note_open = is_note_open and line != _LINE_END
            follows_gap = True
            continue

        is_ended = line.endswith(_LINE_END)
        may_change = follows_gap or current != "model"
        if is_trimmed:
            is_prompt = current != "model" or not reports_tokens
            is_note = current != "model" or line.startswith(_AFTER_REPLY)
            is_in_banner = len(passages) == 1
        else:
            is_prompt = is_ended
            is_note = is_ended or not follows_gap or not passages[-1].lines
            is_in_banner = False

        author: Author
        if may_change and is_prompt and _PROMPT.match(line):
            author, line = "person", line[5:]
        elif may_change and is_note and _NOTE.match(line):
            author, line = "aider", line[2:]
        elif current == "aider" and (is_note_open or is_in_banner or not follows_gap):
            author = "aider"
        elif current == "person" and not follows_gap:
            author = "person"
        else:
            author = "model"

        if author != current or (author == "person" and follows_gap):
            passages.append(Passage(author, []))
        passages[-1].lines.append(line if author == "model" else line.rstrip(" "))
        is_note_open = author == "aider" and not (is_ended or is_trimmed)
        follows_gap = False
    return passages
