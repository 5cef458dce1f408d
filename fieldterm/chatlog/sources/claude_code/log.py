"""One log file: its titles, and its threads (the session, and any sub-agents written inline)."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.sources.claude_code.queue import MessageQueue
from fieldterm.chatlog.sources.claude_code.records import SOURCE, Message, Record, contents
from fieldterm.chatlog.sources.claude_code.thread import Thread, agent_chat_id
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import UUID, project_of
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text

_BOOKKEEPING = {
    "last-prompt", "file-history-snapshot",
    "permission-mode", "mode", "agent-name", "pr-link",
}  # fmt: skip


class SessionLog(Struct):
    lines_read: int = 0
    threads: dict[str, Thread] = {}
    """By agent id; the session itself is under the empty id."""
    custom_title: str = ""
    ai_title: str = ""
    queue: MessageQueue = msgspec.field(default_factory=MessageQueue)
    awaited_files: list[str] = []
    """Saved tool output that was not there when its preview was read."""

    def refuse_late_parents(self, records: list[Record]) -> None:
        """An earlier pass had to guess the place of a record whose parent has now come."""
        missing = {uuid for thread in self.threads.values() for uuid in thread.missing_parents}
        if missing and any(record.uuid in missing for record in records):
            raise CannotResumeError

    def add(self, records: list[Record], reading: Reading) -> None:
        stem = reading.path.stem
        for record in _parents_first(records, self._knows):
            if uuid := record.uuid:
                thread = None if record.is_sidechain else self.threads.get("")
                thread = thread or self._thread_of(record, uuid, stem)
                thread.add(record, uuid, reading, None if thread.agent else self.queue)
            elif record.type == "queue-operation":
                self.queue.apply(record)
            elif record.type == "custom-title":
                self.custom_title = record.custom_title or ""
            elif record.type == "ai-title":
                self.ai_title = record.ai_title or ""
            elif record.type == "summary":
                if record.leaf_uuid and isinstance(record.summary, str):
                    reading.title_hints[short_id(record.leaf_uuid)] = record.summary
            elif record.type not in _BOOKKEEPING:
                reading.unknown[f"record {record.type or 'without a type'}"] += 1

    def parts(self, reading: Reading, more: bool) -> Iterator[Part]:
        for thread in self.threads.values():
            if thread.count:
                info = self._info(thread, reading)
                if not (more or thread.agent):
                    reading.marks[info.id] = list(thread.owners)
                nodes = thread.take_nodes(everything=not more)
                if not (more or thread.agent):
                    self._add_held_messages(info, nodes)
                yield Part(info, nodes, more)

    def _add_held_messages(self, info: ChatInfo, nodes: list[Node]) -> None:
        """The log ends before it shows whether these will get records of their own."""
        for message in self.queue.delivered:
            if not message.starts_turn:
                message.stored = True
                blocks = [Block("user", message.text)]
                node = Node(message.node_id, info.head, blocks, message.time, provisional=True)
                nodes.append(node)
                info.head = node.id

    def _thread_of(self, record: Record, uuid: str, stem: str) -> Thread:
        own_file = stem.startswith("agent-")
        agent = ""
        if record.is_sidechain or own_file:
            agent = record.agent_id or (stem.removeprefix("agent-") if own_file else "")
            agent = agent or self._inline_agent(record, uuid, stem)
        if agent not in self.threads:
            self.threads[agent] = Thread(agent, record.session_id or stem)
        return self.threads[agent]

    def _inline_agent(self, record: Record, uuid: str, stem: str) -> str:
        agents = [thread for thread in reversed(self.threads.values()) if thread.agent]
        for thread in agents:
            if thread.knows(record.parent_uuid or uuid):
                return thread.agent
        if record.parent_uuid and agents and not self._session_knows(record.parent_uuid):
            return agents[0].agent
        if "" in self.threads and isinstance(record.message, Message):
            prompt = "".join(item.text or "" for item in contents(record.message.content))
            child = agent_chat_id(record.session_id or stem, uuid)
            self.threads[""].link_sub_agent(prompt, child)
        return uuid

    def _knows(self, uuid: str) -> bool:
        return any(thread.knows(uuid) for thread in self.threads.values())

    def _session_knows(self, uuid: str) -> bool:
        return "" in self.threads and self.threads[""].knows(uuid)

    def _info(self, thread: Thread, reading: Reading) -> ChatInfo:
        path = reading.path
        project = project_of(thread.folder, path.parent.name.strip("-") or SOURCE)
        session = path.stem  # The records of a handed-over session carry the one before.
        info = ChatInfo(
            id=chat_id(SOURCE, session),
            source=SOURCE,
            source_id=session,
            name=f"{project}/{session[:8]}",
            title=self.custom_title or self.ai_title,
            project=project,
            folder=thread.folder,
            head=thread.tip,
            updated=thread.updated,
            forked=thread.forked,
        )
        if thread.agent:
            holder = next((up.parent.name for up in path.parents if up.name == "subagents"), None)
            parent = session if "" in self.threads else holder or thread.session
            info.id, info.parent = (
                agent_chat_id(thread.session, thread.agent),
                chat_id(SOURCE, parent),
            )
            info.source_id, info.aliases = thread.agent, (f"agent-{thread.agent}",)
            info.name = f"{project}/agent-{thread.agent[:8]}"
            info.title = "" if "" in self.threads else _agent_description(reading)
        elif not UUID.fullmatch(session):
            info.id_is_local, info.aliases = True, (thread.session,)
            info.name = f"{project}/{session}"
        return info


def _agent_description(reading: Reading) -> str:
    sidecar = reading.path.with_suffix(".meta.json")
    if sidecar not in reading.companions:
        reading.companions.append(sidecar)
    try:
        return str(msgspec.json.decode(read_text(sidecar)).get("description") or "")
    except (OSError, FieldtermError, ValueError, msgspec.DecodeError, AttributeError):
        return ""


def _parents_first(records: list[Record], known: Callable[[str], bool]) -> Iterator[Record]:
    """File order, but a record that was written before its parent follows it."""
    to_come = {record.uuid for record in records} - {None}
    held: dict[str | None, list[Record]] = {}
    for record in records:
        parent = record.parent_uuid
        if parent in to_come and record.uuid in to_come and not known(parent or ""):
            held.setdefault(record.parent_uuid, []).append(record)
            continue
        ready = [record]
        while ready:
            yield (record := ready.pop())
            to_come.discard(record.uuid)
            if held:
                ready += reversed(held.pop(record.uuid, ()))
    for cycle in held.values():
        yield from cycle
