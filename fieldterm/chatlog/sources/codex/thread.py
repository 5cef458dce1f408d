"""Building a thread's tree from its lines, one at a time.

Lines have no parents: each node follows the one before, and a rollback moves the tip back. Text
comes from response items only, since events repeat it.
"""

import re

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, Image, Kind, Node, Usage
from fieldterm.chatlog.sources.codex import messages, sub_agents, tools, wrappers
from fieldterm.chatlog.sources.codex.records import SOURCE, Record
from fieldterm.chatlog.sources.codex.usage import TokenCounter
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.chat_names import TIME_ORDERED_ID
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.recent_nodes import RecentNodes
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.shared.user_answers import user_text_in_result
from fieldterm.chatlog.work.evidence import remote_name

_HIDDEN_LINES = {"world_state", "inter_agent_communication_metadata", "security_risk_score"}
_HIDDEN_ITEMS = {"ghost_snapshot", "compaction", "compaction_summary"}
_WORKING_DIRECTORY = re.compile(
    r"<environment_context>.*?(?:<cwd>|working directory: )([^<\n]+)", re.S
)


class Thread(Struct):
    """The conversation in one rollout.

    All of it is saved between passes, so that a log read in steps gives the same tree as one read
    whole.
    """

    id: str
    lines_read: int = 0
    folder: str = ""
    git_branch: str = ""
    git_remote: str = ""
    git_commit: str = ""
    name: str = ""
    parent: str = ""
    is_sub_agent: bool = False
    forked: bool = False
    created: float = 0.0
    updated: float = 0.0

    ancestors: list[str] = []
    """The ids of the threads whose lines this log has, with the oldest last."""
    first_own_ordinal: int = 0
    """The ordinal at which a sub-agent's copy of its parent's history ends."""
    is_inheriting: bool = False
    """True while the lines being read are a sub-agent's copy of its parent's."""
    total_is_inherited: bool = False
    """True until a sub-agent first answers, while its token counts still repeat its parent's."""

    turn: str = ""
    request_digest: str = ""
    """A digest of the latest request, which tells turns apart where they have no id."""
    goal: str = ""
    """The latest objective, which every change of the goal's state repeats."""
    last_failure: str = ""
    """The latest error in this turn, which the turn's end may repeat."""
    id_counters: dict[str, int] = {}
    """How many node ids have been made, for each turn and series."""
    model: str = ""
    time: float = 0.0
    tip: str | None = None
    is_empty: bool = True
    request_parents: list[str | None] = []
    """The parent of each request on the current branch, which is where a rollback leads."""
    reply_node: str = ""
    """The node of the latest response in this turn."""
    reply_is_open: bool = False
    nodes: RecentNodes = msgspec.field(default_factory=RecentNodes)
    tokens: TokenCounter = msgspec.field(default_factory=TokenCounter)

    def read_header(self, header: Record) -> None:
        """Apply the log's first header. Later headers are copies of its ancestors'."""
        self.id = as_text(header.id) or self.id
        self.folder = as_text(header.cwd)
        git = as_dict(header.git)
        self.git_branch = as_text(git.get("branch"))
        self.git_remote = remote_name(as_text(git.get("repository_url")))
        self.git_commit = as_text(git.get("commit_hash"))
        self.created = self.updated = self.time = parse_time(header.timestamp)
        sub_agent_source = as_dict(header.source).get("subagent")
        spawn = as_dict(as_dict(sub_agent_source).get("thread_spawn"))
        self.parent = as_text(spawn.get("parent_thread_id") or header.parent_thread_id)
        self.is_sub_agent = bool(sub_agent_source or self.parent)
        self.forked = bool(header.forked_from_id)
        self.first_own_ordinal = as_count(header.subagent_history_start_ordinal)
        self.total_is_inherited = self.is_sub_agent and bool(header.history_base)

    def add(self, line: Record, reading: Reading) -> None:
        if header := line.header:
            for thread in map(as_text, (header.id, header.forked_from_id)):
                if thread and thread not in self.ancestors:
                    self.ancestors.append(thread)
            if len(self.ancestors) > 1:
                self.forked = True
            return
        kind, payload = as_text(line.type), line.payload
        self.time = parse_time(line.timestamp) or self.time
        if self.first_own_ordinal and isinstance(line.ordinal, int):
            self.is_inheriting = line.ordinal < self.first_own_ordinal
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
            self._add_usage(self.tokens.usage_from_record(payload, self._turn_key()))
        elif kind == "compacted":
            if summary := as_text(payload.message).strip():
                self._add_note("summary", summary)
            else:
                self._add_note("status", "The context was compacted.")
        elif kind == "inter_agent_communication":
            self._add_aside("mail", "context", as_text(payload.content).strip())
        elif kind == "realtime_item":
            self._add_aside("voice", "context", as_text(payload.text).strip())
        elif kind not in _HIDDEN_LINES:
            reading.unknown[f"record {kind or 'without a type'}"] += 1

    def move_tip(self, tip: str | None) -> None:
        """Continue from this node, and start a new reply at the model's next item."""
        self.tip = tip
        self.reply_node = ""
        self.reply_is_open = False

    def _turn_key(self) -> str:
        """Return a key that every fork's copy of this turn shares, and no unrelated turn does."""
        if TIME_ORDERED_ID.fullmatch(self.turn):
            return self.turn
        original_thread = self.ancestors[-1] if self.ancestors else self.id
        return f"{original_thread}:{self.turn}:{self.request_digest}"

    def _enter_turn(self, turn: str) -> None:
        if not turn or turn == self.turn:
            return
        self.turn = turn
        self.last_failure = ""
        self.move_tip(self.tip)
        self.tokens.start_turn()
        if self.is_sub_agent and self.forked and not self.first_own_ordinal:
            # Both ids begin with their time, and a copied turn is older than the thread.
            are_time_ordered = TIME_ORDERED_ID.fullmatch(turn) and TIME_ORDERED_ID.fullmatch(
                self.id
            )
            self.is_inheriting = bool(are_time_ordered) and turn[:13] < self.id[:13]

    def _next_id(self, series: str) -> str:
        """Make a node id by counting within the turn. Line numbers would differ in a fork."""
        scope = f"{self.turn or self.id}:{series}"
        number = self.id_counters[scope] = self.id_counters.get(scope, 0) + 1
        return short_id(f"{scope}:{number}")

    def _new_node(self, node_id: str, blocks: list[Block]) -> Node:
        node = Node(node_id, self.tip, blocks, self.time)
        self.nodes.add(node)
        self.tip = node_id
        self.is_empty = False
        self.reply_is_open = False
        self.updated = max(self.updated, self.time)
        return node

    def _add_note(self, kind: Kind, text: str) -> None:
        if not self.is_inheriting:
            self._new_node(self._next_id("note"), [Block(kind, text)])

    def _add_aside(self, series: str, kind: Kind, text: str) -> None:
        """Add a node without ending the open reply, so that no other node's id changes."""
        if text and not self.is_inheriting:
            was_open = self.reply_is_open
            self._new_node(self._next_id(series), [Block(kind, text)])
            self.reply_is_open = was_open and self.reply_node in self.nodes.open

    def _add_event(self, event: Record, reading: Reading) -> None:
        kind = as_text(event.type)
        if kind in ("task_started", "turn_started"):
            self._enter_turn(as_text(event.turn_id))
        elif kind == "token_count":
            usage = self.tokens.usage_from_event(event, self._turn_key())
            if not self.total_is_inherited:
                self._add_usage(usage)
        elif self.is_inheriting:
            return
        elif kind == "thread_rolled_back":
            self._roll_back(as_count(event.num_turns))
        elif kind == "thread_name_updated":
            self.name = as_text(event.thread_name)
        elif kind == "turn_aborted":
            self._add_note(
                "status", f"The turn was aborted: {as_text(event.reason) or 'no reason'}."
            )
        elif kind == "error":
            self.last_failure = as_text(event.message) or "The request failed."
            self._add_note("failure", self.last_failure)
        elif kind in ("task_complete", "turn_complete"):
            self._end_turn(event)
        elif kind == "thread_goal_updated":
            self._set_goal(as_text(as_dict(event.goal).get("objective")).strip())
        elif kind == "sub_agent_activity":
            self._link_sub_agent(as_text(event.event_id), as_text(event.agent_thread_id))
        elif kind == "user_message" and event.kind in (None, "plain"):
            self._confirm_typed(as_text(event.message))
        elif kind == "item_completed" and isinstance(event.item, Record):
            self._complete_item(event.item)
        elif kind.endswith("_end"):
            self._end_call(as_text(event.call_id), event)

    def _roll_back(self, turns: int) -> None:
        turns = min(turns, len(self.request_parents))
        if turns:
            self.move_tip(self.request_parents[-turns])
            del self.request_parents[-turns:]

    def _complete_item(self, item: Record) -> None:
        if item.type == "UserMessage":
            texts = [as_text(as_dict(part).get("text")) for part in as_list(item.content)]
            self._confirm_typed(messages.join_texts(texts))
        elif item.type == "SubAgentActivity":
            self._link_sub_agent(as_text(item.id), as_text(item.agent_thread_id))
        self._end_call(as_text(item.id), item)

    def _end_turn(self, event: Record) -> None:
        if event.error:
            message = as_text(as_dict(event.error).get("message"))
            cause = message or as_text(event.error) or "The request failed."
            if cause != self.last_failure:
                self._add_aside("failure", "failure", cause)
        self.last_failure = ""

    def _set_goal(self, objective: str) -> None:
        was_a_request = self.request_digest in (short_id(objective), short_id(f"/goal {objective}"))
        if objective != self.goal and not was_a_request:
            self._add_aside("goal", "context" if self.is_sub_agent else "user", objective)
        self.goal = objective

    def _link_sub_agent(self, call_id: str, thread: str) -> None:
        block = self.nodes.find_call(call_id)
        if thread and block and block.tool and block.tool.name == "spawn_agent":
            block.tool.child = chat_id(SOURCE, thread)

    def _confirm_typed(self, text: str) -> None:
        """Make the last node a request if it looked injected, but an event says it was typed."""
        node = self.nodes.open.get(self.tip or "")
        if node and node.blocks and not self.is_sub_agent:
            first = node.blocks[0]
            is_same_text = first.kind == "context" and first.body == text.strip()
            if is_same_text and wrappers.split_request(first.body)[0]:
                first.kind = "user"
                self.request_parents.append(node.parent)

    def _end_call(self, call_id: str, end: Record) -> None:
        if (block := self.nodes.find_call(call_id)) and block.tool:
            tools.add_ending(block.tool, end)

    def _add_usage(self, usage: Usage | None) -> None:
        if usage is None or self.is_inheriting:
            return
        node = self.nodes.open.get(self.reply_node)
        if node is None or node.usage:  # Some releases count a response before they write it.
            node = self._new_reply(self._next_id("usage"))
        node.usage = usage

    def _new_reply(self, node_id: str) -> Node:
        node = self._new_node(node_id, [])
        node.model = self.model
        self.reply_node = node_id
        self.reply_is_open = True
        return node

    def _add_item(self, item: Record, reading: Reading, has_events: bool) -> None:
        if self.is_inheriting:
            return
        kind, node_id = as_text(item.type), self._next_id("item")
        if kind in tools.CALLS:
            call_id = as_text(item.call_id or item.id)
            self._add_to_reply(node_id, tools.call_block_of(item, reading), call_id)
            self.goal = tools.goal_set_by(item) or self.goal
        elif kind in tools.OUTPUTS:
            self._add_output(node_id, item, reading)
        elif kind == "reasoning":
            summary, _ = messages.texts_and_images(item.summary, reading)
            content, _ = messages.texts_and_images(item.content, reading)
            if text := messages.join_texts(summary + content):
                self._add_to_reply(node_id, Block("thinking", text))
        elif kind not in _HIDDEN_ITEMS and kind not in _HIDDEN_LINES:
            if kind not in ("message", "agent_message", "context_compaction"):
                reading.unknown[f"item {kind or 'without a type'}"] += 1
            self._add_message(node_id, item, reading, has_events)

    def _add_message(self, node_id: str, item: Record, reading: Reading, has_events: bool) -> None:
        texts, images = messages.texts_and_images(item.content, reading)
        role = item.role if item.type == "message" else None
        if role == "user":
            self._add_user_message(node_id, texts, images, has_events)
        elif (text := messages.join_texts(texts)) or images:
            if role == "assistant":
                self._add_to_reply(node_id, messages.reply_block(text, images))
            else:
                self._new_node(node_id, [Block("context", text, images=images)])

    def _add_user_message(
        self, node_id: str, texts: list[str], images: tuple[Image, ...], has_events: bool
    ) -> None:
        blocks = messages.shell_blocks(texts)
        if not blocks:
            sent, injected = messages.split_injected(texts, images, has_events)
            blocks = messages.user_blocks(sent, injected, images)
            request = messages.join_texts(sent)
            if request or images:
                self.request_parents.append(self.tip)
                self.reply_node = ""
                self.request_digest = short_id(request)
        for block in blocks:
            if self.is_sub_agent:  # Its requests come from its parent, not from a person.
                block.kind = "context"
            if not self.folder and (match := _WORKING_DIRECTORY.match(block.body)):
                self.folder = match[1].strip()
        if blocks:
            self._new_node(node_id, blocks)

    def _add_to_reply(self, node_id: str, block: Block, call_id: str = "") -> None:
        node = self.nodes.open[self.reply_node] if self.reply_is_open else self._new_reply(node_id)
        self.nodes.add_block(node, block, call_id, self.time)
        self.updated = max(self.updated, self.time)
        self.total_is_inherited = False

    def _add_output(self, node_id: str, item: Record, reading: Reading) -> None:
        output = tools.output_of(item, reading)
        call_id = as_text(item.call_id or item.id)
        block = self.nodes.add_result(call_id, output.text, self.time)
        if block is None:
            block = orphan_result_block("", output.text)
            self._new_node(node_id, [block])
        block.images += output.images
        if tool := block.tool:
            tool.failed = tool.failed or output.failed
            self._link_sub_agent(call_id, output.agent)
            if output.task and tool.name == "spawn_agent" and not tool.child:
                parents = (self.id, *self.ancestors)
                child = sub_agents.find_thread(output.task, parents, self.time, reading)
                self._link_sub_agent(call_id, child)
        self.updated = max(self.updated, self.time)
        self.reply_is_open = False
        self._add_aside("answer", "user", user_text_in_result(block))
