"""The records behind `archive.costs`, `.tool_calls`, `.edits` and `.corrections` in box code.

A fork repeats the history that it copied. Each function reads the oldest chat first and counts
such history once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.card.corrections import find_corrections
from fieldterm.chatlog.cost import Cost, with_ancestors
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.sources.dialogue.interruptions import is_refused
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import QUARTER_HOUR
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.turns import split_turns
from fieldterm.errors import FieldtermError
from fieldterm.lenses.library import Library

Records = list[dict[str, Any]]
_MAX_ERROR_CHARS = 400
_BLANK_LINE = 0


def costs(library: Library) -> Records:
    """One record for each chat, model and quarter of an hour. No chat is loaded."""
    archive = library.archive
    infos = {info.id: info for info in archive.all_chats()}
    activities = archive.store.chats.activity()
    parents = {chat.id: chat.parent for chat in activities}
    totals: dict[tuple[str, str, int], Cost] = defaultdict(Cost)
    for chat in activities:
        top = with_ancestors(chat.id, parents)[-1]
        for usage in chat.activity.usage:
            totals[top if top in infos else chat.id, usage.model, usage.quarter].add(usage)
    return [
        {
            **_chat_keys(infos[chat_id]),
            "title": infos[chat_id].title,
            "model": model,
            "time": quarter * QUARTER_HOUR,
            "cost": cost.total or 0.0,
            "input": cost.input.cost or 0.0,
            "output": cost.output.cost or 0.0,
            "cache_read": cost.cache_read.cost or 0.0,
            "cache_write": cost.cache_write.cost or 0.0,
            "unpriced_tokens": cost.unpriced_tokens,
        }
        for (chat_id, model, quarter), cost in totals.items()
        if chat_id in infos  # It may have been indexed a moment ago.
    ]


def tool_calls(library: Library, chats: int | None) -> Records:
    records = []
    seen = set()
    for info in _newest(library.archive, chats, sub_agents=True):
        for node in library.archive.load(info.id).nodes.values():
            identity = (node.id, node.time or info.id)
            if identity in seen:
                continue
            seen.add(identity)
            for block in node.blocks:
                place = {**_chat_keys(info), "address": block.address, "time": node.time}
                records += [place | call for call in _calls(block)]
    return records


def _calls(block: Block) -> Iterator[dict[str, Any]]:
    """A program counts as the calls that it made, whose results are not kept apart."""
    if block.tool is None:
        return
    for call in block.tool.calls or (block.tool,):
        cancelled = call.cancelled or ("refused" if is_refused(block) else "")
        failed = call.failed and not cancelled
        error = split_tool_text(block)[1].strip() if failed and call is block.tool else ""
        yield {
            "tool": call.name,
            "gist": call.gist,
            "failed": failed,
            "cancelled": cancelled,
            "error": _both_ends(error),
        }


def _both_ends(text: str) -> str:
    """A tool's refusal is at the start of its result, and a command's error at the end."""
    if len(text) <= _MAX_ERROR_CHARS:
        return text
    half = _MAX_ERROR_CHARS // 2
    return f"{text[:half]}…\n…{text[-half:]}"


def edits(library: Library, chats: int | None) -> Records:
    archive = library.archive
    found = {}
    for info in _newest(archive, chats, sub_agents=True):
        repeats = Counter[tuple[str, str]]()  # One call may edit a file several times.
        for edit in archive.store.work.edits_of_chat(info.id):
            repeats[edit.address, edit.path] += 1
            identity = (edit.address, edit.path, repeats[edit.address, edit.path])
            if (identity, edit.time or info.id) not in found:
                found[identity, edit.time or info.id] = info, edit

    records = []
    written: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for info, edit in sorted(found.values(), key=lambda pair: pair[1].time):
        lines = written[info.project, edit.path]
        added, removed = Counter(edit.added), Counter(edit.removed)
        rewritten = (removed - added) & lines  # A line that only moved is not rewritten.
        lines -= rewritten
        lines += added - removed
        del rewritten[_BLANK_LINE]
        records.append(
            {
                **_chat_keys(info),
                "address": edit.address,
                "time": edit.time,
                "path": edit.path,
                "added": len(edit.added),
                "removed": len(edit.removed),
                "rewritten": rewritten.total(),
            }
        )
    return records


def corrections(library: Library, chats: int | None) -> Records:
    records = []
    seen = set()
    for info in _newest(library.archive, chats, sub_agents=False):
        chat = library.archive.load(info.id)
        for correction in find_corrections(split_turns(chat.branch())):
            time = chat.locate(correction.address)[0].time
            identity = (correction.address, time or info.id)
            if identity not in seen:
                seen.add(identity)
                place = {**_chat_keys(info), "address": correction.address, "time": time}
                records.append(place | {"kind": correction.kind, "text": correction.text})
    return records


def _newest(archive: Archive, count: int | None, *, sub_agents: bool) -> list[ChatInfo]:
    """Return the newest chats, with the oldest of them first."""
    if count is not None and (not isinstance(count, int) or count < 1):
        raise FieldtermError(f"chats is a whole number above 0, or None for all, not {count!r}")
    chats = archive.chats(sub_agents, count)
    return sorted(chats, key=lambda info: (info.forked, info.created, info.updated))


def _chat_keys(info: ChatInfo) -> dict[str, str]:
    return {"chat": info.id, "name": info.name, "project": info.project}
