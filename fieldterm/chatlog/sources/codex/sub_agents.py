"""Finding the thread that a `spawn_agent` call started, when the log gives only its task name."""

import time
from collections.abc import Container
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fieldterm.chatlog.sources.codex.paths import FOLDERS, home_of
from fieldterm.chatlog.sources.codex.records import DECODER
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.json_lines import JsonLines

_DAY = 86_400


class _Spawn(NamedTuple):
    thread: str = ""
    parent: str = ""
    task: str = ""
    time: float = 0.0


def find_thread(task: str, parents: Container[str], called: float, reading: Reading) -> str:
    """Empty if its rollout is not there yet; the log is then read again when that may have come."""
    home, found, watched = home_of(reading.path), [], [reading.path.parent]
    # The date in a rollout's name may be local.
    for day in map(time.gmtime, (called - _DAY, called, called + _DAY)):
        folders = {reading.path.parent}
        if home:
            watched.append(home / FOLDERS[0] / time.strftime("%Y/%m/%d", day))
            folders |= {watched[-1], home / FOLDERS[1]}
        for folder in folders:
            for path in folder.glob(time.strftime("rollout-%Y-%m-%dT*", day)):
                spawn = _spawn_in(path)
                if spawn.task == task and spawn.parent in parents:
                    found.append(spawn)
    if not found:
        reading.companions += watched
        return ""
    # A task's name can be used again.
    return min(found, key=lambda spawn: (abs(spawn.time - called), spawn.thread)).thread


def _spawn_in(path: Path) -> _Spawn:
    try:
        return _read_header(path, path.stat().st_size) if path.is_file() else _Spawn()
    except OSError:
        return _Spawn()


@lru_cache(maxsize=2000)
def _read_header(path: Path, size: int) -> _Spawn:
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
