"""Matches a skill's `paths` against the files that a branch of the chat has read or changed."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from fieldterm.agent.tools.definition import wire_name
from fieldterm.chatlog.sources.own.tree import LogEntry

_FILE_TOOLS = frozenset(["repo_read", "repo_write", "repo_patch"])


def touched_paths(entries: Iterable[LogEntry], folder: Path) -> set[str]:
    """Return absolute paths. They come from the log, so they follow a rewind and a restart."""
    paths: set[str] = set()
    for entry in entries:
        for call in entry.replied.calls if entry.replied else ():
            result = entry.results.get(call.id)
            if result is None or not result.ok:
                continue
            paths.update(result.changed)
            if wire_name(call.tool) in _FILE_TOOLS:
                path = _path_argument(call.arguments)
                paths.update([path, path.partition(":")[0]])  # It may end in a selector.
    return {os.path.normpath(folder / path) for path in paths if path}


def matches_any(globs: Iterable[str], root: Path, paths: Iterable[str]) -> bool:
    """A glob with no slash matches in any folder. One with too many braces matches nothing."""
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    patterns = [f"{each}**" if each.endswith("/") else each for each in globs]
    try:
        return bool(
            glob.globfilter([os.path.relpath(path, root) for path in paths], patterns, flags=flags)
        )
    except PatternLimitException:
        return False


def _path_argument(arguments: str) -> str:
    try:
        return str(msgspec.json.decode(arguments, type=dict).get("path", ""))
    except msgspec.DecodeError:
        return ""
