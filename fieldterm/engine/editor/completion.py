"""Completion by a model: three continuations at a cursor, each with a line of explanation."""

from collections import defaultdict, deque
from functools import partial
from typing import NamedTuple

from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.editor.fast_model import FastModel, leading_lines, trailing_lines
from fieldterm.engine.editor.replies import REDACTION_MARK, fenced, python_blocks
from fieldterm.engine.operations import Operations
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import parents_first

_CURSOR = "<CURSOR>"
_MAX_CONTINUATIONS = 3
_MAX_EXCHANGES = 4
_MAX_CHARS_BEFORE = 6000
_MAX_CHARS_AFTER = 2000
_MAX_ANCESTOR_CHARS = 6000
_prompt = partial(prompt_from, "editor.md")


class _Exchange(NamedTuple):
    line: str
    reply: str


class ModelCompletion:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document
        self._exchanges = defaultdict[str, deque[_Exchange]](lambda: deque(maxlen=_MAX_EXCHANGES))
        """The latest requests and replies of each box's editor, by the box's id."""

    async def continuations(self, request: p.ContinueCode) -> list[p.Continuation]:
        document = self._document
        box_id = document.find(request.box).id
        before, after = _split_at_cursor(request)
        model = FastModel(self._operations, request.models)
        model.require_consent(box_id)
        ancestors = [other for other in parents_first(document.boxes, [box_id]) if other != box_id]
        if not model.quotes_archive(box_id):  # A continuation must not bring archive text into it.
            ancestors = [other for other in ancestors if not model.quotes_archive(other)]
        parts = []
        if ancestors:
            code = "\n".join(document.code(document.boxes[other]) for other in ancestors)
            code = trailing_lines(code, _MAX_ANCESTOR_CHARS)
            parts.append(_prompt("ancestors", code=fenced(code)))
        exchanges = self._exchanges[box_id]
        parts += [_prompt("earlier", line=each.line, reply=each.reply) for each in exchanges]
        before = trailing_lines(before, _MAX_CHARS_BEFORE)
        marked = before + _CURSOR + leading_lines(after, _MAX_CHARS_AFTER)
        parts.append(_prompt("cursor", code=fenced(marked)))

        reply = await model.ask("continuing", "\n\n".join(parts))
        line = before.rpartition("\n")[2]
        exchanges.append(_Exchange(line, reply))
        return parse_continuations(reply, line)


def parse_continuations(reply: str, line_before_cursor: str) -> list[p.Continuation]:
    lines = reply.split("\n")
    typed = line_before_cursor.lstrip()
    found: dict[str, p.Continuation] = {}
    previous_stop = 0
    for block in python_blocks(reply):
        explanation = " ".join(lines[previous_stop : block.start])
        previous_stop = block.stop
        text = block.code.removesuffix("\n").replace(_CURSOR, "")
        if text.lstrip(" ").startswith(typed):  # Models often repeat the start of the line.
            text = text.lstrip(" ").removeprefix(typed)
        if block.is_closed and text.strip() and not REDACTION_MARK.search(text):
            found.setdefault(text, p.Continuation(text, one_line(explanation, 120)))
    return list(found.values())[:_MAX_CONTINUATIONS]


def _split_at_cursor(request: p.ContinueCode) -> tuple[str, str]:
    lines = request.code.split("\n")
    row = request.line - 1
    if not (0 <= row < len(lines) and 0 <= request.column <= len(lines[row])):
        raise FieldtermError(f"The code has no line {request.line} with a column {request.column}.")
    offset = sum(len(line) + 1 for line in lines[:row]) + request.column
    return request.code[:offset], request.code[offset:]
