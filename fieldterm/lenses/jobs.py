"""Writing a lens over any length of chat, bringing one up to date, and a project's story.

The words come from an `Author`: the offline drafter here, or a model.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Protocol

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.errors import FieldtermError
from fieldterm.lenses import drafts, names, series, staleness
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.dependents import DependentLenses, moves_between
from fieldterm.lenses.library import Library, in_chat_order
from fieldterm.lenses.markup import LensBlock, write_lens
from fieldterm.lenses.record import HAND_WRITTEN, Lens, ModelUsage
from fieldterm.lenses.requests import LensRequest, LensResult

OVERVIEW = "overview"
STORY_BRIEF = "The story: what was asked, what was decided and why, and what came of it."
_MOST_LEVELS = 6
_MOST_BLOCKS_AT_A_SITTING = 30


class Author(Protocol):
    name: str

    def fits_one_request(self, blocks: Sequence[Block]) -> bool: ...

    async def write_blocks(
        self, chat: Chat, name: str, blocks: list[Block], brief: str, earlier: list[LensBlock]
    ) -> list[LensBlock]:
        """Blocks of a lens over these blocks. `earlier` are those that they will replace."""

    def take_usage(self) -> ModelUsage:
        """What has been used since this was last asked."""

    def finish(self) -> None:
        """All is saved, so nothing need be kept for an interruption."""


class OfflineAuthor:
    name = drafts.DRAFTED

    def fits_one_request(self, blocks: Sequence[Block]) -> bool:
        return True

    async def write_blocks(
        self, chat: Chat, name: str, blocks: list[Block], brief: str, earlier: list[LensBlock]
    ) -> list[LensBlock]:
        return await asyncio.to_thread(drafts.draft_over, chat, blocks, brief)

    def take_usage(self) -> ModelUsage:
        return ModelUsage()

    def finish(self) -> None:
        pass


def is_model_written(lens: Lens) -> bool:
    return bool(set(staleness.authors_of(lens)) - {HAND_WRITTEN, drafts.DRAFTED})


def draft_overview(library: Library, chat: Chat, name: str) -> bool:
    """Put a draft over a lens that is too long to take in, unless someone wrote its overview."""
    below = library.open_chat(f"{chat.info.id}#{name}")
    if len(below.branch()) <= _MOST_BLOCKS_AT_A_SITTING:
        return False
    has_one = _has_lens(library, below.info, OVERVIEW)
    if has_one and set(staleness.authors_of(library.read(below, OVERVIEW))) != {drafts.DRAFTED}:
        return False
    return drafts.save_draft(library, below, OVERVIEW).ok


def blocks_to_cover(library: Library, order: LensRequest) -> list[list[Block]]:
    """What an author would be given at the lowest level, for an estimate."""
    if order.kind == "story":
        members = _members(library, order.chat)[1]
        return [
            run
            for member in members
            for run in blocks_to_cover(library, _for(library, member, order))
        ]
    chat = library.open_chat(order.chat)
    if order.kind == "update":
        return _outdated(chat, library.read(chat, order.name))[1]
    return [chat.branch()]


class LensJob:
    def __init__(
        self, library: Library, author: Author, on_progress: Callable[[str], None]
    ) -> None:
        self._library, self._author, self._on_progress = library, author, on_progress
        self._written = LensResult("")
        self._over_members: DependentLenses | None = None
        """While a story's chats are gone through, the lenses over series of their lenses."""
        self._has_lost_text = False

    async def run(self, order: LensRequest) -> LensResult:
        names.checked_name(order.name)
        if order.kind == "story":
            over, members = await asyncio.to_thread(_members, self._library, order.chat)
            await self._each_member(members, order)
            self._on_progress("the whole project")
            order = _for(self._library, f"{names.SERIES}{over}@{order.name}", order)
        self._written.report, is_whole = await self._level(order)
        for _ in range(_MOST_LEVELS):
            self._written.top = top = f"{order.chat}#{order.name}"
            above = _for(self._library, top, replace(order, name=OVERVIEW))
            if order.kind == "draft":
                above.kind = "draft"
            elif order.kind == "refine":
                break
            if is_whole and above.kind == "draft":
                break
            self._on_progress("a lens over that")
            order, (_, is_whole) = above, await self._level(above)
        self._author.finish()
        return self._written

    async def _each_member(self, members: list[str], order: LensRequest) -> None:
        """The series above them are opened and cited anew once, and not for each member."""
        above = await asyncio.to_thread(DependentLenses.series, self._library, order.name)
        self._over_members = above
        try:
            for number, member in enumerate(members, 1):
                self._on_progress(f"chat {number} of {len(members)}")
                with suppress(drafts.NothingToDraftError):
                    await self._level(_for(self._library, member, order))
        finally:
            self._over_members = None
            await asyncio.to_thread(above.follow)

    async def _level(self, order: LensRequest) -> tuple[CheckReport | None, bool]:
        """Also whether the lens needs no other over it."""
        library, author, name = self._library, self._author, order.name
        chat = await asyncio.to_thread(library.open_chat, order.chat)
        lens = None if order.kind == "draft" else await asyncio.to_thread(library.read, chat, name)
        brief, kept, runs = order.brief, list[LensBlock](), [chat.branch()]
        if lens and order.kind == "update":
            kept, runs = await asyncio.to_thread(_outdated, chat, lens)
            brief = lens.record.brief or brief
            if not runs and len(kept) == len(lens.blocks):
                return None, True
            if chat.info.source in ("series", "lens") and not self._has_lost_text:
                self._has_lost_text = await asyncio.to_thread(staleness.has_lost_blocks, chat, lens)
        elif lens:
            brief = f"{lens.record.brief}\n{brief}".strip()
            authors = staleness.authors_of(lens)
            kept = [b for b, by in zip(lens.blocks, authors, strict=True) if by == HAND_WRITTEN]
        replaced = []
        if lens and not self._has_lost_text:  # Or a model would retell a chat that was forgotten.
            staying = set(kept)
            replaced = [block for block in lens.blocks if block not in staying]
        added = [
            b for run in runs for b in await author.write_blocks(chat, name, run, brief, replaced)
        ]
        if not (kept or added):
            raise drafts.NothingToDraftError(
                f"There is nothing to write about in {chat.info.name}."
            )
        report = await asyncio.to_thread(self._save, chat, name, lens, kept, added, brief)
        if lens:
            return report, True
        has_shrunk = 3 * sum(len(block.text) for block in added) < 2 * sum(b.size for b in runs[0])
        return report, author.fits_one_request(runs[0]) or not has_shrunk

    def _save(
        self,
        chat: Chat,
        name: str,
        earlier: Lens | None,
        kept: list[LensBlock],
        added: list[LensBlock],
        brief: str,
    ) -> CheckReport:
        library, blocks = self._library, in_chat_order(chat, kept, added)
        with library.locked():
            if earlier and library.read(chat, name).markup != earlier.markup:
                raise FieldtermError(
                    f"'{name}' was edited meanwhile, so it was left alone. Try again."
                )
            above = self._above(chat, name) if earlier else []
            spend = self._author.take_usage()
            self._written.spend += spend
            report = library.save(
                chat,
                name,
                write_lens(blocks),
                brief=brief,
                model=self._author.name,
                from_scratch=earlier is None,
                rewritten=added,
                caught_up=True,
                spend=spend,
            )
            if not report.ok:
                raise FieldtermError(f"'{name}' was not saved: {'; '.join(report.problems)}")
            if earlier:
                moves = moves_between(chat, earlier.blocks, library.read(chat, name).blocks)
                for lenses in above:
                    lenses.note(chat, name, moves)
                    if lenses is not self._over_members:
                        lenses.follow()
        self._written.saved.append(f"{chat.info.name}#{name}")
        return report

    def _above(self, chat: Chat, name: str) -> list[DependentLenses]:
        in_series = self._over_members or DependentLenses.series(self._library, name)
        return [DependentLenses.lens(self._library, chat, name), in_series]


def _outdated(chat: Chat, lens: Lens) -> tuple[list[LensBlock], list[list[Block]]]:
    """The blocks of the lens that stay, and the runs of the chat that need new ones."""
    reviews = staleness.review(chat, lens, grounding=False).blocks
    kept, wanted = [], staleness.uncovered(chat, lens)
    for block, found, by in zip(lens.blocks, reviews, staleness.authors_of(lens), strict=True):
        if by == HAND_WRITTEN or not (found.changed or found.unresolved):
            kept.append(block)
        else:
            wanted.update(found.cited)
    wanted -= {b.address for block in kept for b in resolve_sources(chat, block.sources).blocks}
    runs = groupby(chat.branch(), lambda b: b.address in wanted or b.kind in staleness.INCIDENTAL)
    found_runs = (list(run) for is_wanted, run in runs if is_wanted)
    return kept, [run for run in found_runs if any(block.address in wanted for block in run)]


def _has_lens(library: Library, chat: ChatInfo, name: str) -> bool:
    return any(entry.name == name for entry in library.lenses(chat))


def _for(library: Library, chat: str, order: LensRequest) -> LensRequest:
    """To update that chat's lens of this name if it has one, and else to draft it."""
    has_one = _has_lens(library, library.identify(chat), order.name)
    return LensRequest("update" if has_one else "draft", chat, order.name, order.brief)


def _members(library: Library, project: str) -> tuple[str, list[str]]:
    """A glob for the project's chats, and their ids, oldest first."""
    chats = [chat for chat in library.archive.chats() if chat.project == project]
    if not chats:
        known = ", ".join(library.archive.recent_projects(8)) or "none"
        raise FieldtermError(f"No project is named '{project}'. The latest are: {known}.")

    def literal(text: str) -> str:
        return re.sub(r"[\\*?\[\]{},]", r"\\\g<0>", text)

    if all(chat.name.startswith(f"{project}/") for chat in chats):
        glob = f"{literal(project)}/**"
    else:  # Field names its own.
        glob = f"{{{','.join(sorted(literal(chat.name) for chat in chats))}}}"
    return glob, [chat.id for chat in series.members(glob, chats, library.archive.roots())]
