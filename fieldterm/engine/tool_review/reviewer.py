"""A model reads the recent calls of a document's own tools, and proposes clearer words for them.

The reviewer is a sub-agent, whose log is not among the document's chats. So it never reads its own.
"""

import ast
import difflib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.providers.models import Models
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import ToolContext, ToolResult, tool, wire_name
from fieldterm.agent.tools.guides import AGENTS_FILE, guide_files
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import format_count
from fieldterm.engine.editor.replies import fenced
from fieldterm.engine.protocol import Box, ProposedEdit, ToolReview
from fieldterm.engine.tool_review.logs import FOLDER, LoggedCall, unreviewed_calls
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.notebook.kernel.magic_syntax import parse_box

VERSION = 1
_MAX_CALLS = 60
_MAX_FIELD_CHARS = 500
_prompt = partial(prompt_from, "tool_review.md")


class Source(NamedTuple):
    """A box or the agent's instructions, as a file of the document."""

    path: str
    text: str
    box: str = ""
    """The box's id, if it is one."""
    revision: int = 0


class ToolReviewer:
    def __init__(self, document: Path, boxes: list[Box], max_edits: int) -> None:
        self.edited: dict[Source, str] = {}
        """The new text of each source that an edit changes."""
        self.reviewed_calls: list[LoggedCall] = []
        self.saw_archive_text = False
        self._document = document
        self._max_edits = max_edits
        self._edits: list[ProposedEdit] = []
        self._transcript: list[dict[str, object]] = []
        self._sources = {
            name: Source(f"boxes/{Path(box.file).name}", box.code, box.id, box.revision)
            for box in boxes
            for name in _tool_functions(box.code)
        }
        self._calls = unreviewed_calls(document, set(self._sources))
        if path := guide_files(document).get(AGENTS_FILE):
            self._sources[AGENTS_FILE] = Source(AGENTS_FILE, read_text(path))

    async def review(self, models: Models, may_see_archive: bool) -> ToolReview:
        """Ask the model, and save its report, patch and transcript. No source is changed."""
        marked = self._marked_targets()
        calls = self._calls
        if not may_see_archive:
            calls = [call for call in calls if not (call.from_archive or call.tool in marked)]
        withheld = len(self._calls) - len(calls)
        calls = self.reviewed_calls = calls[-_MAX_CALLS:]
        if not calls:
            return ToolReview(0, withheld)
        wanted = {call.tool for call in calls}
        if may_see_archive or AGENTS_FILE not in marked:
            wanted.add(AGENTS_FILE)
        self._sources = {name: each for name, each in self._sources.items() if name in wanted}
        self.saw_archive_text = bool(marked & wanted) or any(call.from_archive for call in calls)

        instructions = _prompt("instructions", limit=format_count(self._max_edits, "edit"))
        message = self._message(calls, Redactor(models.secret_values()))
        self._transcript += [{"system": instructions}, {"user": message}]
        runner = SubagentRunner(models, self._document, on_retry_wait=lambda text: None)
        tools = [tool(self.propose_edit, "review", "AGENT_STATE")]
        with runner.chat(instructions, tools, rounds=2 * self._max_edits + 4) as send:
            result = await send(message)
        if result.problem and not self._edits:
            raise FieldtermError(result.problem)
        self._transcript.append({"reply": result.reply, "problem": result.problem})
        reasons = [f"- {edit.target}: {edit.reason}" for edit in self._edits]
        report = "\n".join([result.reply or result.problem, "", *reasons]).strip()
        return self._save(ToolReview(len(calls), withheld, self._edits, report, self._patch()))

    async def propose_edit(
        self,
        context: ToolContext,
        target: str,
        old: str,
        new: str,
        reason: str,
        count: Annotated[int, Meta(ge=1)] = 1,
    ) -> ToolResult:
        """Replace `old`, which must occur `count` times, in a tool's docstring or in AGENTS.md.

        `target` is the tool's name, or AGENTS.md. An empty `old` adds a missing docstring.
        """
        edit = ProposedEdit(target, old, new, count, reason)
        entry: dict[str, object] = {"propose_edit": edit}
        self._transcript.append(entry)
        try:
            self._add(edit)
        except FieldtermError as error:
            entry["refused"] = str(error)
            raise
        return ToolResult({"success": True, "edits_left": self._max_edits - len(self._edits)})

    def _add(self, edit: ProposedEdit) -> None:
        if len(self._edits) == self._max_edits:
            raise FieldtermError("No more edits may be proposed. Write your report.")
        name = edit.target if edit.target == AGENTS_FILE else wire_name(edit.target)
        if name not in self._sources:
            raise FieldtermError(f"The target must be one of {', '.join(self._sources)}.")
        source = self._sources[name]
        text = self.edited.get(source, source.text)
        if source.box:
            self.edited[source] = _with_edited_docstring(text, name, edit)
        else:
            self.edited[source] = _replaced(text, edit)
        self._edits.append(edit)

    def _marked_targets(self) -> set[str]:
        marks = read_marks(self._document)
        marked = marks.boxes | marks.guides
        return {
            name for name, source in self._sources.items() if (source.box or source.path) in marked
        }

    def _message(self, calls: list[LoggedCall], redactor: Redactor) -> str:
        parts = []
        for name, source in self._sources.items():
            text = source.text
            if source.box:
                text = ast.get_source_segment(text, _tool_functions(text)[name]) or ""
            parts.append(_prompt("source", name=name, text=fenced(redactor.text(text), "")))
        lines = []
        for call in calls:
            arguments = redactor.text(call.arguments)[:_MAX_FIELD_CHARS]
            outcome = redactor.text(call.result)[:_MAX_FIELD_CHARS]
            lines.append(f"- {call.tool} {arguments} {'gave' if call.ok else 'FAILED'}: {outcome}")
        return "\n\n".join([*parts, _prompt("calls", calls="\n".join(lines))])

    def _patch(self) -> str:
        return "".join(
            line for source, text in self.edited.items() for line in _patch_lines(source, text)
        )

    def _save(self, review: ToolReview) -> ToolReview:
        folder = self._document / FOLDER / time.strftime("%Y-%m-%d-%H%M%S")
        transcript = msgspec.json.encode({"version": VERSION, "messages": self._transcript})
        write_atomically(folder / "report.md", f"{review.report}\n")
        write_atomically(folder / "changes.patch", review.patch)
        write_atomically(folder / "transcript.json", msgspec.json.format(transcript))
        review.folder = str(folder)
        return review


def _tool_functions(code: str) -> dict[str, ast.FunctionDef | ast.AsyncFunctionDef]:
    """Find the functions that are decorated with `ai_tool`, by their tools' names. Nothing runs."""
    try:
        tree = parse_box(code, "<box>")
    except (SyntaxError, ValueError):
        return {}
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            for decorator in node.decorator_list:
                match decorator:
                    case ast.Name("ai_tool"):
                        found[wire_name(node.name)] = node
                    case ast.Call(ast.Name("ai_tool"), _, keywords):
                        found[wire_name(_given_name(keywords) or node.name)] = node
    return found


def _given_name(keywords: list[ast.keyword]) -> str:
    for keyword in keywords:
        if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
            return str(keyword.value.value)
    return ""


def _replaced(text: str, edit: ProposedEdit) -> str:
    found = text.count(edit.old) if edit.old or not text else 0
    if found != edit.count:
        raise FieldtermError(f"`old` occurs {found} times there, not {edit.count}.")
    return text.replace(edit.old, edit.new)


def _with_edited_docstring(code: str, name: str, edit: ProposedEdit) -> str:
    """The docstring is written out afresh as a literal, so no edit can add code."""
    function = _tool_functions(code)[name]
    old_docstring = ast.get_docstring(function)
    docstring = _replaced(old_docstring or "", edit).strip()
    first = function.body[0]
    lines = code.encode().split(b"\n")  # The columns of a syntax tree count bytes.
    indent = lines[first.lineno - 1][: first.col_offset].decode()
    if indent.strip() or getattr(first, "decorator_list", None):
        raise FieldtermError("The function's body must begin with a plain line of its own.")
    if not docstring.replace("\n", "").isprintable():
        raise FieldtermError("A docstring must be printable text.")

    escaped = docstring.replace("\\", "\\\\").replace('"""', r"\"\"\"")
    head, *rest = escaped.split("\n")
    indented = [indent + line if line else "" for line in rest]
    if rest or head.endswith('"'):
        indented.append(indent)
    literal = (indent + '"""' + "\n".join([head, *indented]) + '"""').encode()
    row = first.lineno - 1
    if old_docstring is None:
        lines.insert(row, literal)
    else:
        assert first.end_lineno
        rest_of_line = lines[first.end_lineno - 1][first.end_col_offset :]
        lines[row : first.end_lineno] = [literal + rest_of_line]
    return b"\n".join(lines).decode()


def _patch_lines(source: Source, text: str) -> Iterator[str]:
    old, new = source.text.splitlines(keepends=True), text.splitlines(keepends=True)
    for line in difflib.unified_diff(old, new, f"a/{source.path}", f"b/{source.path}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
