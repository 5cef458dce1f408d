"""The history of a fork or a revert that points into another rollout instead of copying it."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.codex.paths import FOLDERS, ROLLOUT_NAME, home_of
from fieldterm.chatlog.sources.codex.records import DECODER, Record
from fieldterm.chatlog.sources.codex.thread import Thread
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text
from fieldterm.chatlog.sources.shared.json_lines import JsonLines


def add_history(
    thread: Thread, header: Record, reading: Reading, visited: set[Path]
) -> Iterator[None]:
    """Give the thread what comes before `header`, and then that. Pauses after each batch."""
    base = as_dict(header.history_base)
    rollout, end = as_text(base.get("thread_id")), as_count(base.get("end_ordinal_exclusive"))
    if (path := _find(rollout, reading.path)) and path not in visited:
        yield from _add_base(thread, path, end, reading, visited | {path})
    else:
        reading.skipped.append(f"its earlier history is in rollout {rollout}, which was not found")
        reading.companions += [reading.path.parent, *_folders(reading.path)]
    if not thread.ancestors:
        thread.add(Record("session_meta", header), reading)


def _add_base(
    thread: Thread, path: Path, end: int, reading: Reading, visited: set[Path]
) -> Iterator[None]:
    # Its damage is reported when it is read in its own right.
    theirs = Reading(path, reading.store_blob)
    owner, kept, position, name = "", None, -1, thread.name
    for batch in JsonLines(theirs, DECODER).batches():
        for line in batch:
            if not owner and (header := line.header):
                owner = as_text(header.id)
                thread.forked = thread.forked or owner != thread.id
                if header.history_base:
                    yield from add_history(thread, header, reading, visited)
                    continue
            position = line.ordinal if isinstance(line.ordinal, int) else position + 1
            if position >= end and kept is None:
                if owner != thread.id:
                    thread.name = name
                    return
                # What a revert took back stays, as an abandoned branch.
                kept = thread.tip, list(thread.request_parents), thread.spending.total
            thread.add(line, theirs)
        yield
    if owner != thread.id:
        thread.name = name
    if kept:
        tip, thread.request_parents, thread.spending.total = kept
        thread.cut_back(tip)


def _folders(log: Path) -> list[Path]:
    home = home_of(log)
    return [home / name for name in FOLDERS] if home else []


def _find(rollout: str, log: Path) -> Path | None:
    found = []
    for folder in _folders(log) or [log.parent]:
        for path in folder.rglob("rollout-*.jsonl*"):
            named = ROLLOUT_NAME.fullmatch(path.name)
            if named and (named[2] or named[1]) == rollout and path.is_file():
                found.append(path)
    return min(found, key=lambda path: path.suffix == ".zst", default=None)
