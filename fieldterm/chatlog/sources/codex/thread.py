"""Building a thread's tree from its lines, one at a time.

Lines have no parents: each node follows the one before, and a rollback moves the tip back. Text
comes from response items only, since events repeat it.
"""

import re

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, Kind, Node, Usage
from fieldterm.chatlog.sources.codex import messages, sub_agents, tools, wrappers
from fieldterm.chatlog.sources.codex.records import SOURCE, Record
from fieldterm.chatlog.sources.codex.usage import Spending
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.chat_names import TIME_ORDERED_ID
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.recent_nodes import RecentNodes
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.shared.user_answers import user_text_in_result

_HIDDEN_LINES = {"world_state", "inter_agent_communication_metadata", "security_risk_score"}
_HIDDEN_ITEMS = {"ghost_snapshot", "compaction", "compaction_summary"}
_FOLDER = re.compile(r"<environment_context>.*?(?:<cwd>|working directory: )([^<\n]+)", re.S)


class Thread(Struct):
    """All of it is saved between passes, so that a growing log reads as it would whole."""

    id: str
    lines_read: int = 0
    folder: str = ""
    name: str = ""
    parent: str = ""
    is_sub_agent: bool = False
    forked: bool = False
    created: float = 0.0
    updated: float = 0.0

    ancestors: list[str] = []
    """The threads whose lines this log has, the oldest last."""
    own_from: int = 0
    """The ordinal at which a sub-agent's copy of its parent's history ends."""
    inheriting: bool = False
    """The present lines are a sub-agent's copy of its parent's."""
    total_is_inherited: bool = False
    """Until a sub-agent answers, a token count repeats one of its parent's that we never read."""

    turn: str = ""
    request: str = ""
    """A digest of the latest one, which tells turns apart where they have no id."""
    goal: str = ""
    """The latest objective, which every change of the goal's state repeats."""
    failure: str = ""
    """The latest error in this turn, which the turn's end may repeat."""
    numbers: dict[str, int] = {}
    """How many items each turn has had."""
    model: str = ""
    time: float = 0.0
    tip: str | None = None
    is_empty: bool = True
    request_parents: list[str | None] = []
    """Where a rollback of each live request leads."""
    reply: str = ""
    """The node of the latest response in this turn."""
    reply_is_open: bool = False
    nodes: RecentNodes = msgspec.field(default_factory=RecentNodes)
    spending: Spending = msgspec.field(default_factory=Spending)

    def describe(self, header: Record) -> None:
        """Take the log's first header. Later ones are copies of its ancestors'."""
        self.id, self.folder = as_text(header.id) or self.id, as_text(header.cwd)
        self.created = self.updated = self.time = parse_time(header.timestamp)
        started = as_dict(header.source).get("subagent")
        spawn = as_dict(as_dict(started).get("thread_spawn"))
        self.parent = as_text(spawn.get("parent_thread_id") or header.parent_thread_id)
        self.is_sub_agent = bool(started or self.parent)
        self.forked = bool(header.forked_from_id)
        self.own_from = as_count(header.subagent_history_start_ordinal)
        self.total_is_inherited = self.is_sub_agent and bool(header.history_base)

    def add(self, line: Record, reading: Reading) -> None:
        if header := line.header:
            for thread in map(as_text, (header.id, header.forked_from_id)):
                if thread and thread not in self.ancestors:
                    self.ancestors.append(thread)
            self.forked = self.forked or len(self.ancestors) > 1
            return
        kind, payload = as_text(line.type), line.payload
        self.time = parse_time(line.timestamp) or self.time
        if self.own_from and isinstance(line.ordinal, int):
            self.inheriting = line.ordinal < self.own_from
        if not isinstance(payload, Record):
            if not line.record_type:
                self._add_item(line, reading, has_events=False)
        elif kind == "response_item":
            self._add_item(payload, reading, has_events=True)
        elif kind == "event_msg":
            self._add_event(payload, reading)
        elif kind == "turn_context":
            self._enter_turn(as_text(payload.turn_id))
            self.model = as_text(payload.model) or self.model
            self.folder = self.folder or as_text(payload.cwd)
        elif kind == "token_usage_record":
            self._spend(self.spending.of_record(payload, self._lasting_turn()))
        elif kind == "compacted":
            summary = as_text(payload.message).strip()
            self._note("summary" if summary else "status", summary or "The context was compacted.")
        elif kind == "inter_agent_communication":
            self._aside("mail", "context", as_text(payload.content).strip())
        elif kind == "realtime_item":
            self._aside("voice", "context", as_text(payload.text).strip())
        elif kind not in _HIDDEN_LINES:
            reading.unknown[f"record {kind or 'without a type'}"] += 1

    def cut_back(self, tip: str | None) -> None:
        self.tip, self.reply, self.reply_is_open = tip, "", False

    def _lasting_turn(self) -> str:
        """The same in every fork's copy of the turn, and in no unrelated thread."""
        if TIME_ORDERED_ID.fullmatch(self.turn):
            return self.turn
        return f"{self.ancestors[-1] if self.ancestors else self.id}:{self.turn}:{self.request}"

    def _enter_turn(self, turn: str) -> None:
        if not turn or turn == self.turn:
            return
        self.turn, self.failure = turn, ""
        self.cut_back(self.tip)
        self.spending.start_turn()
        if self.is_sub_agent and self.forked and not self.own_from:
            # Both ids begin with their time, and a copied turn is older than the thread.
            ordered = TIME_ORDERED_ID.fullmatch(turn) and TIME_ORDERED_ID.fullmatch(self.id)
            self.inheriting = bool(ordered) and turn[:13] < self.id[:13]

    def _next_id(self, series: str) -> str:
        """Line numbers would differ in a fork's copy, and shift with a blank line."""
        scope = f"{self.turn or self.id}:{series}"
        number = self.numbers[scope] = self.numbers.get(scope, 0) + 1
        return short_id(f"{scope}:{number}")

    def _new_node(self, node_id: str, blocks: list[Block]) -> Node:
        node = Node(node_id, self.tip, blocks, self.time)
        self.nodes.add(node)
        self.tip, self.is_empty, self.reply_is_open = node_id, False, False
        self.updated = max(self.updated, self.time)
        return node

    def _note(self, kind: Kind, text: str) -> None:
        if not self.inheriting:
            self._new_node(self._next_id("note"), [Block(kind, text)])

    def _aside(self, series: str, kind: Kind, text: str) -> None:
        """A node that leaves the open response open, and so changes no other node's id."""
        if text and not self.inheriting:
            was_open = self.reply_is_open
            self._new_node(self._next_id(series), [Block(kind, text)])
            self.reply_is_open = was_open and self.reply in self.nodes.open

    def _add_event(self, event: Record, reading: Reading) -> None:
        kind = as_text(event.type)
        if kind in ("task_started", "turn_started"):
            self._enter_turn(as_text(event.turn_id))
        elif kind == "token_count":
            usage = self.spending.of_event(event, self._lasting_turn())
            self._spend(None if self.total_is_inherited else usage)
        elif self.inheriting:
            return
        elif kind == "thread_rolled_back":
            if turns := min(as_count(event.num_turns), len(self.request_parents)):
                self.cut_back(self.request_parents[-turns])
                del self.request_parents[-turns:]
        elif kind == "thread_name_updated":
            self.name = as_text(event.thread_name)
        elif kind == "turn_aborted":
            self._note("status", f"The turn was aborted: {as_text(event.reason) or 'no reason'}.")
        elif kind == "error":
            self.failure = as_text(event.message) or "The request failed."
            self._note("failure", self.failure)
        elif kind in ("task_complete", "turn_complete"):
            self._end_turn(event)
        elif kind == "thread_goal_updated":
            self._set_goal(as_text(as_dict(event.goal).get("objective")).strip())
        elif kind == "sub_agent_activity":
            self._link(as_text(event.event_id), as_text(event.agent_thread_id))
        elif kind == "user_message" and event.kind in (None, "plain"):
            self._confirm_typed(as_text(event.message))
        elif kind == "item_completed" and isinstance(item := event.item, Record):
            if item.type == "UserMessage":
                texts = [as_text(as_dict(part).get("text")) for part in as_list(item.content)]
                self._confirm_typed(messages.joined(texts))
            elif item.type == "SubAgentActivity":
                self._link(as_text(item.id), as_text(item.agent_thread_id))
            self._mark_failure(as_text(item.id), item)
        elif kind.endswith("_end"):
            self._mark_failure(as_text(event.call_id), event)

    def _end_turn(self, event: Record) -> None:
        if event.error:
            cause = as_text(as_dict(event.error).get("message")) or as_text(event.error)
            if (cause := cause or "The request failed.") != self.failure:
                self._aside("failure", "failure", cause)
        self.failure = ""

    def _set_goal(self, objective: str) -> None:
        was_a_request = self.request in (short_id(objective), short_id(f"/goal {objective}"))
        if objective != self.goal and not was_a_request:
            self._aside("goal", "context" if self.is_sub_agent else "user", objective)
        self.goal = objective

    def _link(self, call_id: str, thread: str) -> None:
        block = self.nodes.find_call(call_id)
        if thread and block and block.tool and block.tool.name == "spawn_agent":
            block.tool.child = chat_id(SOURCE, thread)

    def _confirm_typed(self, text: str) -> None:
        """A person may type what looks injected; only the twin event shows that."""
        node = self.nodes.open.get(self.tip or "")
        if node and node.blocks and not self.is_sub_agent:
            first = node.blocks[0]
            is_twin = first.kind == "context" and first.body == text.strip()
            if is_twin and wrappers.split_request(first.body)[0]:
                first.kind = "user"
                self.request_parents.append(node.parent)

    def _mark_failure(self, call_id: str, end: Record) -> None:
        failed = end.exit_code or end.success is False or end.status in ("failed", "declined")
        if failed and (block := self.nodes.find_call(call_id)) and block.tool:
            block.tool.failed = True

    def _spend(self, usage: Usage | None) -> None:
        if usage is None or self.inheriting:
            return
        node = self.nodes.open.get(self.reply)
        if node is None or node.usage:  # Some releases count a response before they write it.
            node = self._new_reply(self._next_id("usage"))
        node.usage = usage

    def _new_reply(self, node_id: str) -> Node:
        node = self._new_node(node_id, [])
        node.model, self.reply, self.reply_is_open = self.model, node_id, True
        return node

    def _add_item(self, item: Record, reading: Reading, has_events: bool) -> None:
        if self.inheriting:
            return
        kind, node_id = as_text(item.type), self._next_id("item")
        if kind in tools.CALLS:
            call_id = as_text(item.call_id or item.id)
            self._add_to_reply(node_id, tools.call_of(item, reading), call_id)
            self.goal = tools.goal_set_by(item) or self.goal
        elif kind in tools.OUTPUTS:
            self._add_output(node_id, item, reading)
        elif kind == "reasoning":
            parts = (messages.texts_and_images(p, reading)[0] for p in (item.summary, item.content))
            if text := messages.joined([text for texts in parts for text in texts]):
                self._add_to_reply(node_id, Block("thinking", text))
        elif kind not in _HIDDEN_ITEMS and kind not in _HIDDEN_LINES:
            if kind not in ("message", "agent_message", "context_compaction"):
                reading.unknown[f"item {kind or 'without a type'}"] += 1
            self._add_message(node_id, item, reading, has_events)

    def _add_message(self, node_id: str, item: Record, reading: Reading, has_events: bool) -> None:
        texts, images = messages.texts_and_images(item.content, reading)
        role = item.role if item.type == "message" else None
        if role == "user":
            blocks = messages.shell_blocks(texts)
            if not blocks:
                sent, injected = messages.sent_and_injected(texts, images, has_events)
                blocks = messages.user_blocks(sent, injected, images)
                if (request := messages.joined(sent)) or images:
                    self.request_parents.append(self.tip)
                    self.reply, self.request = "", short_id(request)
            for block in blocks:
                block.kind = "context" if self.is_sub_agent else block.kind
                if not self.folder and (named := _FOLDER.match(block.body)):
                    self.folder = named[1].strip()
            if blocks:
                self._new_node(node_id, blocks)
        elif (text := messages.joined(texts)) or images:
            if role == "assistant":
                self._add_to_reply(node_id, messages.reply_block(text, images))
            else:
                self._new_node(node_id, [Block("context", text, images=images)])

    def _add_to_reply(self, node_id: str, block: Block, call_id: str = "") -> None:
        node = self.nodes.open[self.reply] if self.reply_is_open else self._new_reply(node_id)
        self.nodes.add_block(node, block, call_id, self.time)
        self.updated, self.total_is_inherited = max(self.updated, self.time), False

    def _add_output(self, node_id: str, item: Record, reading: Reading) -> None:
        output, call_id = tools.output_of(item, reading), as_text(item.call_id or item.id)
        block = self.nodes.add_result(call_id, output.text, self.time)
        if block is None:
            self._new_node(node_id, [block := orphan_result_block("", output.text)])
        block.images += output.images
        if tool := block.tool:
            tool.failed = tool.failed or output.failed
            self._link(call_id, output.agent)
            if output.task and tool.name == "spawn_agent" and not tool.child:
                parents = self.id, *self.ancestors
                self._link(
                    call_id, sub_agents.find_thread(output.task, parents, self.time, reading)
                )
        self.updated, self.reply_is_open = max(self.updated, self.time), False
        self._aside("answer", "user", user_text_in_result(block))
