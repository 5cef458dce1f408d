"""Building a session's tree from its entries, one at a time."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.pi import blocks
from fieldterm.chatlog.sources.pi.entries import DECODER, Entry, Message
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.coerce import (
    as_amount,
    as_count,
    as_dict,
    as_text,
    parse_time,
)
from fieldterm.chatlog.sources.shared.json_lines import BATCHES_PER_PART, JsonLines
from fieldterm.chatlog.sources.shared.recent_nodes import RecentNodes
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.shared.user_answers import user_text_in_result
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs
from fieldterm.chatlog.sources.work.hunks import numbered_hunks

_HIDDEN_TYPES = {
    "model_change", "thinking_level_change", "label", "custom", "context_edit", "usage",
    "active_tools_change", "checkpoint",
}  # fmt: skip
_SUMMARIES = {"compaction", "branch_summary", "compactionSummary", "branchSummary"}


def read_session(reading: Reading, source: str) -> Iterator[Part]:
    session = load_state(reading, Session) or Session()
    lines = JsonLines(reading, DECODER, session.lines_read)
    for number, entries in enumerate(lines.batches()):
        if number > 0 and number % BATCHES_PER_PART == 0 and session.node_id_repeats:
            yield Part(
                session.info(reading, source), session.nodes.take(include_open=False), more=True
            )
        for entry in entries:
            session.add(entry, reading)
    if session.node_id_repeats:
        yield Part(session.info(reading, source), session.nodes.take(include_open=True))
    session.lines_read = lines.lines_read
    save_state(reading, session)


class Session(Struct):
    """The conversation in one log.

    All of it is saved between passes, so that a log read in steps gives the same tree as one read
    whole.
    """

    lines_read: int = 0
    id: str = ""
    folder: str = ""
    name: str = ""
    model: str = ""
    forked: bool = False
    updated: float = 0.0
    tip: str | None = None
    node_of_entry: dict[str, str | None] = {}
    """The node that stands for each entry. For a hidden entry that is the node above it."""
    node_id_repeats: dict[str, int] = {}
    """For each node id that has been made, how many later nodes would have had it too."""
    usage_keys: set[str] = set()
    nodes: RecentNodes = msgspec.field(default_factory=RecentNodes)

    def info(self, reading: Reading, source: str) -> ChatInfo:
        session = self.id or reading.path.stem.partition("_")[2] or reading.path.stem
        project = project_of(self.folder, source)
        return ChatInfo(
            id=chat_id(source, session),
            source=source,
            source_id=session,
            name=f"{project}/{short_name(session)}",
            aliases=(self.name,) if self.name and source == "fa" else (),
            title=self.name,
            project=project,
            folder=self.folder,
            head=self.tip,
            updated=self.updated,
            forked=self.forked,
        )

    def add(self, entry: Entry, reading: Reading) -> None:
        if entry.type == "session":
            if not self.id:
                self.id = as_text(entry.id)
                self.folder = as_text(entry.cwd)
                self.forked = bool(entry.parent_session or entry.branched_from)
            return
        entry_id = as_text(entry.id)
        if entry_id in self.node_of_entry:
            return
        if entry.type == "leaf":
            self._move_to(entry.target_id)
        else:
            if entry.parent_id is not UNSET:
                self._move_to(entry.parent_id)
            self._add_content(entry, reading)
        if entry_id:
            self.node_of_entry[entry_id] = self.tip

    def _move_to(self, entry_id: Any) -> None:
        """Move the tip to an entry's node. If that entry was lost, the tip stays where it is."""
        if entry_id:
            self.tip = self.node_of_entry.get(as_text(entry_id), self.tip)
        else:
            self.tip = None

    def _add_content(self, entry: Entry, reading: Reading) -> None:
        message = entry.message if isinstance(entry.message, Message) else Message()
        kind = as_text(message.role) if entry.type == "message" else entry.type
        time = parse_time(entry.timestamp) or parse_time(message.timestamp)
        if entry.type == "message" and kind == "assistant":
            blocks_with_ids = list(blocks.reply_blocks(message, reading))
            self.model = as_text(message.model) or self.model
        else:
            blocks_with_ids = [
                (block, "") for block in self._blocks(entry, message, kind, time, reading)
            ]
        usage = _usage(as_dict(message.usage or entry.usage))
        if blocks_with_ids or entry.type == "message":
            self.updated = max(self.updated, time)
        if blocks_with_ids or usage:
            node = Node(self._node_id(time or entry.id, kind), self.tip, [], time, usage=usage)
            for block, call_id in blocks_with_ids:
                self.nodes.add_block(node, block, call_id, time)
            if usage or kind == "assistant":
                node.model = as_text(entry.model) or self.model
            if usage:
                usage.key = self._usage_key(entry, message, node)
            self._append(node)
        if kind == "toolResult":
            self._add_answer(entry, message, time)

    def _add_answer(self, entry: Entry, message: Message, time: float) -> None:
        """Add a node for anything that the person typed in a tool's result."""
        call = self.nodes.find_call(as_text(message.tool_call_id))
        if call and (user_text := user_text_in_result(call)):
            node_id = self._node_id(time or entry.id, "answer")
            self._append(Node(node_id, self.tip, [Block("user", user_text)], time))

    def _append(self, node: Node) -> None:
        self.nodes.add(node)
        self.tip = node.id

    def _blocks(
        self, entry: Entry, message: Message, kind: str, time: float, reading: Reading
    ) -> list[Block]:
        if kind in _SUMMARIES:
            summary = as_text(entry.summary or message.summary).strip()
            return [Block("summary", summary)] if summary else []
        if entry.type == "message":
            return self._message_blocks(message, time, reading)
        if kind == "custom_message":
            return blocks.context_blocks(entry.content, reading)
        if kind == "session_info":
            self.name = as_text(entry.name).strip()
        elif kind == "model_change":
            self.model = as_text(entry.model_id) or self.model
        elif kind not in _HIDDEN_TYPES:
            reading.unknown[f"record {kind or 'without a type'}"] += 1
        return []

    def _message_blocks(self, message: Message, time: float, reading: Reading) -> list[Block]:
        if message.role == "user":
            return blocks.user_blocks(message, reading)
        if message.role == "bashExecution":
            return blocks.shell_blocks(message)
        if message.role == "toolResult":
            result, images = blocks.text_and_images(message.content, reading)
            call = self.nodes.add_result(as_text(message.tool_call_id), result, time)
            block = call or orphan_result_block(as_text(message.tool_name), result)
            block.images = images
            if block.tool:
                block.tool.failed = bool(message.is_error)
                if hunks := numbered_hunks(as_text(as_dict(message.details).get("diff"))):
                    record_diffs(block.tool, [FileDiff(hunks)])
            return [] if call else [block]
        if message.role not in ("custom", "hookMessage", "system"):
            reading.unknown[f"role {as_text(message.role) or '(none)'}"] += 1
        return blocks.context_blocks(message.content, reading)

    def _node_id(self, time_or_id: object, kind: str) -> str:
        """Make a node id from a time, since Pi gives a version 1 log random ids on opening it."""
        base_id = short_id(f"{time_or_id}:{kind}")
        repeats = self.node_id_repeats[base_id] = self.node_id_repeats.get(base_id, -1) + 1
        return short_id(f"{base_id}:{repeats}") if repeats else base_id

    def _usage_key(self, entry: Entry, message: Message, node: Node) -> str:
        """Make a key that a fork's copy shares, even if only one of the logs has been given ids."""
        texts = [block.body[:200] for block in node.blocks]
        amounts = _amounts(as_dict(message.usage or entry.usage))
        key = short_id(f"{node.time or entry.id}:{message.timestamp}:{amounts}:{texts}")
        if key in self.usage_keys:
            key = short_id(f"{key}:{entry.id or node.id}")
        self.usage_keys.add(key)
        return key


def _amounts(usage: dict[str, Any]) -> list[int]:
    return [as_count(usage.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite")]


def _usage(usage: dict[str, Any]) -> Usage | None:
    amounts = _amounts(usage)
    if not any(amounts):
        return None
    uncached, output, cache_read, cache_write = amounts
    dollars = as_amount(as_dict(usage.get("cost")).get("total"))
    return Usage("", uncached, output, cache_read, cache_write, dollars)
