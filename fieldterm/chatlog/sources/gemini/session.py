"""Reading one file as one chat."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import ChatInfo, Node, Usage
from fieldterm.chatlog.sources.gemini import nearby_files
from fieldterm.chatlog.sources.gemini.blocks import BlockBuilder
from fieldterm.chatlog.sources.gemini.message import SOURCE, Json, Message
from fieldterm.chatlog.sources.gemini.replay import Replay
from fieldterm.chatlog.sources.reader import Part, Reading, SourceError
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.sources.shared.coerce import (
    as_count,
    as_text,
    parse_time,
)
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_keys import outer_keys
from fieldterm.chatlog.sources.shared.json_lines import JsonLines
from fieldterm.chatlog.sources.shared.user_answers import make_answer_node
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_DECODER = msgspec.json.Decoder(dict[str, Any])
_INDENTED_OPENING = re.compile(rb"\s*\{[ \t]*[\r\n]")


def read_session(reading: Reading) -> Iterator[Part]:
    is_log = not _is_document(reading.path)
    replay = Replay(reading)
    for record in _changes(reading) if is_log else [_document(reading)]:
        replay.apply(record)
    session = as_text(replay.header.get("sessionId")) or clean_text(
        reading.path.stem, REPLACEMENT_CHARACTER
    )
    if not is_log and nearby_files.has_later_copy(reading, session):
        return
    info = _info(reading, replay, session)
    is_agent = bool(info.parent) or replay.header.get("kind") == "subagent"
    nodes, info.head = _tree(reading, replay, info, from_user=not is_agent)
    blocks = [block for node in nodes for block in node.blocks]
    if is_agent:  # A sub-agent's `summary` is its answer, so its task is the better title.
        tasks = (
            message.typed_and_injected()[0]
            for message in replay.messages.values()
            if message.type == "user"
        )
        info.title = next(filter(None, tasks), "")
    # The CLI starts a file every time that it is opened, even if nothing is then said.
    has_conversation = any(block.kind not in ("context", "status") for block in blocks)
    if has_conversation or (is_agent and blocks):
        yield Part(info, nodes)


def _is_document(path: Path) -> bool:
    """Whether the file is one JSON document, and not a log of changes."""
    head = read_head(path)
    if _INDENTED_OPENING.match(head):
        return True
    # A document on one line is also a log of one change, and more changes may follow it.
    is_one_line = b"\n" not in head.strip()
    return is_one_line and path.suffix.lower() != ".jsonl" and "messages" in outer_keys(head)


def _changes(reading: Reading) -> Iterator[Json]:
    for batch in JsonLines(reading, _DECODER).batches():
        yield from batch
    reading.offset = 0  # A later line can change any earlier message, so a pass never resumes.


def _document(reading: Reading) -> Json:
    problems: list[str] = []
    file = InputFile.from_path(reading.path)
    document = file.read_json(problems.append)
    reading.skipped += [problem.removeprefix(f"{file.name}: ") for problem in problems]
    if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
        raise SourceError(reading.skipped.pop() if problems else "it has no list of messages")
    return {"$set": document}


def _info(reading: Reading, replay: Replay, session: str) -> ChatInfo:
    header, path = replay.header, reading.path
    first = next(iter(replay.messages.values()), None)
    folder = nearby_files.working_directory(reading, header, first.text if first else "")
    project_folder = nearby_files.project_folder(path)
    folder_name = clean_text(project_folder.name, REPLACEMENT_CHARACTER) if project_folder else ""
    if folder_name == header.get("projectHash"):
        folder_name = folder_name[:8]
    project = project_of(folder, folder_name or SOURCE)
    latest = max((message.time for message in replay.messages.values()), default=0.0)
    info = ChatInfo(
        id=chat_id(SOURCE, session),
        source=SOURCE,
        source_id=session,
        name=f"{project}/{session[:8]}",
        title=as_text(header.get("summary")),
        project=project,
        folder=folder,
        created=parse_time(header.get("startTime")),
        updated=max(parse_time(header.get("lastUpdated")), latest),
    )
    in_parents_folder = project_folder is not None and path.parent.name != "chats"
    if in_parents_folder and header.get("kind") != "main" and not path.name.startswith("session-"):
        parent = clean_text(path.parent.name, REPLACEMENT_CHARACTER)
        info.id = nearby_files.agent_chat_id(parent, session)
        info.parent = chat_id(SOURCE, parent)
        info.name = f"{project}/agent-{session[:8]}"
    return info


def _tree(
    reading: Reading, replay: Replay, info: ChatInfo, from_user: bool
) -> tuple[list[Node], str | None]:
    """Return the nodes and the head. A message with no blocks and no tokens makes no node."""
    messages, parents = replay.messages, replay.parents
    calls = (call for message in messages.values() for call in message.calls)
    agents = nearby_files.SubAgents(reading, info.source_id, calls)

    def child_of(message: Message, call: Json) -> str:
        return agents.started_by(call, after=messages.get(parents[message.id] or ""))

    builder = BlockBuilder(reading, from_user, child_of)
    nodes = {}
    for message in messages.values():
        blocks, usage = builder.blocks(message), _usage(message, info.id)
        if blocks or usage:
            node = Node(short_id(message.id), None, blocks, message.time, message.model, usage)
            nodes[message.id] = node

    # Answers are found last, because a call's result can be in a later message.
    answers = {key: answer for key, node in nodes.items() if (answer := make_answer_node(node))}
    last_nodes = nodes | answers

    def nearest_node(message_id: str | None) -> str | None:
        while message_id is not None and message_id not in nodes:
            message_id = parents[message_id]
        return None if message_id is None else last_nodes[message_id].id

    for message_id, node in nodes.items():
        node.parent = nearest_node(parents[message_id])
    head = nearest_node(replay.branch[-1] if replay.branch else None)
    return [*nodes.values(), *answers.values()], head


def _usage(message: Message, chat: str) -> Usage | None:
    sent, cached, output, thoughts, tool = (
        as_count(message.tokens.get(key))
        for key in ("input", "cached", "output", "thoughts", "tool")
    )
    if not (sent or output or thoughts):
        return None
    cached = min(cached, sent)
    # Only the total shows whether `input` already includes the prompts of built-in tools.
    if as_count(message.tokens.get("total")) == sent + output + thoughts + tool:
        sent += tool
    return Usage(short_id(f"{chat}:{message.id}"), sent - cached, output + thoughts, cached)
