"""The part of `doctor` that says which sources have chats, and how to add those that do not."""

import os
import textwrap
from collections import Counter, defaultdict
from pathlib import PurePath

from msgspec import Struct

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.sources.default_paths import declared_places, usual_places
from fieldterm.chatlog.text import format_count

_EXPORT_STEPS = {
    "ai-studio": "in Google Drive, download the folder Google AI Studio",
    "chatgpt": "Settings > Data controls > Export data",
    "claude-ai": "Settings > Privacy > Export data",
    "deepseek": "Settings > Data > Export data",
    "gemini-web": "takeout.google.com > My Activity > Gemini Apps (not Gemini)",
    "grok": "Settings > Data Controls > Export account data",
    "open-webui": "Settings > Data Controls > Export Chats",
}
_LINE_WIDTH = 76


class SourceStatus(Struct):
    name: str
    chats: int
    export: str
    """How to get the source's export, or "" if it has none."""


class PlaceStatus(Struct):
    """A path where chats are looked for."""

    path: str
    exists: bool
    chats: int


def source_statuses(chats: list[ChatInfo]) -> list[SourceStatus]:
    counts = Counter(chat.source for chat in chats)
    names = sorted({*counts, *(reader.name for reader in readers())})
    return [SourceStatus(name, counts[name], _EXPORT_STEPS.get(name, "")) for name in names]


def place_statuses(roots: list[str], chats: list[ChatInfo]) -> list[PlaceStatus]:
    counts: Counter[str] = Counter()
    for file, count in Counter(chat.path for chat in chats).items():
        for path in (file, *map(str, PurePath(file).parents)):
            counts[path] += count
    return [PlaceStatus(root, os.path.exists(root), counts[root]) for root in roots]


def source_lines(sources: list[SourceStatus]) -> list[str]:
    lines = [f"{each.name}: {format_count(each.chats, 'chat')}" for each in sources if each.chats]
    if absent := [each.name for each in sources if not each.chats and not each.export]:
        text = f"No chats from: {', '.join(absent)}"
        lines += textwrap.wrap(text, _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return lines


def export_lines(sources: list[SourceStatus]) -> list[str]:
    return [f"{each.name}: {each.export}" for each in sources if each.export and not each.chats]


def place_lines(places: list[PlaceStatus]) -> list[str]:
    """The usual places that do not exist are only counted, since most machines lack most."""
    usual = {os.path.realpath(path) for path in usual_places()}
    patterns = {place.below for place in declared_places() if "/*/" in place.below}
    groups: defaultdict[str, list[PlaceStatus]] = defaultdict(list)
    for place in places:
        groups[_with_wildcard(place.path, patterns) if place.path in usual else place.path].append(
            place
        )
    lines = []
    missing_usual = 0
    for path, group in groups.items():
        if any(place.exists for place in group):
            lines.append(f"{path}: {format_count(sum(place.chats for place in group), 'chat')}")
        elif group[0].path in usual:
            missing_usual += 1
        else:
            lines.append(f"{path}: not there")
    if missing_usual:
        lines.append(f"{format_count(missing_usual, 'usual place')} not there; --json lists them")
    return lines


def _with_wildcard(path: str, patterns: set[str]) -> str:
    """An editor has a place for each of its workspaces. Give them all one name."""
    for pattern in patterns:
        if PurePath(path).match(pattern):
            return str(PurePath(path).parents[pattern.count("/")] / pattern)
    return path
