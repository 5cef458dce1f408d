"""Finding the thread that a `spawn_agent` call started, when the log gives only its task name."""

import time
from collections.abc import Container
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fieldterm.chatlog.sources.codex.paths import ARCHIVE_FOLDER, LIVE_FOLDER, home_of
from fieldterm.chatlog.sources.codex.records import DECODER
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.json_lines import JsonLines

_SECONDS_PER_DAY = 86_400


class _Spawn(NamedTuple):
    """What a sub-agent's header says about how it was started."""

    thread: str = ""
    parent: str = ""
    task: str = ""
    time: float = 0.0


def find_thread(task: str, parents: Container[str], called_at: float, reading: Reading) -> str:
    """Return the id of the thread that was started for a task.

    If its rollout does not exist yet, return "" and watch the folders in which it may appear.
    """
    home = home_of(reading.path)
    found = []
    watched = [reading.path.parent]
    # The date in a rollout's name may be local.
    for day in map(
        time.gmtime, (called_at - _SECONDS_PER_DAY, called_at, called_at + _SECONDS_PER_DAY)
    ):
        folders = {reading.path.parent}
        if home:
            day_folder = home / LIVE_FOLDER / time.strftime("%Y/%m/%d", day)
            watched.append(day_folder)
            folders |= {day_folder, home / ARCHIVE_FOLDER}
        for folder in folders:
            for path in folder.glob(time.strftime("rollout-%Y-%m-%dT*", day)):
                spawn = _spawn_in(path)
                if spawn.task == task and spawn.parent in parents:
                    found.append(spawn)
    if not found:
        reading.companions += watched
        return ""
    # A task's name can be used again, so the thread nearest in time is chosen.
    return min(found, key=lambda spawn: (abs(spawn.time - called_at), spawn.thread)).thread


def _spawn_in(path: Path) -> _Spawn:
    try:
        return _read_header(path, path.stat().st_size) if path.is_file() else _Spawn()
    except OSError:
        return _Spawn()


@lru_cache(maxsize=2000)
def _read_header(path: Path, size: int) -> _Spawn:
    """Read a rollout's first line. `size` is only part of the cache's key."""
    lines = next(JsonLines(Reading(path, lambda key, data: None), DECODER).batches())
    if not (lines and (header := lines[0].header)):
        return _Spawn()
    spawn = as_dict(as_dict(as_dict(header.source).get("subagent")).get("thread_spawn"))
    return _Spawn(
        as_text(header.id),
        as_text(spawn.get("parent_thread_id") or header.parent_thread_id),
        as_text(spawn.get("agent_path") or header.agent_path),
        parse_time(header.timestamp),
    )
