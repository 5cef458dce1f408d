"""Building one conversation's tree from its records, one record at a time.

A log has many more forks than the conversation, because parallel calls, progress and hooks all
share parents. So the lines of a reply merge into one node, a result joins its call, and a hidden
record stands for the node above it. An *aside* (a note from the program, or something that the
person types during a turn) is inserted into the branch instead of forking from it. A resume or a
cleared context continues from the last node. What still forks is a rewind or a regenerated reply.
"""

from itertools import islice

from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.claude_code.blocks import (
    reply_block,
    result_of,
    system_blocks,
    user_blocks,
)
from fieldterm.chatlog.sources.claude_code.feedback import feedback_in
from fieldterm.chatlog.sources.claude_code.queue import MessageQueue
from fieldterm.chatlog.sources.claude_code.records import (
    SOURCE,
    SYNTHETIC_MODEL,
    Content,
    Message,
    Record,
    Tokens,
    contents,
)
from fieldterm.chatlog.sources.claude_code.user_text import is_plan_handover
from fieldterm.chatlog.sources.claude_code.work import add_details
from fieldterm.chatlog.sources.reader import CannotResumeError, Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_text
from fieldterm.chatlog.tool_text import add_result, call_block

# A result that comes more than this many nodes after its call is shown on its own.
_MAX_OPEN_NODES = 100
MAX_SAVED_RECORDS = 5000
"""Saving more between passes would make each new line of a long log slow to read."""
_MAX_SECONDS_OUT_OF_ORDER = 600
_HIDDEN_TYPES = {"progress", "attachment"}


def agent_chat_id(session: str, agent: str) -> str:
    return chat_id(SOURCE, f"{session}/agent-{agent}")


class _PendingCall(Struct, array_like=True, gc=False):
    """A tool call that has no result yet."""

    node_id: str
    block_index: int
    time: float
    node_count: int
    """How many nodes the thread had when the call was made."""


class Thread(Struct):
    """The conversation of a session or of one sub-agent.

    All of it is saved between passes, so that a log read in steps gives the same tree as one read
    whole.
    """

    agent: str
    session: str
    folder: str = ""
    git_branches: list[str] = []
    forked: bool = False
    node_of_record: dict[str, str | None] = {}
    """The node that stands for each record, by the record's short id."""
    asides: dict[str, str] = {}
    """For each node that has asides inserted after it, one of those asides."""
    missing_parents: set[str] = set()
    turn_nodes: set[str] = set()
    """The nodes since the last request."""
    tip: str | None = None
    last_uuid: str = ""
    last_record_node: str | None = None
    node_count: int = 0
    open_nodes: dict[str, Node] = {}
    """The nodes that have not been taken yet, because they or earlier ones may still change."""
    reply_node: str = ""
    """The node of the latest reply. Further lines with the same message id are added to it."""
    reply_message_id: str = ""
    pending_calls: dict[str, _PendingCall] = {}
    updated: float = 0.0
    nodes_since_fork: set[str] | None = None
    """The nodes since the last fork, which all lead to the tip. None if there was no fork."""
    feedback: set[tuple[str, str]] = set()
    """What the person has typed in this turn's tool results, each with the node of its call."""
    trimmed_at: float | None = None
    """The value of `updated` when `trim` last removed older records, if it ever has."""

    def trim(self) -> None:
        """Remove all but the latest records, and what only the removed ones could lead to."""
        if len(self.node_of_record) <= MAX_SAVED_RECORDS:
            return
        self.trimmed_at = self.updated
        first_kept = len(self.node_of_record) - MAX_SAVED_RECORDS
        self.node_of_record = dict(islice(self.node_of_record.items(), first_kept, None))
        reachable = {"", self.tip or "", *filter(None, self.node_of_record.values())}
        waiting = list(reachable & self.asides.keys())
        while waiting:
            aside = self.asides.get(waiting.pop(), "")
            if aside not in reachable:
                reachable.add(aside)
                waiting.append(aside)
        self.asides = {node: aside for node, aside in self.asides.items() if node in reachable}
        self.turn_nodes &= reachable
        if self.nodes_since_fork is not None:
            self.nodes_since_fork &= reachable

    def _refuse_if_trimmed_records_matter(self, record: Record, trimmed_at: float) -> None:
        """Raise CannotResumeError for a record that may follow a trimmed one, or repeat one."""
        parent = record.parent_uuid or record.logical_parent_uuid
        if parent and not self.knows(parent) and parent not in self.missing_parents:
            raise CannotResumeError
        if 0 < record.time < trimmed_at - _MAX_SECONDS_OUT_OF_ORDER:
            raise CannotResumeError

    def knows(self, uuid: str) -> bool:
        return uuid == self.last_uuid or short_id(uuid) in self.node_of_record

    def add(self, record: Record, uuid: str, reading: Reading, queue: MessageQueue | None) -> None:
        key = short_id(uuid)
        if key in self.node_of_record:
            return
        if self.trimmed_at is not None:
            self._refuse_if_trimmed_records_matter(record, self.trimmed_at)
        if not self.folder:
            self.folder = record.cwd or ""
        branch = record.git_branch
        if branch and branch not in self.git_branches and as_text(branch) not in ("", "HEAD"):
            self.git_branches.append(branch)
        if record.forked_from:
            self.forked = True
        parent = self.last_record_node  # Most records simply follow the one before.
        if not parent or record.parent_uuid != self.last_uuid or parent in self.asides:
            parent = self._parent_of(record)
        if record.type == "assistant":
            node_id: str | None = self._add_reply(record, key, parent, reading, queue)
        elif record.type == "progress":
            # A hook runs first when the context is cleared. That root is not a rewind.
            node_id = self.tip if _is_root(record) else parent
        else:
            node_id = self._add_other(record, key, parent, reading, queue)
        self.node_of_record[key] = self.last_record_node = node_id
        self.last_uuid = uuid
        if record.type != "progress" and node_id is not None:
            self.tip = self._after_asides(node_id) if node_id in self.asides else node_id

    def take_nodes(self, *, include_open: bool) -> list[Node]:
        """Remove and return the finished nodes. Open ones can be included, but stay open."""
        self.pending_calls = {
            call_id: call for call_id, call in self.pending_calls.items() if self._is_recent(call)
        }
        may_change = {self.reply_node, *(call.node_id for call in self.pending_calls.values())}
        taken = []
        for node in list(self.open_nodes.values()):
            if node.id not in may_change:
                del self.open_nodes[node.id]
            elif not include_open:
                break
            taken.append(node)
        return taken

    def link_sub_agent(self, prompt: str, child: str) -> None:
        """Link a sub-agent to the pending call that holds its prompt. Old logs give no id."""
        for call in self.pending_calls.values():
            block = self.open_nodes[call.node_id].blocks[call.block_index]
            tool = block.tool
            if tool and tool.family == "agents" and not tool.child and prompt in block.body:
                tool.child = child
                return

    def _parent_of(self, record: Record) -> str | None:
        uuid = record.parent_uuid or record.logical_parent_uuid
        if uuid is None:
            return None
        if uuid == self.last_uuid:
            return self._after_asides(self.last_record_node)
        key = short_id(uuid)
        if key in self.node_of_record:
            return self._after_asides(self.node_of_record[key])
        self.missing_parents.add(uuid)
        return self.tip

    def _after_asides(self, node_id: str | None) -> str | None:
        """Return the last of the asides that follow a node, or the node itself if it has none."""
        passed = []
        while (current := node_id or "") in self.asides:
            passed.append(current)
            node_id = self.asides[current]
        # Shorten the chain, or many notes under one record would take quadratic time.
        for current in passed:
            self.asides[current] = node_id or ""
        return node_id

    def _is_recent(self, call: _PendingCall) -> bool:
        return self.node_count - call.node_count <= _MAX_OPEN_NODES

    def _new_node(self, key: str, parent: str | None, blocks: list[Block], time: float) -> Node:
        node = self.open_nodes[key] = Node(key, parent, blocks, time)
        self.turn_nodes.add(key)
        if parent != self.tip:
            self.nodes_since_fork = set()
        if self.nodes_since_fork is not None:
            self.nodes_since_fork.add(key)
        self.node_count += 1
        return node

    def _add_aside(self, key: str, blocks: list[Block], time: float) -> Node:
        """Insert a node after the tip, so that later children of the old tip follow it.

        It is not added to `node_count`, which decides which results join their calls, and so
        decides their addresses.
        """
        node = self.open_nodes[key] = Node(key, self.tip, blocks, time)
        self.asides[self.tip or ""] = key
        self.turn_nodes.add(key)
        if self.nodes_since_fork is not None:
            self.nodes_since_fork.add(key)
        self.tip = key
        return node

    def _add_queued(self, queue: MessageQueue | None, parent: str | None) -> str | None:
        """Add the queued messages that have no record. Returns the parent to use after them."""
        if queue is None or not queue.delivered:
            return parent
        continues = parent == self.tip
        for message in queue.take_delivered():
            self._add_aside(message.node_id, [Block("user", message.text)], message.time)
        return self.tip if continues else parent

    def _leads_to_tip(self, node_id: str | None) -> bool:
        return node_id is None or self.nodes_since_fork is None or node_id in self.nodes_since_fork

    def _add_reply(
        self,
        record: Record,
        key: str,
        parent: str | None,
        reading: Reading,
        queue: MessageQueue | None,
    ) -> str:
        message = record.message if isinstance(record.message, Message) else Message()
        time = record.time
        if time > self.updated:
            self.updated = time
        if message.id and message.id == self.reply_message_id:
            node = self.open_nodes[self.reply_node]
        else:
            if record.is_synthetic_reply and self._leads_to_tip(parent):
                parent = self.tip  # After a resume, its parent is not the last record.
            node = self._new_node(key, self._add_queued(queue, parent), [], time)
            if message.model and message.model != SYNTHETIC_MODEL:
                node.model = message.model
            self.tip = self.reply_node = key
            self.reply_message_id = message.id or ""
        if message.usage:
            self._count_tokens(node, message.usage, short_id(message.id) if message.id else key)
        for item in contents(message.content):
            if block := reply_block(item, record, reading):
                if block.tool and item.id:
                    self.pending_calls[item.id] = _PendingCall(
                        node.id, len(node.blocks), time, self.node_count
                    )
                node.blocks.append(block)
        return node.id

    def _count_tokens(self, node: Node, tokens: Tokens, key: str) -> None:
        # Every line of a reply repeats its usage, the early ones with a partial output count.
        if node.usage is None or as_count(tokens.output_tokens) > node.usage.output:
            node.usage = tokens.as_usage(key)
        for number, model, advisor_tokens in tokens.advisor_calls():
            # A node has one model, so another model's tokens need a node of their own.
            advisor_key = short_id(f"{key}:advisor:{number}")
            if advisor_key not in self.node_of_record:
                advisor = self._add_aside(advisor_key, [], node.time)
                advisor.model = model
                advisor.usage = advisor_tokens.as_usage(advisor_key)
                self.node_of_record[advisor_key] = advisor_key

    def _add_other(
        self,
        record: Record,
        key: str,
        parent: str | None,
        reading: Reading,
        queue: MessageQueue | None,
    ) -> str | None:
        """Add a user, system or attachment record, and return the node that stands for it."""
        items = _items_of(record)
        results = [item for item in items if item.type == "tool_result"]
        orphans, feedback = self._add_results(results, record, reading)
        blocks = orphans
        if not results or len(results) < len(items):
            blocks = self._blocks_of(record, items, reading) + orphans
        if blocks and blocks[0].kind == "user":
            # Text that comes as an attachment, or with a result, was typed during the turn.
            if record.type != "attachment":
                self.reply_node = self.reply_message_id = ""
                if not results:
                    return self._add_request(record, key, parent, blocks, queue)
            elif queue:
                queue.on_attachment(blocks[0].body)

        if parent in self.turn_nodes or _is_root(record):
            parent = self.tip
        if blocks:
            node = self._new_node(key, parent, blocks + feedback, record.time)
            self.updated = max(self.updated, node.time)
            if parent == self.tip:
                self.asides[parent or ""] = key
            return key
        if feedback:
            return self._add_aside(key, feedback, record.time).id
        return parent

    def _add_request(
        self,
        record: Record,
        key: str,
        parent: str | None,
        blocks: list[Block],
        queue: MessageQueue | None,
    ) -> str:
        if queue:
            queue.on_request(blocks[0].body)
        if _is_root(record) and is_plan_handover(blocks[0].body):
            parent = self.tip
        parent = self._add_queued(queue, parent)
        self.turn_nodes = set()
        self.feedback = set()
        node = self._new_node(key, parent, blocks, record.time)
        self.updated = max(self.updated, node.time)
        return key

    def _blocks_of(self, record: Record, items: list[Content], reading: Reading) -> list[Block]:
        if record.type == "user":
            if record.is_compact_summary:
                return [Block("summary", "\n\n".join(item.text or "" for item in items).strip())]
            from_user = not (self.agent or record.is_meta or record.prompt_source == "system")
            return user_blocks(items, from_user, reading)
        if record.type == "system":
            return system_blocks(record, reading)
        if (attachment := record.attachment) and attachment.type == "queued_command":
            is_prompt = attachment.command_mode in (None, "prompt")
            from_user = is_prompt and not (self.agent or record.is_meta)
            return user_blocks(contents(attachment.prompt), from_user, reading)
        if record.type not in _HIDDEN_TYPES:
            reading.unknown[f"record {record.type}"] += 1
        return []

    def _add_results(
        self, results: list[Content], record: Record, reading: Reading
    ) -> tuple[list[Block], list[Block]]:
        """Add each result to its call.

        Returns a block for each result that has no call, and one for each thing that the person
        typed in a result.
        """
        orphans, feedback = [], []
        for item in results:
            call = self.pending_calls.pop(item.tool_use_id or "", None)
            if call and self._is_recent(call):
                node_id, called_at = call.node_id, call.time
                block = self.open_nodes[node_id].blocks[call.block_index]
            else:
                node_id, called_at = "", 0.0
                block = call_block("unknown", "other", None)
                orphans.append(block)
            result, block.images = result_of(item, reading)
            add_result(block, result)
            tool = block.tool
            assert tool
            time = record.time
            self.updated = max(self.updated, time)
            tool.failed = bool(item.is_error)
            if len(results) == 1:  # A record has the details of only one result.
                add_details(block, record)
            if called_at:
                tool.started = called_at
                tool.ms = max(0, round((time - called_at) * 1000))
            if tool.family == "agents" and (agent := record.started_agent):
                session = record.original_session or record.session_id or self.session
                tool.child = agent_chat_id(session, agent)
            user_text = feedback_in(result, tool.failed, tool.name, record)
            # One refusal is repeated in the result of every call of that reply.
            if user_text and not (tool.failed and (node_id, user_text) in self.feedback):
                self.feedback.add((node_id, user_text))
                feedback.append(Block("user", user_text))
        return orphans, feedback


def _items_of(record: Record) -> list[Content]:
    if record.type != "user":
        return []
    message = record.message
    return contents(message.content if isinstance(message, Message) else message)


def _is_root(record: Record) -> bool:
    return record.parent_uuid is None and record.logical_parent_uuid is None
