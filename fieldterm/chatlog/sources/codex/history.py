"""Reading the history of a fork or a revert, which refers to another rollout for its start."""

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
    """Add the history that a header refers to, and then the header. Yields after each batch."""
    base = as_dict(header.history_base)
    rollout = as_text(base.get("thread_id"))
    end = as_count(base.get("end_ordinal_exclusive"))
    if (path := _find_rollout(rollout, reading.path)) and path not in visited:
        yield from _add_base_rollout(thread, path, end, reading, visited | {path})
    else:
        reading.skipped.append(f"its earlier history is in rollout {rollout}, which was not found")
        reading.companions += [reading.path.parent, *_folders(reading.path)]
    if not thread.ancestors:
        thread.add(Record("session_meta", header), reading)


def _add_base_rollout(
    thread: Thread, path: Path, end: int, reading: Reading, visited: set[Path]
) -> Iterator[None]:
    """Add another rollout's lines before the ordinal `end`.

    If it is an earlier rollout of the same thread, its later lines were reverted. They are added
    too, as an abandoned branch.
    """
    base_reading = Reading(path, reading.store_blob)  # Damage is reported when it is indexed.
    base_thread_id = ""
    own_name = thread.name
    state_at_end = None
    ordinal = -1
    for batch in JsonLines(base_reading, DECODER).batches():
        for line in batch:
            if not base_thread_id and (header := line.header):
                base_thread_id = as_text(header.id)
                if base_thread_id != thread.id:
                    thread.forked = True
                if header.history_base:
                    yield from add_history(thread, header, reading, visited)
                    continue
            ordinal = line.ordinal if isinstance(line.ordinal, int) else ordinal + 1
            if ordinal >= end and state_at_end is None:
                if base_thread_id != thread.id:
                    thread.name = own_name
                    return
                state_at_end = thread.tip, list(thread.request_parents), thread.tokens.total
            thread.add(line, base_reading)
        yield
    if base_thread_id != thread.id:
        thread.name = own_name
    if state_at_end:
        tip, thread.request_parents, thread.tokens.total = state_at_end
        thread.move_tip(tip)


def _folders(log: Path) -> list[Path]:
    home = home_of(log)
    return [home / name for name in FOLDERS] if home else []


def _find_rollout(rollout: str, log: Path) -> Path | None:
    """Find a rollout's file by its id, preferring one that is not compressed."""
    found = []
    for folder in _folders(log) or [log.parent]:
        for path in folder.rglob("rollout-*.jsonl*"):
            ids = ROLLOUT_NAME.fullmatch(path.name)
            if ids and (ids["rollout"] or ids["thread"]) == rollout and path.is_file():
                found.append(path)
    return min(found, key=lambda path: path.suffix == ".zst", default=None)
