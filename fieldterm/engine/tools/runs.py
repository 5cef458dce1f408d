"""The agent's tools for running code and seeing its output. The model reads their docstrings."""

import asyncio
import time
from functools import partial
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.engine import protocol as p
from fieldterm.engine.capture import capture_png, last_picture, pictures_to_show
from fieldterm.engine.format import format_box_status, format_dropped_output
from fieldterm.engine.operations import Operations
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.box_diffs import preview_run
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.engine.tools.output_markers import Markers, Position
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.runs.kernel_process import ExecuteRequest

Seconds = Annotated[float, Meta(gt=0, le=3600)]
_DEFAULT_TIMEOUT = 120
_MAX_RUN_OUTPUT_CHARS = 8000
_DEFAULT_LINES = 60
_POLL_SECONDS = 0.1
_EXPRESSION_ID = "(expression)"
"""`evaluate` runs its code as a box with this id, which no real box can have."""


class RunTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document
        self._runner = operations.runner
        self._outputs = operations.outputs
        self._evaluate_lock = asyncio.Lock()
        self._markers = Markers()

    def tools(self) -> list[Tool]:
        run_tool = partial(tool, family="computing", preview=self._preview_code)
        return [
            run_tool(self.run_box, "boxes", "EXECUTE_CODE"),
            run_tool(self.launch_box, "boxes", "EXECUTE_CODE", "CONTROL_RUNTIME"),
            tool(self.stop_box, "boxes", "CONTROL_RUNTIME", family="computing"),
            tool(self.read_output, "boxes", "READ_DOCUMENT", family="reading"),
            tool(self.view_output, "boxes", "READ_DOCUMENT", "CAPTURE_IMAGE", family="looking"),
            tool(self.evaluate, "python", "EXECUTE_CODE", family="computing"),
            tool(self.look_up, "python", "READ_DOCUMENT", family="reading"),
        ]

    async def run_box(
        self, context: ToolContext, box: str, timeout: Seconds = _DEFAULT_TIMEOUT
    ) -> ToolResult:
        """Run a box once, and get its output. It is interrupted after `timeout` seconds (120)."""
        return await self._run(context, p.Run(box, timeout=timeout))

    async def launch_box(self, context: ToolContext, box: str) -> ToolResult:
        """Run a box and keep its tasks and timers alive, until it is stopped."""
        return await self._run(context, p.Run(box, launch=True, timeout=_DEFAULT_TIMEOUT))

    async def stop_box(self, context: ToolContext, box: str) -> ToolResult:
        """Interrupt a box, or end a launched one. The tools that it gave are withdrawn."""
        await self._operations.perform(p.Stop(box), AUTHOR)
        return ToolResult({"success": True, "state": self._status(box)})

    async def read_output(
        self,
        context: ToolContext,
        box: str,
        since: int = 0,
        contains: str = "",
        wait: float = 0,
        limit: int = 0,
    ) -> ToolResult:
        """Read a box's output, or its lines `since` a marker. `wait` is in seconds."""
        if limit < 0 or not 0 <= wait <= _DEFAULT_TIMEOUT:
            raise FieldtermError(f"`wait` is 0 to {_DEFAULT_TIMEOUT}, and `limit` is not below 0.")
        box_id = self._document.find(box).id
        position = self._markers.position(box_id, since)
        data: JsonObject = {}
        if since or contains or wait or limit:
            lines = await self._wait_for_lines(context, position, contains, wait)
            limit = limit or _DEFAULT_LINES
            data["output"] = "\n".join(lines[:limit])
            position.unread = lines[limit:]
            if position.unread:
                data["more_lines"] = len(position.unread)
            if wait and not lines:
                data["timed_out"] = self._runner.state(box_id) in p.BUSY_STATES
        else:
            data["output"] = _as_plain_text(self._new_text(context, position))
        marker = self._markers.add(position)
        return ToolResult({"state": self._status(box_id), **data, "marker": marker})

    async def _wait_for_lines(
        self, context: ToolContext, position: Position, contains: str, seconds: float
    ) -> list[str]:
        """Return the unread lines that hold a text. Wait for one only while the box is at work."""
        deadline = time.monotonic() + seconds
        text = ""
        while True:
            is_at_work = self._runner.state(position.box) in p.BUSY_STATES
            text += self._new_text(context, position)
            is_found = bool(text) and contains in without_colour_codes(text)
            is_found = is_found or any(contains in line for line in position.unread)
            if is_found or not is_at_work or time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
        lines = position.unread
        if text:
            text = _as_plain_text(text)
            if context.leaves_machine:  # A secret that spans lines cannot be found in one of them.
                text = await context.redact(text)
            lines = lines + text.split("\n")
        return [line for line in lines if contains in line]

    def _new_text(self, context: ToolContext, position: Position) -> str:
        texts = self._entry_texts(context, position.box)
        return position.take_new_text(self._outputs[position.box].run, texts)

    async def view_output(self, context: ToolContext, box: str) -> ToolResult:
        """See the last picture in a box's output, such as a chart() or a matplotlib figure."""
        box_id = self._document.find(box).id
        context.from_archive |= reads_archive(self._document, [box_id])
        entry = last_picture(self._outputs[box_id].read().entries)
        if entry is None:
            raise FieldtermError("Its output has no picture.")
        picture = await capture_png(entry)
        caption = f"a {entry.chart.kind} chart" if entry.chart else entry.text
        return ToolResult({"state": self._status(box), "picture": caption}, pictures=[picture])

    async def evaluate(self, context: ToolContext, expression: str, box: str = "") -> ToolResult:
        """Evaluate Python with the names of a box, or of all the boxes that have run. Its
        assignments are not kept.
        """
        scope = self._with_ancestors(box) if box else self._boxes_that_have_run()
        context.from_archive |= reads_archive(self._document, scope, expression)
        request = ExecuteRequest(
            _EXPRESSION_ID, "expression", expression, scope, launch=False, width=80
        )
        kernel = self._runner.kernel
        async with self._evaluate_lock:
            self._outputs.begin(_EXPRESSION_ID, "", saved=False)
            try:
                run = partial(kernel.run, self._document.python, request)
                state, reason = await self._runner.run_exclusively(run, _DEFAULT_TIMEOUT)
                output = self._output_text(context, _EXPRESSION_ID)
                shown = await pictures_to_show(self._outputs[_EXPRESSION_ID].read().entries)
            finally:
                await kernel.tear_down(_EXPRESSION_ID, forget=True)
                self._outputs.discard(_EXPRESSION_ID)
        if state != "ok":
            failure = {"success": False, "message": reason or state, "output": output}
            return ToolResult(failure, shown=shown)
        return ToolResult({"success": True, "output": output}, shown=shown)

    async def look_up(self, context: ToolContext, symbol: str, box: str = "") -> ToolResult:
        """The kind, signature, docstring and members of a dotted name: of a box, or of any module,
        such as `json.dumps`. Nothing is run.
        """
        if not all(part.isidentifier() for part in symbol.split(".")):
            raise FieldtermError("A symbol is a name, or names joined by dots.")
        boxes = self._document.boxes
        scope = self._with_ancestors(box) if box else parents_first(boxes, boxes)
        sources = {box_id: self._document.code(boxes[box_id]) for box_id in scope}
        description = await self._runner.kernel.ask_jedi("look_up", "", sources, symbol)
        if not description:
            raise FieldtermError(f"Nothing is known of '{symbol}'.")
        context.from_archive |= not read_marks(self._document.folder).boxes.isdisjoint(scope)
        return ToolResult(description)

    async def _run(self, context: ToolContext, request: p.Run) -> ToolResult:
        await self._operations.sync_from_disk()
        box_id = request.box = self._document.find(request.box).id
        previous_run = self._outputs[box_id].run
        outcome = await self._operations.perform(request, AUTHOR)
        assert isinstance(outcome, p.Outcome)
        # Even with no output, the reason for a failure may quote the archive.
        context.from_archive |= reads_archive(self._document, [box_id])

        output = ""
        shown = []
        if outcome.blamed and outcome.blamed != box_id:  # An ancestor failed.
            output = self._output_text(context, outcome.blamed)
        elif self._outputs[box_id].run != previous_run:
            output = self._output_text(context, box_id)
            shown = await pictures_to_show(self._outputs[box_id].read().entries)
        if len(output) > _MAX_RUN_OUTPUT_CHARS:
            output = _cut_middle(output, context.redactor())

        data: JsonObject = {"success": not outcome.reason, "state": outcome.state}
        if outcome.reason:
            data["message"] = f"The box {outcome.reason}"
        data["output"] = output
        return ToolResult(data, shown=shown)

    def _with_ancestors(self, box: str) -> list[str]:
        return parents_first(self._document.boxes, [self._document.find(box).id])

    def _boxes_that_have_run(self) -> list[str]:
        boxes = self._document.boxes
        ordered = parents_first(boxes, boxes)
        return [box_id for box_id in ordered if self._outputs[box_id].ancestry is not None]

    def _status(self, box: str) -> str:
        return format_box_status(self._operations.describe_box(self._document.find(box)))

    def _output_text(self, context: ToolContext, box_id: str) -> str:
        return _as_plain_text("".join(self._entry_texts(context, box_id).values()))

    def _entry_texts(self, context: ToolContext, box_id: str) -> dict[int, str]:
        """Return each entry's text by its number. A gap has the number of its last entry."""
        context.from_archive |= reads_archive(self._document, [box_id])
        output = self._outputs[box_id].read()
        texts = {}
        previous_number = 0
        for entry in output.entries:
            if entry.number > previous_number + 1:
                texts[entry.number - 1] = f"{format_dropped_output(output)}\n"
            previous_number = entry.number
            text = f"[picture: {entry.text}; see view_output]" if entry.image else entry.text
            if entry.kind not in ("stdout", "stderr") and not text.endswith("\n"):
                text += "\n"
            texts[entry.number] = text
        return texts

    def _preview_code(self, arguments: JsonObject) -> Preview:
        """Show the box's code first, and then each ancestor's, since those may run too."""
        return preview_run(self._operations, AUTHOR, self._with_ancestors(arguments["box"])[::-1])


def _as_plain_text(output: str) -> str:
    return without_colour_codes(output).removesuffix("\n")


def _cut_middle(output: str, redactor: Redactor) -> str:
    half = _MAX_RUN_OUTPUT_CHARS // 2
    head_end = safe_cut(redactor, output, half)
    tail_start = safe_cut(redactor, output, len(output) - half)
    return f"{output[:head_end]}\n… read_output has all of it …\n{output[tail_start:]}"
