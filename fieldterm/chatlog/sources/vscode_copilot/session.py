"""Building a session's tree from its turns."""

import re
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.vscode import path_of_uri, workspace_folder
from fieldterm.chatlog.sources.vscode_copilot.history import History
from fieldterm.chatlog.sources.vscode_copilot.turn import metadata_of, turn_nodes

_FOLDER_IN_PROMPT = re.compile(r"workspace with the following folders:\s*- (.+)")

Turns = dict[str, tuple[dict[str, Any], str | None]]
"""Each turn by its id, with the id of the turn before it."""


def read_session(history: History, reading: Reading, source: str) -> Iterator[Part]:
    turns: Turns = {}
    for requests in history.abandoned:
        turns.update(_chain(requests))
    current = _chain(history.requests)
    turns.update(current)
    if damaged := sum(not isinstance(request, dict) for request in history.requests):
        reading.skipped.append(f"{damaged} of its requests are not objects")
    if not turns:
        return

    last_turn = next(reversed(current), None)
    nodes_by_turn = {
        turn_id: turn_nodes(turn_id, request, reading, is_last=turn_id == last_turn)
        for turn_id, (request, _) in turns.items()
    }
    for turn_id, (_, previous) in turns.items():
        nodes_by_turn[turn_id][0].parent = nodes_by_turn[previous][-1].id if previous else None
    nodes = [node for turn in nodes_by_turn.values() for node in turn]

    session = history.session
    session_id = as_text(session.get("sessionId")) or _session_without_id(turns, reading)
    folder = _folder(turns, reading)
    project = project_of(folder, source)
    info = ChatInfo(
        id=chat_id(source, session_id),
        source=source,
        source_id=session_id,
        name=f"{project}/{short_name(session_id)}",
        title=as_text(session.get("customTitle") or session.get("computedTitle")),
        project=project,
        folder=folder,
        head=nodes_by_turn[last_turn][-1].id if last_turn else nodes[-1].id,
        created=parse_time(session.get("creationDate")),
        updated=max(parse_time(session.get("lastMessageDate")), *(node.time for node in nodes)),
    )
    yield Part(info, nodes)


def _chain(requests: list[Any]) -> Turns:
    turns: Turns = {}
    previous = None
    for position, request in enumerate(requests):
        if not isinstance(request, dict):
            continue
        # The oldest sessions have no ids.
        turn_id = as_text(request.get("requestId")) or f"{position}:{request.get('message')}"
        if turn_id not in turns:
            turns[turn_id] = (request, previous)
            previous = turn_id
    return turns


def _session_without_id(turns: Turns, reading: Reading) -> str:
    """An export is known by its first request, because every export has the same file name."""
    first_request, _ = next(iter(turns.values()))
    request_id = as_text(first_request.get("requestId")).removeprefix("request_")
    if reading.path.suffix == ".jsonl" or not request_id:
        return reading.path.stem
    return request_id


def _folder(turns: Turns, reading: Reading) -> str:
    """Return the workspace's folder, or else the one that the model was told of."""
    sessions = reading.path.parent
    if sessions.name == "chatSessions" and (folder := workspace_folder(sessions.parent, reading)):
        return folder
    for request, _ in turns.values():
        metadata = metadata_of(request)
        if "://" in (key := as_text(metadata.get("cacheKey"))):
            return path_of_uri(key.partition(",")[0])
        for part in map(as_dict, as_list(metadata.get("renderedGlobalContext"))):
            if found := _FOLDER_IN_PROMPT.search(as_text(part.get("text"))):
                return found[1].strip()
    return ""
