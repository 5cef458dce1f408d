"""Building one conversation's tree from its records, a record at a time.

A log has many more forks than the conversation: parallel calls, progress and hooks all share
parents. So the lines of a reply merge into one node, a result joins its call, hidden records
stand for the node above them, and *asides* (the program's notes, and what a person says in
mid-turn) are put into the line instead of hanging beside it. A resume or a cleared context goes on
from the last node. What still forks is a rewind or a regenerated reply.
"""

from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.claude_code import blocks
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
from fieldterm.chatlog.sources.claude_code.user_text import is_plan_hand_over
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count
from fieldterm.chatlog.tool_text import add_result, call_block

# A result that comes more than this many nodes after its call is shown on its own.
_OPEN_NODES = 100
_HIDDEN_TYPES = {"progress", "attachment"}


def agent_chat_id(session: str, agent: str) -> str:
    return chat_id(SOURCE, f"{session}/agent-{agent}")


class Thread(Struct):
    """All of it is saved between passes, so that a growing log reads as it would whole."""

    agent: str
    session: str
    folder: str = ""
    forked: bool = False
    owners: dict[str, str | None] = {}
    """The node that stands for each record, by the record's short id."""
    asides: dict[str, str] = {}
    """For a node that has asides threaded in after it, one of those."""
    missing_parents: set[str] = set()
    turn: set[str] = set()
    """The nodes since the last request."""
    tip: str | None = None
    last_uuid: str = ""
    last_owner: str | None = None
    count: int = 0
    open_nodes: dict[str, Node] = {}
    """Nodes that later records may still change, or that wait behind one that they may."""
    reply: str = ""
    """The node of the latest reply, which further lines of it join."""
    reply_message: str = ""
    waiting: dict[str, tuple[str, int, float, int]] = {}
    """For each unanswered call: its node, its index there, its time and `count` at that time."""
    updated: float = 0.0
    since_fork: set[str] | None = None
    """The nodes since the last fork, which all lead to the tip. None if there was no fork."""
    feedback: set[tuple[str, str]] = set()
    """What the person has said through results in this turn, each with its call's node."""

    def knows(self, uuid: str) -> bool:
        return uuid == self.last_uuid or short_id(uuid) in self.owners

    def add(self, record: Record, uuid: str, reading: Reading, queue: MessageQueue | None) -> None:
        key = short_id(uuid)
        if key in self.owners:
            return
        if not self.folder:
            self.folder = record.cwd or ""
        if record.forked_from:
            self.forked = True
        # Most records simply follow the one before.
        follows = record.parent_uuid == self.last_uuid and self.last_owner not in self.asides
        parent = self.last_owner if follows and self.last_owner else self._parent_of(record)
        if record.type == "assistant":
            owner: str | None = self._add_reply(record, key, parent, reading, queue)
        elif record.type == "progress":
            # A hook runs first when the context is cleared. That root is no rewind.
            owner = self.tip if _is_root(record) else parent
        else:
            owner = self._add_other(record, key, parent, reading, queue)
        self.owners[key] = self.last_owner = owner
        self.last_uuid = uuid
        if record.type != "progress" and owner is not None:
            self.tip = self._after_asides(owner) if owner in self.asides else owner

    def take_nodes(self, everything: bool) -> list[Node]:
        """The nodes that are done. At the end of the file, also those that may yet change."""
        self.waiting = {
            call: place for call, place in self.waiting.items() if self._is_recent(place[3])
        }
        unsettled = {self.reply, *(place[0] for place in self.waiting.values())}
        taken = []
        for node in list(self.open_nodes.values()):
            if node.id not in unsettled:
                del self.open_nodes[node.id]
            elif not everything:
                break
            taken.append(node)
        return taken

    def link_sub_agent(self, prompt: str, child: str) -> None:
        """Old logs name no agent id: the call is the unanswered one that holds the prompt."""
        for node_id, index, _, _ in self.waiting.values():
            block = self.open_nodes[node_id].blocks[index]
            tool = block.tool
            if tool and tool.family == "agents" and not tool.child and prompt in block.body:
                tool.child = child
                return

    def _parent_of(self, record: Record) -> str | None:
        uuid = record.parent_uuid or record.logical_parent_uuid
        if uuid is None:
            return None
        if uuid == self.last_uuid:
            return self._after_asides(self.last_owner)
        key = short_id(uuid)
        if key in self.owners:
            return self._after_asides(self.owners[key])
        self.missing_parents.add(uuid)
        return self.tip

    def _after_asides(self, node_id: str | None) -> str | None:
        passed = []
        while (at := node_id or "") in self.asides:
            passed.append(at)
            node_id = self.asides[at]
        for at in passed:  # Or each of many notes under one record would walk past all the others.
            self.asides[at] = node_id or ""
        return node_id

    def _is_recent(self, count_then: int) -> bool:
        return self.count - count_then <= _OPEN_NODES

    def _new_node(self, key: str, parent: str | None, made: list[Block], time: float) -> Node:
        node = self.open_nodes[key] = Node(key, parent, made, time)
        self.turn.add(key)
        if parent != self.tip:
            self.since_fork = set()
        if self.since_fork is not None:
            self.since_fork.add(key)
        self.count += 1
        return node

    def _add_aside(self, key: str, made: list[Block], time: float) -> Node:
        """A node at the tip, which whatever hangs from the old tip will follow.

        It is not counted: `count` decides which results join their calls, and so their addresses.
        """
        node = self.open_nodes[key] = Node(key, self.tip, made, time)
        self.asides[self.tip or ""] = key
        self.turn.add(key)
        if self.since_fork is not None:
            self.since_fork.add(key)
        self.tip = key
        return node

    def _add_queued(self, queue: MessageQueue | None, parent: str | None) -> str | None:
        """Add the mid-turn messages that have no record. Returns what `parent` has become."""
        if queue is None or not queue.delivered:
            return parent
        continues = parent == self.tip
        for message in queue.take_delivered():
            self._add_aside(message.node_id, [Block("user", message.text)], message.time)
        return self.tip if continues else parent

    def _leads_to_tip(self, node_id: str | None) -> bool:
        return node_id is None or self.since_fork is None or node_id in self.since_fork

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
        if message.id and message.id == self.reply_message:
            node = self.open_nodes[self.reply]
        else:
            if record.is_stub and self._leads_to_tip(parent):
                parent = self.tip  # On a resume it hangs from an earlier record than the last.
            node = self._new_node(key, self._add_queued(queue, parent), [], time)
            node.model = "" if message.model == SYNTHETIC_MODEL else message.model or ""
            self.reply, self.reply_message, self.tip = key, message.id or "", key
        if message.usage:
            self._count_tokens(node, message.usage, short_id(message.id) if message.id else key)
        for item in contents(message.content):
            if block := blocks.reply_block(item, record, reading):
                if block.tool and item.id:
                    self.waiting[item.id] = node.id, len(node.blocks), time, self.count
                node.blocks.append(block)
        return node.id

    def _count_tokens(self, node: Node, tokens: Tokens, key: str) -> None:
        # Every line of a reply repeats its usage, the early ones with a partial output count.
        if node.usage is None or as_count(tokens.output_tokens) > node.usage.output:
            node.usage = tokens.as_usage(key)
        for number, model, advisor_tokens in tokens.of_advisors():
            # A node has one model, so another model's tokens need a node of their own.
            advisor_key = short_id(f"{key}:advisor:{number}")
            if advisor_key not in self.owners:
                advisor = self._add_aside(advisor_key, [], node.time)
                advisor.model, advisor.usage = model, advisor_tokens.as_usage(advisor_key)
                self.owners[advisor_key] = advisor_key

    def _add_other(
        self,
        record: Record,
        key: str,
        parent: str | None,
        reading: Reading,
        queue: MessageQueue | None,
    ) -> str | None:
        items = _items_of(record)
        results = [item for item in items if item.type == "tool_result"]
        strays, feedback = self._add_results(results, record, reading)
        made = strays
        if not results or len(results) < len(items):
            made = self._blocks_of(record, items, reading) + strays
        typed = made[0].body if made and made[0].kind == "user" else None
        if typed is not None and record.type != "attachment":
            self.reply, self.reply_message = "", ""
        # What is typed in mid-turn, as an attachment or as a note on a result, is no rewind.
        if typed is not None and record.type != "attachment" and not results:
            return self._add_request(record, key, parent, made, queue)
        if typed is not None and queue and record.type == "attachment":
            queue.on_attachment(typed)

        if parent in self.turn or _is_root(record):
            parent = self.tip
        if made:
            node = self._new_node(key, parent, made + feedback, record.time)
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
        made: list[Block],
        queue: MessageQueue | None,
    ) -> str:
        if queue:
            queue.on_request(made[0].body)
        if _is_root(record) and is_plan_hand_over(made[0].body):
            parent = self.tip
        parent = self._add_queued(queue, parent)
        self.turn, self.feedback = set(), set()
        node = self._new_node(key, parent, made, record.time)
        self.updated = max(self.updated, node.time)
        return key

    def _blocks_of(self, record: Record, items: list[Content], reading: Reading) -> list[Block]:
        if record.type == "user":
            if record.is_compact_summary:
                return [Block("summary", "\n\n".join(item.text or "" for item in items).strip())]
            by_person = not (self.agent or record.is_meta or record.prompt_source == "system")
            return blocks.user_blocks(items, by_person, reading)
        if record.type == "system":
            return blocks.system_blocks(record, reading)
        if (attached := record.attachment) and attached.type == "queued_command":
            by_person = not (self.agent or record.is_meta)
            by_person = by_person and attached.command_mode in (None, "prompt")
            return blocks.user_blocks(contents(attached.prompt), by_person, reading)
        if record.type not in _HIDDEN_TYPES:
            reading.unknown[f"record {record.type}"] += 1
        return []

    def _add_results(
        self, results: list[Content], record: Record, reading: Reading
    ) -> tuple[list[Block], list[Block]]:
        """Give each result to its call.

        Returns a block for each result that has no call, and what the person said in any of them.
        """
        strays, feedback = [], []
        for item in results:
            place = self.waiting.pop(item.tool_use_id or "", None)
            if place and self._is_recent(place[3]):
                node_id, index, called, _ = place
                block = self.open_nodes[node_id].blocks[index]
            else:
                node_id, called = "", 0.0
                block = call_block("unknown", "other", None)
                strays.append(block)
            result, block.images = blocks.result_of(item, reading)
            add_result(block, result)
            tool = block.tool
            assert tool
            time = record.time
            self.updated = max(self.updated, time)
            tool.failed = bool(item.is_error)
            tool.ms = max(0, round((time - called) * 1000)) if called else 0
            if tool.family == "agents" and (agent := record.started_agent):
                session = record.first_session or record.session_id or self.session
                tool.child = agent_chat_id(session, agent)
            said = feedback_in(result, tool.failed, tool.name, record)
            # One refusal is repeated in the result of every call of that reply.
            if said and not (tool.failed and (node_id, said) in self.feedback):
                self.feedback.add((node_id, said))
                feedback.append(Block("user", said))
        return strays, feedback


def _items_of(record: Record) -> list[Content]:
    if record.type != "user":
        return []
    message = record.message
    return contents(message.content if isinstance(message, Message) else message)


def _is_root(record: Record) -> bool:
    return record.parent_uuid is None and record.logical_parent_uuid is None
