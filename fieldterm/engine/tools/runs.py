"""The agent's tools for running code and seeing its output. The model reads their docstrings."""

import asyncio
import re
from functools import partial
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, tool
from fieldterm.agent.truncation import safe_cut
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_box_status, format_dropped_output
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.boxes import WHO
from fieldterm.engine.tools.capture import capture_png, last_picture
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.runs.kernel_process import ExecuteRequest

Seconds = Annotated[float, Meta(gt=0, le=3600)]
_EXPRESSION = "(expression)"
"""Stands where a box's id would, and can be no box's."""
_OUTPUT_OF_A_RUN = 8000
_ARCHIVE = re.compile(r"\barchive\b")


def reads_archive(document: Document, boxes: list[str], code: str = "") -> bool:
    """Whether this code, these boxes or their ancestors mention `archive`, or may quote it."""
    involved = parents_first(document.boxes, boxes)
    if not read_marks(document.folder).boxes.isdisjoint(involved):
        return True
    sources = (document.code(document.boxes[box]) for box in involved)
    return any(map(_ARCHIVE.search, (code, *sources)))


class OutputTools:
    def __init__(self, operations: Operations) -> None:
        self._operations, self._document = operations, operations.document
        self._runner, self._outputs = operations.runner, operations.outputs
        self._evaluating = asyncio.Lock()

    def tools(self) -> list[Tool]:
        runs = partial(tool, family="builds", preview=self._code_to_run)
        return [
            runs(self.run_box, "boxes", "EXECUTE_CODE"),
            runs(self.launch_box, "boxes", "EXECUTE_CODE", "CONTROL_RUNTIME"),
            tool(self.stop_box, "boxes", "CONTROL_RUNTIME", family="builds"),
            tool(self.read_output, "boxes", "READ_DOCUMENT", family="reading"),
            tool(self.view_output, "boxes", "READ_DOCUMENT", "CAPTURE_IMAGE", family="looking"),
            tool(self.evaluate, "python", "EXECUTE_CODE", family="computing"),
            tool(self.look_up, "python", "READ_DOCUMENT", family="reading"),
        ]

    async def run_box(self, use: ToolContext, box: str, timeout: Seconds = 120) -> JsonObject:
        """Run a box once, and get its output. It is interrupted after `timeout` seconds (120)."""
        return await self._run(use, p.Run(box, timeout=timeout))

    async def launch_box(self, use: ToolContext, box: str) -> JsonObject:
        """Run a box and keep its tasks and timers alive, until it is stopped."""
        return await self._run(use, p.Run(box, launch=True, timeout=120))

    async def stop_box(self, use: ToolContext, box: str) -> JsonObject:
        """Interrupt a box, or end a launched one. The tools that it gave are withdrawn."""
        await self._operations.perform(p.Stop(box), WHO)
        return {"success": True, "state": self._standing(box)}

    async def read_output(self, use: ToolContext, box: str) -> JsonObject:
        """Read all the output of a box's last run, and how that run ended."""
        return {
            "state": self._standing(box),
            "output": self._text(use, self._document.find(box).id),
        }

    async def view_output(self, use: ToolContext, box: str) -> JsonObject:
        """See the last picture in a box's output, such as a chart() or a matplotlib figure."""
        found = self._document.find(box).id
        use.from_archive |= reads_archive(self._document, [found])
        if not (shown := last_picture(self._outputs[found].read().entries)):
            raise FieldtermError("Its output has no picture.")
        use.pictures.append(await capture_png(shown))
        caption = f"a {shown.chart.kind} chart" if shown.chart else shown.text
        return {"state": self._standing(box), "picture": caption}

    async def evaluate(self, use: ToolContext, expression: str, box: str = "") -> JsonObject:
        """Evaluate Python with the names of a box, or of all the boxes that have run. Its
        assignments are not kept.
        """
        seen = self._in_view(box)
        use.from_archive |= reads_archive(self._document, seen, expression)
        order = ExecuteRequest(_EXPRESSION, "expression", expression, seen, launch=False, width=80)
        async with self._evaluating:
            self._outputs.begin(_EXPRESSION, "", saved=False)
            try:
                run = partial(self._runner.kernel.run, self._document.python, order)
                state, reason = await self._runner.run_exclusively(run, 120)
                output = self._text(use, _EXPRESSION)
            finally:
                await self._runner.kernel.tear_down(_EXPRESSION, forget=True)
                self._outputs.discard(_EXPRESSION)
        failure = {} if state == "ok" else {"message": reason or state}
        return {"success": not failure} | failure | {"output": output}

    async def look_up(self, use: ToolContext, symbol: str, box: str = "") -> JsonObject:
        """The kind, signature, docstring and members of a dotted name: of a box, or of any module,
        such as `json.dumps`. Nothing is run.
        """
        if not all(part.isidentifier() for part in symbol.split(".")):
            raise FieldtermError("A symbol is a name, or names joined by dots.")
        boxes = self._document.boxes
        seen = self._in_view(box) if box else parents_first(boxes, boxes)
        sources = {other: self._document.code(boxes[other]) for other in seen}
        if found := await self._runner.kernel.ask_jedi("look_up", "", sources, symbol):
            use.from_archive |= not read_marks(self._document.folder).boxes.isdisjoint(seen)
            return found
        raise FieldtermError(f"Nothing is known of '{symbol}'.")

    async def _run(self, use: ToolContext, request: p.Run) -> JsonObject:
        await self._operations.sync_from_disk()
        request.box = self._document.find(request.box).id
        earlier = self._outputs[request.box].run
        outcome = await self._operations.perform(request, WHO)
        assert isinstance(outcome, p.Outcome)
        shown = outcome.blamed or request.box
        ran = shown != request.box or self._outputs[shown].run != earlier
        use.from_archive |= reads_archive(self._document, [request.box])  # Its error may quote.
        output = self._text(use, shown) if ran else ""
        if len(output) > _OUTPUT_OF_A_RUN:
            half, redactor = _OUTPUT_OF_A_RUN // 2, use.turn.redactor()
            head, tail = (safe_cut(redactor, output, at) for at in (half, len(output) - half))
            output = f"{output[:head]}\n… read_output has all of it …\n{output[tail:]}"
        failure = {"message": f"The box {outcome.reason}"} if outcome.reason else {}
        return {"success": not failure, "state": outcome.state} | failure | {"output": output}

    def _in_view(self, box: str) -> list[str]:
        boxes = self._document.boxes
        if box:
            return parents_first(boxes, [self._document.find(box).id])
        return [b for b in parents_first(boxes, boxes) if self._outputs[b].ancestry is not None]

    def _standing(self, box: str) -> str:
        return format_box_status(self._operations.describe_box(self._document.find(box)))

    def _text(self, use: ToolContext, box: str) -> str:
        use.from_archive |= reads_archive(self._document, [box])
        output, pieces, last = self._outputs[box].read(), [], 0
        for entry in output.entries:
            pieces += [f"{format_dropped_output(output)}\n"] * (entry.number > last + 1)
            text = f"[picture: {entry.text}; see view_output]" if entry.image else entry.text
            is_stream, last = entry.kind in ("stdout", "stderr"), entry.number
            pieces.append(text if is_stream else text.removesuffix("\n") + "\n")
        return without_colour_codes("".join(pieces)).removesuffix("\n")

    def _code_to_run(self, arguments: JsonObject) -> str:
        """The box first, and then each ancestor, since those may run too."""
        boxes = self._document.boxes
        listed = reversed(parents_first(boxes, [self._document.find(arguments["box"]).id]))
        return "\n\n".join(
            f"# {boxes[b].name}\n{self._document.code(boxes[b]).rstrip()}" for b in listed
        )
