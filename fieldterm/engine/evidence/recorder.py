"""In the engine: keeping what a task's checks need and a document forgets.

A box has only its last run's output, and a tool that a box gave can be replaced or withdrawn. So
both are noted at each change of the chat, of which there is one between any two calls.
"""

from contextlib import suppress

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.engine import protocol as p
from fieldterm.engine.evidence.calls import CallList
from fieldterm.engine.operations import Operations
from fieldterm.engine.protocol.evidence import BoxEvidence, Evidence, RecordedOutput
from fieldterm.engine.tools.capture import capture_png, last_picture
from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.run_record import RunRecord

_RUNNING_TOOLS = ("run_box", "launch_box")


class EvidenceRecorder:
    def __init__(self, operations: Operations, chat: Conversation) -> None:
        self._operations, self._document, self._chat = operations, operations.document, chat
        self._lines_read = len(chat.log.lines)
        self._effects: dict[str, tuple[str, ...]] = {}
        self._tools = set(chat.tools())
        self._list = CallList(lambda tool: self._effects.get(wire_name(tool), ()))
        self._earlier = {b: (r, r.read()) for b, r in self._latest_runs().items()}
        self._runs: dict[str, list[RunRecord]] = {}
        self._blocked: set[str] = set()
        """The boxes whose latest run got no further than an ancestor."""
        self._ran_in_this_call: set[str] = set()

    def on_chat_changed(self) -> None:
        for box, record in self._latest_runs().items():
            known = [*self._earlier.get(box, ())[:1], *self._runs.get(box, ())]
            if record.state != "idle" and record not in known:
                self._runs.setdefault(box, []).append(record)
                self._ran_in_this_call.add(box)
                self._blocked.discard(box)
        lines = self._chat.log.lines[self._lines_read :]
        self._lines_read += len(lines)
        for call, box in filter(None, map(self._list.take, lines)):
            if call.tool in _RUNNING_TOOLS and not call.ok and self._ran_in_this_call:
                with suppress(FieldtermError):
                    self._blocked |= {self._document.find(box).id} - self._ran_in_this_call
            self._ran_in_this_call = set()
        self._effects = {name: tool.effects for name, tool in self._chat.tools().items()}
        self._tools.update(self._effects)

    async def collect(self, captures: bool) -> Evidence:
        await self._operations.sync_from_disk()
        self.on_chat_changed()
        seen = [await self._seen(box, captures) for box in list(self._document.boxes)]
        return Evidence(self._list.calls, seen, sorted(self._tools))

    def _latest_runs(self) -> dict[str, RunRecord]:
        return {box: self._operations.outputs[box] for box in self._document.boxes}

    async def _seen(self, box: str, captures: bool) -> BoxEvidence:
        by_run = [self._added_to_earlier_run(box)]
        by_run += [record.read().entries for record in self._runs.get(box, ())]
        # A traceback quotes the code, so it could hold the very text that is looked for.
        put_out = (e for entries in by_run for e in entries if e.kind not in ("error", "note"))
        seen = BoxEvidence(box, list(map(_shown, put_out)), self._last_run(box))
        if captures and (picture := last_picture(by_run[-1])):
            with suppress(OSError):  # Its bytes are no image.
                seen.capture = await capture_png(picture)
        return seen

    def _added_to_earlier_run(self, box: str) -> list[p.Entry]:
        """What a box that the set-up launched has put out since."""
        if box not in self._earlier:
            return []
        record, before = self._earlier[box]
        begun = {e.number: e.text for e in before.entries if e.kind in ("stdout", "stderr")}
        return [
            p.Entry(e.kind, e.text.removeprefix(begun[e.number])) if e.number in begun else e
            for e in record.read(before.version).entries
        ]

    def _last_run(self, box: str) -> str:
        if box in self._blocked:
            return "an ancestor failed, so its last run did not begin"
        if not (runs := self._runs.get(box)) or box not in self._document.boxes:
            return ""
        if (state := runs[-1].state) not in ("ok", "live", "stopped"):
            return "its last run failed" if state == "failed" else f"its last run was {state}"
        is_edited = runs[-1].digest != self._document.boxes[box].digest
        return "its code has changed since it ran" if is_edited else "ok"


def _shown(entry: p.Entry) -> RecordedOutput:
    text = without_colour_codes(entry.text)
    if entry.image or entry.chart:
        return RecordedOutput("chart" if entry.chart else "image", text)
    return RecordedOutput(
        "table" if entry.table else "stderr" if entry.kind == "stderr" else "text", text
    )
