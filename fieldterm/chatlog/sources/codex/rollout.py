"""Reading one rollout file, in whichever layout."""

import re
from collections.abc import Iterator

import msgspec

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.codex import titles
from fieldterm.chatlog.sources.codex.history import add_history
from fieldterm.chatlog.sources.codex.paths import ROLLOUT_NAME
from fieldterm.chatlog.sources.codex.records import DECODER, SOURCE, Record
from fieldterm.chatlog.sources.codex.thread import Thread
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.coerce import as_list
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.json_lines import BATCHES_PER_PART, JsonLines
from fieldterm.chatlog.sources.shared.json_stream import stream_objects
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state

_SINGLE_OBJECT_START = re.compile(rb'\s*\{\s*"(?:session|items)"\s*:')


def read_rollout(reading: Reading) -> Iterator[Part]:
    path = reading.path
    if path.suffix == ".zst" and (plain := path.with_suffix("")).is_file():
        reading.companions.append(plain)  # Codex is converting it, so we read the plain copy.
        return
    ids = ROLLOUT_NAME.fullmatch(path.name)
    thread_id = ids["thread"] if ids else path.name.partition(".json")[0]
    thread = load_state(reading, Thread) or Thread(thread_id)
    lines = JsonLines(reading, DECODER, thread.lines_read)
    is_single_object = _SINGLE_OBJECT_START.match(read_head(path))
    batches = _read_single_object(reading) if is_single_object else lines.batches()
    for number, _ in enumerate(_add_batches(thread, batches, reading), 1):
        if number % BATCHES_PER_PART == 0 and not thread.is_empty:
            yield Part(_info(thread), thread.nodes.take(include_open=False), more=True)
    if not thread.is_empty:
        titles.add_title_hint(reading, thread.id, thread.name)
        yield Part(_info(thread), thread.nodes.take(include_open=True))
    if reading.companions:  # A rollout that it names is missing, and may change earlier nodes.
        reading.offset = 0
    thread.lines_read = lines.lines_read
    save_state(reading, thread)


def _add_batches(
    thread: Thread, batches: Iterator[list[Record]], reading: Reading
) -> Iterator[None]:
    """Add the lines to the thread. Yields after each batch, of this file or one it refers to."""
    for batch in batches:
        for line in batch:
            if not thread.ancestors and thread.is_empty and (header := line.header):
                thread.read_header(header)
                if header.history_base and not thread.is_sub_agent:
                    yield from add_history(thread, header, reading, {reading.path})
                    continue
            thread.add(line, reading)
        yield


def _read_single_object(reading: Reading) -> Iterator[list[Record]]:
    """Read the oldest layout, in which the whole file is one JSON object."""
    with reading.path.open("rb") as file:
        for _, log in stream_objects(open_as_utf8(file), "items", reading.skipped.append):
            items = [log.get("session"), *as_list(log.get("items"))]
            yield [msgspec.convert(item, Record) for item in items if isinstance(item, dict)]


def _info(thread: Thread) -> ChatInfo:
    project = project_of(thread.folder, SOURCE)
    prefix = "agent-" if thread.is_sub_agent else ""
    return ChatInfo(
        id=chat_id(SOURCE, thread.id),
        source=SOURCE,
        source_id=thread.id,
        name=f"{project}/{prefix}{short_name(thread.id)}",
        project=project,
        folder=thread.folder,
        parent=chat_id(SOURCE, thread.parent) if thread.parent else "",
        head=thread.tip,
        created=thread.created,
        updated=thread.updated,
        forked=thread.forked,
        git_branches=(thread.git_branch,) if thread.git_branch else (),
        git_remotes=(thread.git_remote,) if thread.git_remote else (),
        git_commits=(thread.git_commit,) if thread.git_commit else (),
    )
