"""Building one conversation's tree from its records, a record at a time.

A log has many more forks than the conversation: parallel calls, progress and hooks all share
parents. So the lines of a reply merge into one node, a result joins its call, hidden records
stand for the node above them, and *asides* (notes that nobody asked or answered) are threaded
into the line instead of hanging beside it. What still forks is a rewind or a regenerated reply.
"""

from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, Node, Usage
from fieldterm.chatlog.sources.claude_code import blocks
from fieldterm.chatlog.sources.claude_code.records import SOURCE, Content, Message, Record, contents
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.loose import as_count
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

    def knows(self, uuid: str) -> bool:
        return uuid == self.last_uuid or short_id(uuid) in self.owners

    def add(self, record: Record, uuid: str, reading: Reading) -> None:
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
        message = record.message if isinstance(record.message, Message) else None
        if record.type == "assistant":
            owner: str | None = self._add_reply(record, message or Message(), key, parent, reading)
        elif record.type == "progress":
            owner = parent
        else:
            owner = self._add_other(record, message, key, parent, reading)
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
            return self.tip if record.subtype == "compact_boundary" else None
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
        self.count += 1
        return node

    def _add_reply(
        self, record: Record, message: Message, key: str, parent: str | None, reading: Reading
    ) -> str:
        time = record.time
        if time > self.updated:
            self.updated = time
        if message.id and message.id == self.reply_message:
            node = self.open_nodes[self.reply]
        else:
            node = self._new_node(key, parent, [], time)
            node.model = "" if message.model == "<synthetic>" else message.model or ""
            self.reply, self.reply_message = key, message.id or ""
        tokens = message.usage
        # Every line of a reply repeats its usage, the early ones with a partial output count.
        if tokens and (node.usage is None or as_count(tokens.output_tokens) > node.usage.output):
            node.usage = Usage(
                short_id(message.id) if message.id else key,
                as_count(tokens.input_tokens),
                as_count(tokens.output_tokens),
                as_count(tokens.cache_read_input_tokens),
                as_count(tokens.cache_creation_input_tokens),
            )
        for item in contents(message.content):
            if block := blocks.reply_block(item, record, reading):
                if block.tool and item.id:
                    self.waiting[item.id] = node.id, len(node.blocks), time, self.count
                node.blocks.append(block)
        return node.id

    def _add_other(
        self,
        record: Record,
        message: Message | None,
        key: str,
        parent: str | None,
        reading: Reading,
    ) -> str | None:
        made = self._blocks_of(record, message, reading)
        # A prompt typed mid-turn arrives as an attachment, and cannot be a rewind.
        is_request = bool(made) and made[0].kind == "user" and record.type != "attachment"
        if is_request:
            self.turn, self.reply, self.reply_message = set(), "", ""
        elif parent in self.turn:
            parent = self.tip
        if not made:
            return parent
        node = self._new_node(key, parent, made, record.time)
        self.updated = max(self.updated, node.time)
        if not is_request and parent == self.tip:
            self.asides[parent or ""] = key
        return key

    def _blocks_of(self, record: Record, message: Message | None, reading: Reading) -> list[Block]:
        if record.type == "user":
            items = contents(message.content if message else record.message)  # type: ignore[arg-type]
            if record.is_compact_summary:
                return [Block("summary", "\n\n".join(item.text or "" for item in items).strip())]
            strays, only_results = [], True
            for item in items:
                if item.type != "tool_result":
                    only_results = False
                elif stray := self._answer(item, record, reading):
                    strays.append(stray)
            if only_results:
                return strays
            by_person = not (self.agent or record.is_meta or record.prompt_source == "system")
            return blocks.user_blocks(items, by_person, reading) + strays
        if record.type == "system":
            return blocks.system_blocks(record, reading)
        if (attached := record.attachment) and attached.type == "queued_command":
            by_person = not (self.agent or record.is_meta)
            by_person = by_person and attached.command_mode in (None, "prompt")
            return blocks.user_blocks(contents(attached.prompt), by_person, reading)
        if record.type not in _HIDDEN_TYPES:
            reading.unknown[f"record {record.type}"] += 1
        return []

    def _answer(self, item: Content, record: Record, reading: Reading) -> Block | None:
        """Give a result to its call. A result with no call is returned as a block of its own."""
        place = self.waiting.pop(item.tool_use_id or "", None)
        if place and self._is_recent(place[3]):
            block, stray, called = self.open_nodes[place[0]].blocks[place[1]], False, place[2]
        else:
            block, stray, called = call_block("unknown", "other", None), True, 0.0
        result, block.images = blocks.result_of(item, reading)
        add_result(block, result)
        if tool := block.tool:
            time = record.time
            self.updated = max(self.updated, time)
            tool.failed = bool(item.is_error)
            tool.ms = max(0, round((time - called) * 1000)) if called else 0
            if tool.family == "agents" and (agent := record.started_agent):
                session = record.first_session or record.session_id or self.session
                tool.child = agent_chat_id(session, agent)
        return block if stray else None
