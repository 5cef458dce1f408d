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

_ONE_OBJECT_OPENING = re.compile(rb'\s*\{\s*"(?:session|items)"\s*:')


def read_rollout(reading: Reading) -> Iterator[Part]:
    path = reading.path
    if path.suffix == ".zst" and (plain := path.with_suffix("")).is_file():
        reading.companions.append(plain)  # Codex is packing or unpacking it; the plain one leads.
        return
    named = ROLLOUT_NAME.fullmatch(path.name)
    unread = Thread(named[1] if named else path.name.partition(".json")[0])
    thread = load_state(reading, Thread) or unread
    lines = JsonLines(reading, DECODER, thread.lines_read)
    is_one_object = _ONE_OBJECT_OPENING.match(read_head(path))
    batches = _one_object(reading) if is_one_object else lines.batches()
    for number, _ in enumerate(_add_batches(thread, batches, reading), 1):
        if not number % BATCHES_PER_PART and not thread.is_empty:
            yield Part(_info(thread), thread.nodes.take(include_open=False), more=True)
    if not thread.is_empty:
        titles.hint_one(reading, thread.id, thread.name)
        yield Part(_info(thread), thread.nodes.take(include_open=True))
    if reading.companions:  # A rollout that it names is missing, and changes it when found.
        reading.offset = 0
    thread.lines_read = lines.lines_read
    save_state(reading, thread)


def _add_batches(
    thread: Thread, batches: Iterator[list[Record]], reading: Reading
) -> Iterator[None]:
    """Pauses after each batch, of this file or of one that it points to."""
    for batch in batches:
        for line in batch:
            if not thread.ancestors and thread.is_empty and (header := line.header):
                thread.describe(header)
                if header.history_base and not thread.is_sub_agent:
                    yield from add_history(thread, header, reading, {reading.path})
                    continue
            thread.add(line, reading)
        yield


def _one_object(reading: Reading) -> Iterator[list[Record]]:
    with reading.path.open("rb") as file:
        for _, log in stream_objects(open_as_utf8(file), "items", reading.skipped.append):
            given = [log.get("session"), *as_list(log.get("items"))]
            yield [msgspec.convert(item, Record) for item in given if isinstance(item, dict)]


def _info(thread: Thread) -> ChatInfo:
    project = project_of(thread.folder, SOURCE)
    return ChatInfo(
        id=chat_id(SOURCE, thread.id),
        source=SOURCE,
        source_id=thread.id,
        name=f"{project}/{'agent-' if thread.is_sub_agent else ''}{short_name(thread.id)}",
        project=project,
        folder=thread.folder,
        parent=chat_id(SOURCE, thread.parent) if thread.parent else "",
        head=thread.tip,
        created=thread.created,
        updated=thread.updated,
        forked=thread.forked,
    )
