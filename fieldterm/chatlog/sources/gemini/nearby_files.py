"""Reading the files near a chat, to find its working directory, its sub-agents or a later copy."""

import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.sources.gemini.message import SOURCE, Json, Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.input_files import InputFile

_ABSOLUTE_PATH = re.compile(r"(?:/|[A-Za-z]:[\\/]).*")
_LISTED_FOLDER = re.compile(rf"(?:^ *- |directory: )({_ABSOLUTE_PATH.pattern})", re.MULTILINE)


def project_folder(path: Path) -> Path | None:
    """Return the folder `tmp/<project>`, if the chat is still in it."""
    return next((folder.parent for folder in path.parents[:2] if folder.name == "chats"), None)


def working_directory(reading: Reading, header: Json, first_message: str) -> str:
    """Find the folder that the CLI ran in. The chat itself records only a hash of its path."""
    candidates = [
        *map(as_text, as_list(header.get("directories"))),
        *_LISTED_FOLDER.findall(first_message),
    ]
    project = project_folder(reading.path)
    if not project:
        return _folder_with_hash(candidates, header)
    marker = project / ".project_root"
    reading.companions.append(marker)
    root = _head_of(marker).strip()
    if _ABSOLUTE_PATH.fullmatch(root):
        return root
    if found := _folder_with_hash(candidates, header):
        return found
    # The registry is the last resort: it changes with every new project, and the chat is reread.
    registry = project.parent.parent / "projects.json"
    reading.companions.append(registry)
    if not registry.is_file():
        return ""
    contents = InputFile.from_path(registry).read_json(lambda problem: None)
    names = as_dict(as_dict(contents).get("projects"))
    by_name = (folder for folder, name in names.items() if name == project.name)
    return _folder_with_hash(names, header) or next(by_name, "")


def has_later_copy(reading: Reading, session: str) -> bool:
    """Whether this `.json` chat was resumed, which continues it in a `.jsonl` file."""
    if reading.path.suffix.lower() != ".json":
        return False
    log = reading.path.with_suffix(".jsonl")
    reading.companions.append(log)
    return _header_field(_head_of(log), "sessionId") == session


def agent_chat_id(parent: str, agent: str) -> str:
    """Return a sub-agent's chat id. It includes the parent, as its own may not be unique."""
    return chat_id(SOURCE, f"{parent}/{agent}")


class SubAgents:
    """Finds the chat that a call started."""

    def __init__(self, reading: Reading, session: str, calls: Iterable[Json]) -> None:
        self._reading = reading
        self._session = session
        self._linked_ids = {as_text(call.get("agentId")) for call in calls}
        self._unlinked: list[tuple[float, str]] | None = None

    def started_by(self, call: Json, after: Message | None) -> str:
        """Return the chat id of the sub-agent that the call names, or that began during it."""
        if agent := as_text(call.get("agentId")):
            return agent_chat_id(self._session, agent)
        if self._unlinked is None:
            self._unlinked = sorted(set(self._unlinked_agents()))
        earliest = after.time if after else 0.0
        latest = parse_time(call.get("timestamp"))  # A call's timestamp is when it ended.
        for started, agent in self._unlinked:
            if earliest <= started <= latest:
                self._unlinked.remove((started, agent))
                return agent_chat_id(self._session, agent)
        return ""

    def _unlinked_agents(self) -> Iterable[tuple[float, str]]:
        """Yield the start time and the id of each sub-agent that no call names."""
        if not re.fullmatch(r"[\w-]{1,100}", self._session):
            return
        folder = self._reading.path.with_name(self._session)
        self._reading.companions.append(folder)
        for path in (*folder.glob("*.json"), *folder.glob("*.jsonl")):
            head = _head_of(path)
            agent = _header_field(head, "sessionId")
            if agent and agent not in self._linked_ids:
                yield parse_time(_header_field(head, "startTime")), agent


def _folder_with_hash(candidates: Iterable[str], header: Json) -> str:
    wanted = header.get("projectHash")
    return next((guess for guess in candidates if sha256(guess.encode()).hexdigest() == wanted), "")


def _head_of(path: Path) -> str:
    try:
        return read_head(path).decode("utf-8", "replace") if path.is_file() else ""
    except OSError:
        return ""


def _header_field(head: str, key: str) -> str:
    found = re.search(rf'"{key}"\s*:\s*"([^"]*)"', head)
    return found[1] if found else ""
