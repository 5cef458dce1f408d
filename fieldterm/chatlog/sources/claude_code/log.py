"""One log file: its titles, and its threads (the session, and any sub-agents written inline)."""

from collections.abc import Callable, Iterator
from pathlib import Path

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

_IGNORED_TYPES = {
    "last-prompt", "file-history-snapshot",
    "permission-mode", "mode", "agent-name", "pr-link",
}  # fmt: skip
_MAIN = ""
"""The agent id of the session's own thread."""


class SessionLog(Struct):
    """All that has been read of one file. It is saved, so that the next pass can continue."""

    lines_read: int = 0
    threads: dict[str, Thread] = {}
    """The threads by agent id."""
    custom_title: str = ""
    ai_title: str = ""
    queue: MessageQueue = msgspec.field(default_factory=MessageQueue)
    missing_output_files: list[str] = []
    """The files of saved tool output that did not exist when their previews were read."""

    def refuse_late_parents(self, records: list[Record]) -> None:
        """Raise CannotResumeError if a parent arrives that an earlier pass did not have."""
        missing = {uuid for thread in self.threads.values() for uuid in thread.missing_parents}
        if missing and any(record.uuid in missing for record in records):
            raise CannotResumeError

    def add(self, records: list[Record], reading: Reading) -> None:
        stem = reading.path.stem
        for record in _parents_first(records, self._knows):
            if uuid := record.uuid:
                thread = None if record.is_sidechain else self.threads.get(_MAIN)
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
            elif record.type not in _IGNORED_TYPES:
                reading.unknown[f"record {record.type or 'without a type'}"] += 1

    def parts(self, reading: Reading, more: bool) -> Iterator[Part]:
        """Yield each thread's finished nodes, or all of its nodes if no `more` will be read."""
        for thread in self.threads.values():
            if not thread.node_count:
                continue
            info = self._info(thread, reading)
            nodes = thread.take_nodes(include_open=not more)
            if thread.agent == _MAIN and not more:
                reading.marks[info.id] = list(thread.node_of_record)
                self._add_held_messages(info, nodes)
            yield Part(info, nodes, more)

    def _add_held_messages(self, info: ChatInfo, nodes: list[Node]) -> None:
        """Add the queue's held messages as provisional nodes, since records may yet follow."""
        for message in self.queue.delivered:
            if not message.starts_turn:
                message.is_stored = True
                blocks = [Block("user", message.text)]
                node = Node(message.node_id, info.head, blocks, message.time, provisional=True)
                nodes.append(node)
                info.head = node.id

    def _thread_of(self, record: Record, uuid: str, stem: str) -> Thread:
        is_agent_file = stem.startswith("agent-")
        agent = _MAIN
        if record.is_sidechain or is_agent_file:
            id_in_name = stem.removeprefix("agent-") if is_agent_file else ""
            agent = record.agent_id or id_in_name or self._inline_agent_id(record, uuid, stem)
        if agent not in self.threads:
            self.threads[agent] = Thread(agent, record.session_id or stem)
        return self.threads[agent]

    def _inline_agent_id(self, record: Record, uuid: str, stem: str) -> str:
        """Choose the sub-agent of a record that names none. A new one takes the record's id."""
        agents = [thread for thread in reversed(self.threads.values()) if thread.agent]
        for thread in agents:
            if thread.knows(record.parent_uuid or uuid):
                return thread.agent
        if record.parent_uuid and agents and not self._session_knows(record.parent_uuid):
            return agents[0].agent
        if _MAIN in self.threads and isinstance(record.message, Message):
            prompt = "".join(item.text or "" for item in contents(record.message.content))
            child = agent_chat_id(record.session_id or stem, uuid)
            self.threads[_MAIN].link_sub_agent(prompt, child)
        return uuid

    def _knows(self, uuid: str) -> bool:
        return any(thread.knows(uuid) for thread in self.threads.values())

    def _session_knows(self, uuid: str) -> bool:
        return _MAIN in self.threads and self.threads[_MAIN].knows(uuid)

    def _info(self, thread: Thread, reading: Reading) -> ChatInfo:
        path = reading.path
        project = project_of(thread.folder, path.parent.name.strip("-") or SOURCE)
        session = path.stem  # After a handover, the records still name the earlier session.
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
            git_branches=tuple(thread.git_branches),
        )
        if thread.agent:
            info.id = agent_chat_id(thread.session, thread.agent)
            info.source_id = thread.agent
            info.aliases = (f"agent-{thread.agent}",)
            info.name = f"{project}/agent-{thread.agent[:8]}"
            if _MAIN in self.threads:
                info.parent = chat_id(SOURCE, session)
                info.title = ""
            else:
                info.parent = chat_id(SOURCE, _enclosing_session(path) or thread.session)
                info.title = _agent_description(reading)
        elif not UUID.fullmatch(session):
            info.id_is_local = True
            info.aliases = (thread.session,)
            info.name = f"{project}/{session}"
        return info


def _enclosing_session(path: Path) -> str:
    """Return the session that a sub-agent's file is stored under, in `<session>/subagents/`."""
    return next((folder.parent.name for folder in path.parents if folder.name == "subagents"), "")


def _agent_description(reading: Reading) -> str:
    meta_file = reading.path.with_suffix(".meta.json")
    if meta_file not in reading.companions:
        reading.companions.append(meta_file)
    try:
        return str(msgspec.json.decode(read_text(meta_file)).get("description") or "")
    except (OSError, FieldtermError, ValueError, msgspec.DecodeError, AttributeError):
        return ""


def _parents_first(records: list[Record], is_known: Callable[[str], bool]) -> Iterator[Record]:
    """Yield records in file order, except that one written before its parent follows it."""
    not_yielded = {record.uuid for record in records} - {None}
    held_by_parent: dict[str | None, list[Record]] = {}
    for record in records:
        parent = record.parent_uuid
        if parent in not_yielded and record.uuid in not_yielded and not is_known(parent or ""):
            held_by_parent.setdefault(parent, []).append(record)
            continue
        ready = [record]
        while ready:
            next_record = ready.pop()
            yield next_record
            not_yielded.discard(next_record.uuid)
            if held_by_parent:
                ready += reversed(held_by_parent.pop(next_record.uuid, ()))
    for cycle in held_by_parent.values():
        yield from cycle
