"""Jobs that write lenses: a draft of any length, an update, a refinement or a project's story.

A job decides which blocks need writing and saves the result. The text comes from an `Author`,
which is either a model or the offline drafter.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.projects.overview import find_project
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.lenses import drafts, names, series, staleness
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.citations import in_chat_order, resolve_sources
from fieldterm.lenses.dependents import DependentLenses, moves_between
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock, write_lens
from fieldterm.lenses.record import HAND_WRITTEN, Lens, ModelUsage
from fieldterm.lenses.requests import LensRequest, LensResult
from fieldterm.lenses.story.draft import fits_two_screens
from fieldterm.lenses.story.levels import OVERVIEW, draft_level, is_story_level
from fieldterm.lenses.time_span import parse_span

STORY_BRIEF = "The story: what was asked, what was decided and why, and what came of it."
_MAX_OVERVIEW_LEVELS = 6
_MAX_BLOCKS_WITHOUT_OVERVIEW = 30


class Author(Protocol):
    """Writes the text of a lens."""

    name: str

    def fits_one_request(self, blocks: Sequence[Block]) -> bool:
        """Whether the author can read all these blocks at once."""

    async def write_blocks(
        self, chat: Chat, name: str, blocks: list[Block], brief: str, earlier: list[LensBlock]
    ) -> list[LensBlock]:
        """Write lens blocks that cover `blocks`. They will replace those in `earlier`."""

    def take_usage(self) -> ModelUsage:
        """Return the usage since the last call."""

    def finish(self) -> None:
        """Drop any checkpoints. This is called once everything is saved."""


class OfflineAuthor:
    """An `Author` that uses no model."""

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


@dataclass
class _Plan:
    """The work needed to write one lens."""

    brief: str
    ranges: list[list[Block]]
    """The ranges of the chat that need new lens blocks."""
    earlier: Lens | None = None
    kept: list[LensBlock] = field(default_factory=list)
    """The blocks of the earlier version that stay."""

    def changes_nothing(self) -> bool:
        if self.earlier is None or self.ranges:
            return False
        return len(self.kept) == len(self.earlier.blocks)


class _Outcome(NamedTuple):
    report: CheckReport | None
    """None if the lens was already up to date."""
    needs_overview: bool = False


class LensJob:
    """Carries out one `LensRequest`, with any overviews that the lens needs."""

    def __init__(
        self, library: Library, author: Author, on_progress: Callable[[str], None]
    ) -> None:
        self._library = library
        self._author = author
        self._on_progress = on_progress
        self._result = LensResult("")
        self._series_dependents: DependentLenses | None = None
        """Set while a story's chats are written, so that each series is updated only once."""
        self._has_lost_text = False
        """Whether text that an earlier version covered is gone, as after `forget`."""

    async def run(self, request: LensRequest) -> LensResult:
        names.checked_name(request.name)
        if request.kind == "story":
            glob, chat_ids = await asyncio.to_thread(_story_chats, self._library, request)
            await self._write_for_each_chat(chat_ids, request)
            self._on_progress("the whole project")
            series_name = f"{names.SERIES}{glob}@{request.name}"
            request = _draft_or_update(self._library, series_name, request)
        outcome = await self._write_lens(request)
        self._result.report = outcome.report
        for _ in range(_MAX_OVERVIEW_LEVELS):
            self._result.top = f"{request.chat}#{request.name}"
            overview = self._overview_request(request, outcome)
            if overview is None:
                break
            self._on_progress("a lens over that")
            request = overview
            outcome = await self._write_lens(request)
        self._author.finish()
        return self._result

    def _overview_request(self, request: LensRequest, outcome: _Outcome) -> LensRequest | None:
        """Return the request for an overview of the lens just written, if one is due."""
        if request.kind == "refine":
            return None
        lens_as_chat = f"{request.chat}#{request.name}"
        overview = _draft_or_update(self._library, lens_as_chat, replace(request, name=OVERVIEW))
        if request.kind == "draft":
            overview.kind = "draft"
        if overview.kind == "draft" and not outcome.needs_overview:
            return None
        return overview

    async def _write_for_each_chat(self, chat_ids: list[str], request: LensRequest) -> None:
        dependents = await asyncio.to_thread(
            DependentLenses.over_series, self._library, request.name
        )
        self._series_dependents = dependents
        try:
            for number, chat_id in enumerate(chat_ids, 1):
                self._on_progress(f"chat {number} of {len(chat_ids)}")
                with suppress(drafts.NothingToDraftError):
                    await self._write_lens(_draft_or_update(self._library, chat_id, request))
        finally:
            self._series_dependents = None
            await asyncio.to_thread(dependents.update_citations)

    async def _write_lens(self, request: LensRequest) -> _Outcome:
        chat = await asyncio.to_thread(self._library.open_chat, request.chat)
        plan = await asyncio.to_thread(_make_plan, self._library, chat, request)
        is_offline = self._author.name == drafts.DRAFTED
        if is_offline and not plan.brief and is_story_level(chat.info.id, request.name):
            return await asyncio.to_thread(self._write_story_level, chat, request.name, plan)
        if plan.changes_nothing():
            return _Outcome(None)
        drafted = await asyncio.to_thread(drafts.redraft, chat, plan.brief) if is_offline else None
        if drafted is not None:
            return _Outcome(
                await asyncio.to_thread(self._replace_drafted, chat, request.name, plan, drafted)
            )
        replaced = await asyncio.to_thread(self._replaced_blocks, chat, request, plan)
        added = []
        for blocks in plan.ranges:
            added += await self._author.write_blocks(
                chat, request.name, blocks, plan.brief, replaced
            )
        if not (plan.kept or added):
            raise drafts.NothingToDraftError(
                f"There is nothing to write about in {chat.info.name}."
            )
        merged = in_chat_order(chat, plan.kept, added)
        report = await asyncio.to_thread(self._save, chat, request.name, plan, merged, added)
        if plan.earlier:
            return _Outcome(report)
        return _Outcome(report, self._needs_overview(plan.ranges[0], added))

    def _write_story_level(self, chat: Chat, name: str, plan: _Plan) -> _Outcome:
        drafted = draft_level(self._library, chat)
        report = self._replace_drafted(chat, name, plan, drafted)
        return _Outcome(report, chat.info.source == "series" and not fits_two_screens(drafted))

    def _replace_drafted(
        self, chat: Chat, name: str, plan: _Plan, drafted: list[LensBlock]
    ) -> CheckReport | None:
        """Put a whole new draft in the place of the old one, keeping what others wrote.

        This is for a lens in which a new turn or chat changes the earlier blocks too.
        """
        kept = []
        if plan.earlier:
            authors = dict(
                zip(plan.earlier.blocks, staleness.authors_of(plan.earlier), strict=True)
            )
            kept = [block for block in plan.kept if authors[block] != drafts.DRAFTED]
        blocks = _with_kept_blocks(chat, drafted, kept)
        if not blocks:
            raise drafts.NothingToDraftError(
                f"There is nothing to write about in {chat.info.name}."
            )
        if plan.earlier and plan.changes_nothing() and blocks == plan.earlier.blocks:
            return None
        return self._save(chat, name, plan, blocks, drafted)

    def _replaced_blocks(self, chat: Chat, request: LensRequest, plan: _Plan) -> list[LensBlock]:
        """Return the blocks of the earlier version that the author may see."""
        if plan.earlier is None or self._has_lost_text:
            return []
        can_lose_text = request.kind == "update" and chat.info.source in ("series", "lens")
        if can_lose_text and staleness.has_lost_blocks(chat, plan.earlier):
            # A model that saw the earlier text would retell a chat that was forgotten.
            self._has_lost_text = True
            return []
        kept = set(plan.kept)
        return [block for block in plan.earlier.blocks if block not in kept]

    def _needs_overview(self, covered: list[Block], written: list[LensBlock]) -> bool:
        """A lens written in pieces gets an overview, unless the text has stopped shrinking."""
        if self._author.fits_one_request(covered):
            return False
        written_size = sum(len(block.text) for block in written)
        covered_size = sum(block.size for block in covered)
        return 3 * written_size < 2 * covered_size

    def _save(
        self, chat: Chat, name: str, plan: _Plan, blocks: list[LensBlock], added: list[LensBlock]
    ) -> CheckReport:
        """Save the lens as `blocks`, of which `added` were written by this job."""
        library = self._library
        earlier = plan.earlier
        markup = write_lens(blocks)
        with library.locked():
            if earlier and library.read(chat, name).markup != earlier.markup:
                raise FieldtermError(
                    f"'{name}' was edited meanwhile, so it was left alone. Try again."
                )
            all_dependents = self._dependents_of(chat, name) if earlier else []
            usage = self._author.take_usage()
            self._result.spend += usage
            report = library.save(
                chat,
                name,
                markup,
                brief=plan.brief,
                model=self._author.name,
                from_scratch=earlier is None,
                rewritten=added,
                covers_whole_chat=True,
                spend=usage,
            )
            if not report.ok:
                raise FieldtermError(f"'{name}' was not saved: {'; '.join(report.problems)}")
            if earlier:
                moves = moves_between(chat, earlier.blocks, library.read(chat, name).blocks)
                for dependents in all_dependents:
                    dependents.record_moves(chat, name, moves)
                    if dependents is not self._series_dependents:
                        dependents.update_citations()
        self._result.saved.append(f"{chat.info.name}#{name}")
        return report

    def _dependents_of(self, chat: Chat, name: str) -> list[DependentLenses]:
        over_series = self._series_dependents or DependentLenses.over_series(self._library, name)
        return [DependentLenses.over_lens(self._library, chat, name), over_series]


def is_model_written(lens: Lens) -> bool:
    """Whether a model wrote any of the lens's blocks."""
    return bool(set(staleness.authors_of(lens)) - {HAND_WRITTEN, drafts.DRAFTED})


def draft_overview(library: Library, chat: Chat, name: str) -> bool:
    """Draft an overview of a long lens, and return whether one was saved.

    An overview that a person or a model wrote is never replaced.
    """
    lens_as_chat = library.open_chat(f"{chat.info.id}#{name}")
    if len(lens_as_chat.branch()) <= _MAX_BLOCKS_WITHOUT_OVERVIEW:
        return False
    if _has_lens(library, lens_as_chat.info, OVERVIEW):
        authors = staleness.authors_of(library.read(lens_as_chat, OVERVIEW))
        if set(authors) != {drafts.DRAFTED}:
            return False
    return drafts.save_draft(library, lens_as_chat, OVERVIEW).ok


def blocks_to_cover(library: Library, request: LensRequest) -> list[list[Block]]:
    """Return the ranges that an author would be given, overviews aside, to estimate the cost."""
    if request.kind == "story":
        _, chat_ids = _story_chats(library, request)
        ranges = []
        for chat_id in chat_ids:
            ranges += blocks_to_cover(library, _draft_or_update(library, chat_id, request))
        return ranges
    chat = library.open_chat(request.chat)
    if request.kind == "update":
        return _make_plan(library, chat, request).ranges
    return [chat.branch()]


def _make_plan(library: Library, chat: Chat, request: LensRequest) -> _Plan:
    if request.kind == "draft":
        return _Plan(request.brief, [chat.branch()])
    lens = library.read(chat, request.name)
    if request.kind == "update":
        return _plan_update(chat, lens, lens.record.brief or request.brief)
    # A refinement rewrites everything that a person did not write.
    authors = zip(lens.blocks, staleness.authors_of(lens), strict=True)
    kept = [block for block, author in authors if author == HAND_WRITTEN]
    brief = f"{lens.record.brief}\n{request.brief}".strip()
    return _Plan(brief, [chat.branch()], lens, kept)


def _plan_update(chat: Chat, lens: Lens, brief: str) -> _Plan:
    """Keep the blocks that are current or hand-written, and cover what is new or changed."""
    reviews = staleness.review(chat, lens, grounding=False).blocks
    kept = []
    outdated = staleness.uncovered(chat, lens)
    for block, review, author in zip(lens.blocks, reviews, staleness.authors_of(lens), strict=True):
        if author == HAND_WRITTEN or not (review.changed or review.unresolved):
            kept.append(block)
        else:
            outdated.update(review.cited)
    for block in kept:
        outdated -= {cited.address for cited in resolve_sources(chat, block.sources).blocks}
    return _Plan(brief, _ranges_holding(chat, outdated), lens, kept)


def _ranges_holding(chat: Chat, addresses: set[str]) -> list[list[Block]]:
    """Group these blocks of the current branch into ranges, which incidental blocks do not end."""

    def may_be_in_range(block: Block) -> bool:
        return block.address in addresses or block.kind in staleness.INCIDENTAL_KINDS

    groups = [list(group) for _, group in groupby(chat.branch(), may_be_in_range)]
    return [group for group in groups if any(block.address in addresses for block in group)]


def _with_kept_blocks(
    chat: Chat, drafted: list[LensBlock], kept: list[LensBlock]
) -> list[LensBlock]:
    """A kept block takes the place of a drafted one that cites the same, or else is added."""
    places = {_cited(chat, block): index for index, block in enumerate(drafted)}
    blocks = list(drafted)
    added = []
    for block in kept:
        index = places.pop(_cited(chat, block), None)
        if index is None:
            added.append(block)
        else:
            blocks[index] = block
    return in_chat_order(chat, blocks, added)


def _cited(chat: Chat, block: LensBlock) -> frozenset[str]:
    return frozenset(cited.address for cited in resolve_sources(chat, block.sources).blocks)


def _has_lens(library: Library, chat: ChatInfo, name: str) -> bool:
    return any(entry.name == name for entry in library.lenses(chat))


def _draft_or_update(library: Library, chat_name: str, request: LensRequest) -> LensRequest:
    """Apply the request to another chat: an update if that has the lens, and otherwise a draft."""
    if _has_lens(library, library.identify(chat_name), request.name):
        return LensRequest("update", chat_name, request.name, request.brief)
    return LensRequest("draft", chat_name, request.name, request.brief)


def _story_chats(library: Library, request: LensRequest) -> tuple[str, list[str]]:
    """Return a glob that matches the story's chats, and their ids, oldest first."""
    archive = library.archive
    chats = archive.chats()
    span = parse_span(request.since, request.until)
    glob = "**"
    if request.chat or not span.prefix:
        glob = series.project_glob(find_project(archive, request.chat).name, chats)
    glob = span.prefix + glob
    members = series.members(glob, chats, archive.roots())
    if not members:
        of_project = f" of {request.chat}" if request.chat else ""
        raise NotFoundError(f"No chat{of_project} was active {span.in_words}.")
    return glob, [chat.id for chat in members]
