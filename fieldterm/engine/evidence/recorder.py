"""Recording the facts that a task's checks need and that a document does not keep.

A box keeps only the output of its last run, and a box's tool can be replaced or withdrawn. So both
are recorded whenever the chat changes, which happens at least once between any two calls.
"""

from contextlib import suppress

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.engine.capture import capture_png, last_picture
from fieldterm.engine.evidence.calls import CallCollector, FinishedCall
from fieldterm.engine.operations import Operations
from fieldterm.engine.protocol.evidence import BoxEvidence, Evidence, RecordedOutput
from fieldterm.errors import FieldtermError
from fieldterm.notebook.model import Entry
from fieldterm.notebook.runs.run_record import RunRecord

_TOOLS_THAT_RUN_A_BOX = ("run_box", "launch_box")


class EvidenceRecorder:
    """Records what happens in a chat and its document from the moment that it is created."""

    def __init__(self, operations: Operations, chat: Conversation) -> None:
        self._operations = operations
        self._document = operations.document
        self._chat = chat
        self._records_read = len(chat.log.lines)
        self._tool_effects: dict[str, tuple[str, ...]] = {}
        self._tool_names = set(chat.tools())
        self._collector = CallCollector(lambda tool: self._tool_effects.get(wire_name(tool), ()))
        self._initial_runs = self._latest_runs()
        self._initial_outputs = {box: run.read() for box, run in self._initial_runs.items()}
        self._new_runs: dict[str, list[RunRecord]] = {}
        self._blocked_boxes: set[str] = set()
        """The boxes whose latest run never began, because an ancestor failed."""
        self._boxes_run_in_this_call: set[str] = set()

    def on_chat_changed(self) -> None:
        self._record_new_runs()
        new_records = self._chat.log.lines[self._records_read :]
        self._records_read += len(new_records)
        for record in new_records:
            if finished := self._collector.add(record):
                self._on_call_finished(finished)
        # This comes last, so that a call gets the effects that its tool had before it ran.
        self._tool_effects = {name: tool.effects for name, tool in self._chat.tools().items()}
        self._tool_names.update(self._tool_effects)

    async def collect(self, captures: bool) -> Evidence:
        """Return the evidence so far. With `captures`, it includes each box's last picture."""
        await self._operations.sync_from_disk()
        self.on_chat_changed()
        boxes = [await self._box_evidence(box, captures) for box in list(self._document.boxes)]
        return Evidence(self._collector.calls, boxes, sorted(self._tool_names))

    def _latest_runs(self) -> dict[str, RunRecord]:
        return {box: self._operations.outputs[box] for box in self._document.boxes}

    def _record_new_runs(self) -> None:
        for box, run in self._latest_runs().items():
            is_known = run is self._initial_runs.get(box) or run in self._new_runs.get(box, [])
            if run.state != "idle" and not is_known:
                self._new_runs.setdefault(box, []).append(run)
                self._boxes_run_in_this_call.add(box)
                self._blocked_boxes.discard(box)

    def _on_call_finished(self, finished: FinishedCall) -> None:
        """If a failed call ran some boxes but not the one that it named, an ancestor failed."""
        failed_to_run = finished.call.tool in _TOOLS_THAT_RUN_A_BOX and not finished.call.ok
        if failed_to_run and self._boxes_run_in_this_call:
            with suppress(FieldtermError):
                box = self._document.find(finished.box).id
                if box not in self._boxes_run_in_this_call:
                    self._blocked_boxes.add(box)
        self._boxes_run_in_this_call = set()

    async def _box_evidence(self, box: str, captures: bool) -> BoxEvidence:
        entries_by_run = [self._new_output_of_initial_run(box)]
        entries_by_run += [run.read().entries for run in self._new_runs.get(box, [])]
        outputs = []
        for entries in entries_by_run:
            # A traceback quotes the code, so it could contain the very text that a check looks for.
            outputs += [_to_output(each) for each in entries if each.kind not in ("error", "note")]
        evidence = BoxEvidence(box, outputs, self._last_run_status(box))
        if captures and (picture := last_picture(entries_by_run[-1])):
            with suppress(OSError):  # The file is not an image.
                evidence.capture = await capture_png(picture)
        return evidence

    def _new_output_of_initial_run(self, box: str) -> list[Entry]:
        """Return what a box that was already live has put out since recording began."""
        if box not in self._initial_runs:
            return []
        initial = self._initial_outputs[box]
        # An entry of stdout or stderr grows, so its old text is cut off.
        old_texts = {
            entry.number: entry.text
            for entry in initial.entries
            if entry.kind in ("stdout", "stderr")
        }
        entries = []
        for entry in self._initial_runs[box].read(initial.version).entries:
            if entry.number in old_texts:
                entries.append(Entry(entry.kind, entry.text.removeprefix(old_texts[entry.number])))
            else:
                entries.append(entry)
        return entries

    def _last_run_status(self, box: str) -> str:
        if box in self._blocked_boxes:
            return "an ancestor failed, so its last run did not begin"
        if box not in self._new_runs or box not in self._document.boxes:
            return ""
        run = self._new_runs[box][-1]
        if run.state == "failed":
            return "its last run failed"
        if run.state not in ("ok", "live", "stopped"):
            return f"its last run was {run.state}"
        if run.digest != self._document.boxes[box].digest:
            return "its code has changed since it ran"
        return "ok"


def _to_output(entry: Entry) -> RecordedOutput:
    text = without_colour_codes(entry.text)
    if entry.chart:
        return RecordedOutput("chart", text)
    if entry.image:
        return RecordedOutput("image", text)
    if entry.table:
        return RecordedOutput("table", text)
    return RecordedOutput("stderr" if entry.kind == "stderr" else "text", text)
