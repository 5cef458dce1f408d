"""What the fast model does for memory: it extracts facts from a summary, and merges facts."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.compaction.points import FILES, NEXT_STEPS
from fieldterm.agent.compaction.summariser import window_of
from fieldterm.agent.memory.fact import Fact
from fieldterm.agent.memory.store import Memory
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.models import Model
from fieldterm.agent.templates import prompt_from
from fieldterm.blobs import digest_of
from fieldterm.chatlog.sources.own import records as r
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, make_private
from fieldterm.locks import try_lock

CONSOLIDATION_SECONDS = 24 * 3600
_MAX_EXTRACTED = 5
_MAX_LISTED_CHARS = 12_000
_MAX_SOURCES = 12
_MAX_REPLACED = 8
_T = TypeVar("_T")


class _Extracted(Struct):
    text: str
    point: int


class _Merged(Struct):
    text: str
    replaces: list[str]


async def extract(
    memory: Memory, client: ModelClient, model: Model, chat: str, summary: r.Summary
) -> list[Fact]:
    """Keep the lasting facts of a summary, and return those that are new.

    Nobody has read them, so they stay out of git, and out of the chats of other projects.
    """
    disclosure = await client.disclosure(model, needs_archive_text=False)
    points = [point for point in summary.points if point.section not in (FILES, NEXT_STEPS)]
    if not points or disclosure.withholds(summary.from_archive):
        return []
    known = _sendable(await asyncio.to_thread(memory.facts), disclosure)
    numbered = "\n".join(f"{number}. {point.text}" for number, point in enumerate(points, 1))
    request = f"<known>\n{_listed(known)}\n</known>\n\n<points>\n{numbered}\n</points>"
    from_archive = summary.from_archive or any(fact.from_archive for fact in known)
    extracted = await _ask(client, model, "extract", request, from_archive, list[_Extracted])
    facts = [
        Fact(
            text=each.text,
            sources=tuple(f"{chat} {address}" for address in points[each.point - 1].sources),
            only_in=memory.here,
            from_archive=from_archive,
        )
        for each in extracted[:_MAX_EXTRACTED]
        if 1 <= each.point <= len(points)
    ]
    return await asyncio.to_thread(_add_new, memory, facts)


def _add_new(memory: Memory, facts: list[Fact]) -> list[Fact]:
    added = []
    for fact in facts:
        if fact.digest not in memory.settled_digests():
            with suppress(FieldtermError):  # It is too long, or it holds a secret.
                added.append(memory.add(fact))
    return added


async def consolidate(
    memory: Memory, client: ModelClient, model: Model | None, *, is_asked: bool
) -> list[str] | None:
    """Remove copies, and merge facts that overlap. Returns a line for each change.

    Returns None if it is not due, or is running already. A checkout's facts change only on request.
    """
    folder = make_private(cache_folder() / "memory")
    stamp = folder / digest_of(memory.here.encode(errors="surrogateescape"))
    with (folder / "consolidation.lock").open("a") as lock:
        if not try_lock(lock) or not (is_asked or _is_due(stamp)):
            return None
        stamp.touch()  # Before the request, so that a failing model is not asked at every start.
        changes = await asyncio.to_thread(_remove_copies, memory, is_asked)
        if model is None:
            return changes
        disclosure = await client.disclosure(model, needs_archive_text=False)
        for group in _groups(await asyncio.to_thread(memory.all_facts), is_asked):
            facts = _sendable(group, disclosure)
            if len(facts) > 1:
                from_archive = any(fact.from_archive for fact in facts)
                merges = await _ask(
                    client, model, "consolidate", _listed(facts), from_archive, list[_Merged]
                )
                changes += await asyncio.to_thread(_apply_merges, memory, facts, merges)
        return changes


def _is_due(stamp: Path) -> bool:
    return not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) >= CONSOLIDATION_SECONDS


def _groups(facts: list[Fact], with_project: bool) -> list[list[Fact]]:
    """Facts are merged only with those that are kept in the same way, so no text changes place."""
    groups: dict[object, list[Fact]] = {}
    for fact in facts:
        if with_project or fact.set == "user":
            groups.setdefault((fact.set, fact.only_in, fact.from_archive), []).append(fact)
    return list(groups.values())


def _remove_copies(memory: Memory, with_project: bool) -> list[str]:
    changes = []
    for group in _groups(memory.all_facts(), with_project):
        first: dict[str, Fact] = {}
        for fact in group:
            if (kept := first.setdefault(fact.digest, fact)) is not fact:
                memory.delete([fact])
                changes.append(f"Deleted {fact.id}, which was a copy of {kept.id}.")
    memory.user.rebuild_index()
    if with_project and memory.project:
        memory.project.rebuild_index()
    return changes


def _apply_merges(memory: Memory, sent: list[Fact], merges: list[_Merged]) -> list[str]:
    changes = []
    for merge in merges:
        # The person may have deleted a fact while the model was writing.
        old = [fact for fact in memory.all_facts() if fact in sent and fact.id in merge.replaces]
        if not 2 <= len(old) == len(set(merge.replaces)) <= _MAX_REPLACED:
            continue
        sources = dict.fromkeys(source for fact in reversed(old) for source in fact.sources)
        merged = replace(
            old[-1],
            text=merge.text,
            sources=tuple(sources)[:_MAX_SOURCES],
            replaces=tuple(fact.text for fact in old),
        )
        try:
            new = memory.add(merged)
        except FieldtermError:
            continue
        gone = [fact for fact in old if fact.id != new.id]
        memory.delete(gone)
        changes.append(f"Merged into {new.id}: {new.text}")
        changes += [f"  was {fact.id}: {fact.text}" for fact in gone]
    return changes


def _sendable(facts: Sequence[Fact], disclosure: Disclosure) -> list[Fact]:
    """Return the newest facts that this model may be sent, and that fit a small window."""
    sendable = []
    chars = 0
    for fact in reversed(facts):
        if not disclosure.withholds(fact.from_archive):
            chars += len(fact.id) + len(fact.text)
            if chars > _MAX_LISTED_CHARS:
                break
            sendable.append(fact)
    return sendable[::-1]


def _listed(facts: Sequence[Fact]) -> str:
    return "\n".join(f"{fact.id}: {fact.text}" for fact in facts)


async def _ask(
    client: ModelClient, model: Model, task: str, request: str, from_archive: bool, kind: type[_T]
) -> _T:
    await provider.load()
    disclosure = await client.disclosure(model, needs_archive_text=False)
    messages = [
        {"role": "system", "content": prompt_from("memory.md", task)},
        {"role": "user", "content": await asyncio.to_thread(disclosure.text, request)},
    ]
    # A change of key is noted in the chat, which may be in the middle of a reply.
    with_one_key = replace(model, spare_keys=[])
    window = window_of(model, client.models)
    reply = await client.complete(with_one_key, messages, window, from_archive)
    try:  # Models often put words or a fence around their JSON.
        return msgspec.json.decode(reply[reply.find("[") : reply.rfind("]") + 1], type=kind)
    except msgspec.DecodeError:
        raise FieldtermError(f"{model.name} did not reply with a list of facts.") from None
