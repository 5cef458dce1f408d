"""A log's lines, folded into a tree. The archive, the engine and the live screen all use this."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.blobs import blob_file
from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, ChatInfo, Image, Node, Usage
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count, as_time
from fieldterm.chatlog.tool_text import RESULT_MARK, call_block

SOURCE = "fieldterm"
_ENDINGS: dict[r.Ending, str] = {
    "interrupted": "Interrupted: the engine stopped during this turn.",
    "stopped": "Stopped.",
}


@dataclass(slots=True)
class LogEntry:
    """A node, with the lines that it was made of."""

    step: r.Step
    node: Node
    branch: int
    replied: r.Replied | None = None
    results: dict[str, r.Result] = field(default_factory=dict)
    states: r.States = field(default_factory=dict)
    states_before: r.States = field(default_factory=dict)
    end: r.End | None = None
    calls: dict[str, Block] = field(default_factory=dict)
    follows_archive_text: bool = False

    @property
    def from_archive(self) -> bool:
        """Whether its own words, and its calls' arguments, may quote the archive."""
        if not isinstance(self.step, r.Reply):
            return isinstance(self.step, r.Seed)
        recorded = self.step.from_archive
        return self.follows_archive_text if recorded is None else recorded

    @property
    def holds_archive_text(self) -> bool:
        return self.from_archive or any(result.from_archive for result in self.results.values())


class LogTree:
    def __init__(self, document: Path) -> None:
        self._document = document
        self.header: r.Header | None = None
        self.entries: dict[str, LogEntry] = {}
        self.head: str | None = None
        self.tips: list[str] = []
        """The last node of each branch, in the order that they began."""
        self.waiting: list[str] = []
        self.awaited: r.Await | None = None
        self.open_turn = ""
        """The request whose turn has no end yet."""
        self.rewound_from: str | None = None
        """Where the head was before the latest run of rewinds, if nothing has been said since."""
        self.latest_states: r.States = {}
        """Each state as the conversation last left it."""
        self.earliest_states: r.States = {}
        self.kept: list[tuple[str, str]] = []
        """The key and digest of each state that was found changed from outside."""
        self.call_ids: set[str] = set()
        self.updated = 0.0
        self._last_path: list[LogEntry] = []

    def info(self) -> ChatInfo:
        header = self.header or r.Header(r.VERSION, "", "", 0.0)
        return ChatInfo(
            id=chat_id(SOURCE, header.id),
            source=SOURCE,
            source_id=header.id,
            name=f"{header.project}/{header.id[:8]}",
            project=header.project,
            head=self.head,
            created=as_time(header.time),
            updated=as_time(self.updated),
        )

    def nodes(self) -> list[Node]:
        return [entry.node for entry in self.entries.values()]

    def path_to(self, node: str | None) -> list[LogEntry]:
        """Quick for a node just below the last one that was asked for."""
        known, below = self._last_path, []
        while node is not None and not (known and known[-1].step.id == node):
            below.append(entry := self.entries[node])
            node = entry.node.parent
        self._last_path = (known if node is not None else []) + below[::-1]
        return list(self._last_path)

    def requests(self, tip: str | None) -> list[r.Request]:
        return [entry.step for entry in self.path_to(tip) if isinstance(entry.step, r.Request)]

    @property
    def choices(self) -> list[str]:
        """The answers on offer, if the branch ends with a question."""
        end = self.entries[self.head].end if self.head else None
        return end.choices if end else []

    def apply(self, line: r.Record) -> None:
        """A line about a node that damage took is passed over."""
        if isinstance(line, r.Header):
            self.header = self.header or line
        elif isinstance(line, r.Step):
            self._add(line)
        elif isinstance(line, r.Waiting):
            self.waiting.append(line.text)
        elif isinstance(line, r.Await):
            self.awaited = line if line.jobs else None
        elif isinstance(line, r.Head):
            if line.node is None or line.node in self.entries:
                self.awaited = self.awaited if line.node == self.head else None
                self.rewound_from = (self.rewound_from or self.head) if line.rewound else None
                self.head, self.updated = line.node, line.time
                self.latest_states |= line.states
                self.kept += [item for item in line.kept.items() if item not in self.kept]
        elif entry := self.entries.get(line.node):
            self._fill(entry, line)

    def closing_records(self, ending: r.Ending, choices: list[str] | None = None) -> list[r.Record]:
        """The lines that end the open turn. Whoever works them out gets the same addresses."""
        if not (self.open_turn and self.head):
            return []
        lines: list[r.Record] = []
        why = f"This call has no result: the turn was {ending}. It may have done part of its work."
        for entry in self.path_to(self.head):
            for call in (call for call in entry.calls if call not in entry.results):
                text = msgspec.json.encode({"error": True, "message": why}).decode()
                lines.append(r.Result(entry.node.id, call, False, text))
        last = self.head
        if self.waiting and ending not in ("done", "asked", "awaiting"):
            parent, last = last, short_id(f"{self.open_turn}:waiting")
            lines.append(r.Steer(last, parent, self.updated, "\n\n".join(self.waiting)))
        if words := _ENDINGS.get(ending):
            parent, last = last, short_id(f"{self.open_turn}:ending")
            lines.append(r.Note(last, parent, self.updated, "failure", words))
        return [*lines, r.End(last, ending, choices or [])]

    def _add(self, step: r.Step) -> None:
        if step.id in self.entries:
            return
        parent = step.parent if step.parent is None or step.parent in self.entries else self.head
        node = Node(step.id, parent, [], as_time(step.time))
        if isinstance(step, r.Request | r.Steer):
            node.blocks.append(
                Block("user" if isinstance(step, r.Request) else "queued", step.text)
            )
            if isinstance(step, r.Steer) or step.waited:
                self.waiting = []
        elif isinstance(step, r.Seed | r.Wake):
            node.blocks.append(Block("context", step.text))
            self.awaited = None
        elif isinstance(step, r.Note):
            node.blocks.append(Block(step.kind, step.text))
            node.label = step.fork
        elif isinstance(step, r.Reply):
            node.model = step.model
        branch = self.entries[parent].branch if parent else -1
        if branch < 0 or self.tips[branch] != parent or node.label:
            branch = len(self.tips)
            self.tips.append(step.id)
        self.entries[step.id] = entry = LogEntry(step, node, branch)
        if parent:
            above = self.entries[parent]
            entry.follows_archive_text = above.follows_archive_text or above.holds_archive_text
        self.head = self.tips[branch] = step.id
        self.updated, self.rewound_from = step.time, None
        if isinstance(step, r.Request | r.Wake):
            self.open_turn = step.id

    def _fill(self, entry: LogEntry, line: r.Record) -> None:
        blocks = entry.node.blocks
        if isinstance(line, r.Words):
            if blocks and blocks[-1].kind == ("thinking" if line.thinking else "reply"):
                blocks[-1].body += line.text
            else:
                blocks.append(Block("thinking" if line.thinking else "reply", line.text))
        elif isinstance(line, r.Replied):
            entry.replied, entry.node.usage = line, line.usage and _storable(line.usage)
            for call in line.calls:
                arguments = _decoded(call.arguments)
                blocks.append(block := call_block(call.tool, call.family, arguments))
                entry.calls[call.id] = block
                self.call_ids.add(call.id)
        elif isinstance(line, r.Nested | r.Result) and line.call in entry.calls:
            _add_to_call(entry.calls[line.call], line)
            if isinstance(line, r.Result):
                entry.results[line.call] = line
                files = (str(blob_file(self._document, name) or "") for name in line.images)
                entry.calls[line.call].images = tuple(
                    Image(caption="output", file=f) for f in files
                )
        elif isinstance(line, r.Saved):
            entry.states |= line.states
            entry.states_before |= line.states if line.before else {}
            self.latest_states |= line.states
            self.earliest_states = line.states | self.earliest_states
        elif isinstance(line, r.End):
            entry.end, self.open_turn = line, ""


def _add_to_call(block: Block, line: r.Nested | r.Result) -> None:
    assert block.tool is not None
    tool = block.tool
    called = len(tool.name) + sum(len(f"\n{key}: ") + abs(size) for key, size in tool.layout)
    block.body += RESULT_MARK if len(block.body) == called else "\n"
    if isinstance(line, r.Nested):
        block.body += line.text
        tool.calls += (line.made,) if line.made else ()
        return
    block.body += _for_people(line.text)
    tool.failed, tool.ms, tool.changed = not line.ok, as_count(line.ms), line.changed


def _storable(usage: Usage) -> Usage:
    given, output = as_count(usage.input), as_count(usage.output)
    read, written = as_count(usage.cache_read), as_count(usage.cache_write)
    return Usage(usage.key, given, output, read, written, as_amount(usage.cost))


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return text


def _for_people(result: str) -> str:
    """Strings as they are, so that they can be read, searched and quoted."""
    fields = _decoded(result)
    if not isinstance(fields, dict):
        return result
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else to_json(value)}"
        for key, value in fields.items()
    )
