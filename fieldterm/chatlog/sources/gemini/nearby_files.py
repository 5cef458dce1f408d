"""What the files around a chat say of it: its working directory, its sub-agents, a later copy."""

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
    """`tmp/<project>`, if the chat is still in it."""
    return next((up.parent for up in path.parents[:2] if up.name == "chats"), None)


def working_directory(reading: Reading, header: Json, opening: str) -> str:
    guesses = [*map(as_text, as_list(header.get("directories"))), *_LISTED_FOLDER.findall(opening)]
    if not (project := project_folder(reading.path)):
        return _with_hash(guesses, header)
    reading.companions.append(marker := project / ".project_root")
    if _ABSOLUTE_PATH.fullmatch(root := _head_of(marker).strip()):
        return root
    if found := _with_hash(guesses, header):
        return found
    # It changes with every new project, so it is the last resort.
    reading.companions.append(registry := project.parent.parent / "projects.json")
    listed = (
        InputFile.from_path(registry).read_json(lambda problem: None)
        if registry.is_file()
        else None
    )
    names = as_dict(as_dict(listed).get("projects"))
    by_name = (folder for folder, name in names.items() if name == project.name)
    return _with_hash(names, header) or next(by_name, "")


def has_later_copy(reading: Reading, session: str) -> bool:
    """Resuming a `.json` chat carries it on in a `.jsonl`."""
    if reading.path.suffix.lower() != ".json":
        return False
    reading.companions.append(log := reading.path.with_suffix(".jsonl"))
    return _header_field(_head_of(log), "sessionId") == session


def agent_chat_id(parent: str, agent: str) -> str:
    """A sub-agent's own id can be too short to be unique."""
    return chat_id(SOURCE, f"{parent}/{agent}")


class SubAgents:
    """Finds the chat that a call started."""

    def __init__(self, reading: Reading, session: str, calls: Iterable[Json]) -> None:
        self._reading, self._session = reading, session
        self._named = {as_text(call.get("agentId")) for call in calls}
        self._unlinked: list[tuple[float, str]] | None = None

    def started_by(self, call: Json, after: Message | None) -> str:
        if agent := as_text(call.get("agentId")):
            return agent_chat_id(self._session, agent)
        if self._unlinked is None:
            self._unlinked = sorted(set(self._by_start_time()))
        # A call's timestamp is when it ended.
        earliest, latest = after.time if after else 0.0, parse_time(call.get("timestamp"))
        for started, agent in self._unlinked:
            if earliest <= started <= latest:
                self._unlinked.remove((started, agent))
                return agent_chat_id(self._session, agent)
        return ""

    def _by_start_time(self) -> Iterable[tuple[float, str]]:
        if not re.fullmatch(r"[\w-]{1,100}", self._session):
            return
        self._reading.companions.append(folder := self._reading.path.with_name(self._session))
        for path in (*folder.glob("*.json"), *folder.glob("*.jsonl")):
            head = _head_of(path)
            agent = _header_field(head, "sessionId")
            if agent and agent not in self._named:
                yield parse_time(_header_field(head, "startTime")), agent


def _with_hash(guesses: Iterable[str], header: Json) -> str:
    wanted = header.get("projectHash")
    return next((guess for guess in guesses if sha256(guess.encode()).hexdigest() == wanted), "")


def _head_of(path: Path) -> str:
    try:
        return read_head(path).decode("utf-8", "replace") if path.is_file() else ""
    except OSError:
        return ""


def _header_field(head: str, key: str) -> str:
    found = re.search(rf'"{key}"\s*:\s*"([^"]*)"', head)
    return found[1] if found else ""
