"""The `chatlog.*` and `lens.*` tools. The model reads their docstrings."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.archive.view import ArchiveReading
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, for_a_model, tool
from fieldterm.chatlog import views
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.markup import parse_lens
from fieldterm.lenses.record import ModelUsage
from fieldterm.lenses.search import search_chats_and_lenses

Page = Annotated[int, Meta(ge=1)]
_ON_A_PAGE = 25


def checked(reading: ArchiveReading, chat: Chat, markdown: str, only_shown: bool) -> CheckReport:
    report = check_lens(chat, markdown)
    problems = list(report.problems)
    for index, block in enumerate(parse_lens(markdown) if only_shown else ()):
        if unshown := reading.unshown(chat, resolve_sources(chat, block.sources).blocks):
            problems.append(f"block {index} cites {unshown[0]}, which you have not been shown")
    return CheckReport(not problems, problems, report.ungrounded, report.stats)


def verdict(report: CheckReport) -> JsonObject:
    details = [{"block": found.block, "text": found.text} for found in report.ungrounded]
    said = {"success": report.ok, "problems": report.problems, "ungrounded": details}
    return said if report.ok else {"message": "Nothing was saved.", **said}


def _paged(key: str, rows: list[JsonObject], page: int) -> JsonObject:
    pages = max(1, -(-len(rows) // _ON_A_PAGE))
    return {"page": page, "pages": pages, key: rows[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]}


class ArchiveTools:
    def __init__(
        self,
        reading_for: Callable[[ToolContext], ArchiveReading],
        author: Callable[[ToolContext], str] | None = None,
    ) -> None:
        """Without an `author`, whose name goes in a lens's record, nothing can be written."""
        self._reading_for, self._author = reading_for, author

    def tools(self) -> list[Tool]:
        reads = self.chatlog_list, self.chatlog_outline, self.chatlog_read, self.chatlog_search
        made = [
            tool(function, function.__name__.partition("_")[0], "FILESYSTEM_READ", family="reading")
            for function in (*reads, self.chatlog_images, self.lens_read, self.lens_list)
        ]
        if self._author:
            made.append(tool(self.lens_write, "lens", "FILESYSTEM_WRITE", family="notes"))
        return [replace(all_models, name=all_models.name.replace("_", ".")) for all_models in made]

    async def chatlog_list(self, use: ToolContext, words: str = "", page: Page = 1) -> JsonObject:
        """List the person's past chats, newest first; with `words`, those whose name or title has
        them.
        """

        def listed(reading: ArchiveReading) -> JsonObject:
            chats, wanted = reading.library.archive.chats(), words.lower().split()
            chats = [c for c in chats if all(w in f"{c.name} {c.title}".lower() for w in wanted)]
            shown = _paged("chats", [{"info": chat} for chat in chats], page)
            shown["chats"] = [
                reading.about(c) | {"date": views.local_time(c.updated), "turns": c.user_turns}
                for c in (row["info"] for row in shown["chats"])
            ]
            return shown

        return await self._slowly(use, listed)

    async def chatlog_outline(self, use: ToolContext, chat: str, page: Page = 1) -> JsonObject:
        """One line for each block of a chat, with its address. `chat` is an id or a name."""
        return await self._slowly(use, lambda reading: reading.outline(chat, page))

    async def chatlog_read(
        self,
        use: ToolContext,
        chat: str,
        range: str = "",
        full: bool = False,
        offset: Annotated[int, Meta(ge=0)] = 0,
    ) -> JsonObject:
        """Read a chat, or an address or range `A..B` of it. `full` unfolds tool calls. If there is
        more, call again with the arguments in `next`.
        """
        return await self._slowly(use, lambda reading: reading.read(chat, range, full, offset))

    async def chatlog_search(self, use: ToolContext, query: str, page: Page = 1) -> JsonObject:
        """Find blocks that have all these words, in every chat. Takes "a phrase", prefix*, -word,
        and project: source: kind: tool: after: before: filters.
        """

        def found(reading: ArchiveReading) -> JsonObject:
            parsed, size = parse_query(query), max(3, reading.page_chars // 800)
            hits = search_chats_and_lenses(reading.library.archive, parsed, page * size + 1)
            matcher = Matcher(parsed.terms)
            shown = [reading.hit(hit, matcher) for hit in hits[(page - 1) * size : page * size]]
            return {"hits": shown, "more": len(hits) > page * size}

        return await self._slowly(use, found)

    async def chatlog_images(
        self, use: ToolContext, chat: str, address: str = "", page: Page = 1
    ) -> JsonObject:
        """List the blocks of a chat that have pictures; with an address, see that block's."""

        def pictures(reading: ArchiveReading) -> JsonObject:
            opened = reading.open(chat)
            blocks = [opened.block(address)] if address else opened.blocks()
            rows = [
                {"address": block.address, "image": views.image_label(image)}
                for block in blocks
                if block.images
                for image in reading.redactor.block(block).images
            ]
            for image in opened.block(address).images[:4] if address else ():
                if data := reading.library.archive.image_bytes(image):
                    use.pictures.append(for_a_model(data))
            return _paged("images", rows, page)

        return await self._slowly(use, pictures)

    async def lens_list(self, use: ToolContext, chat: str = "", page: Page = 1) -> JsonObject:
        """List the lenses (short, cited summaries) over a chat, or all of them."""

        def listed(reading: ArchiveReading) -> JsonObject:
            entries = reading.library.lenses(reading.identify(chat) if chat else None)
            return _paged("lenses", [{"chat": e.chat_id, "name": e.name} for e in entries], page)

        return await self._slowly(use, listed)

    async def lens_read(self, use: ToolContext, chat: str, name: str, page: Page = 1) -> JsonObject:
        """Read a lens's markup. `chatlog_read` of `CHAT#NAME` gives its blocks' own addresses."""

        def markup(reading: ArchiveReading) -> JsonObject:
            opened, size = reading.open(chat), reading.page_chars
            lens = reading.library.read(opened, name)
            text, review = reading.redactor.text(lens.markup), reading.library.review(opened, lens)
            paging = {"page": page, "pages": -(-len(text) // size), "stale": review.stale}
            return paging | {"markdown": text[(page - 1) * size : page * size]}

        return await self._slowly(use, markup)

    async def lens_write(
        self, use: ToolContext, chat: str, name: str, markdown: str, brief: str = ""
    ) -> JsonObject:
        """Check and save a lens over a chat. Each block is a line `<<summary>>` (or `<<you>>`,
        `<<ai>>`), a line `<<source:ADDRESS, FIRST..LAST>>`, and its text. A refusal lists every
        problem; `ungrounded` lists details that the cited text does not hold.
        """

        def write(reading: ArchiveReading) -> JsonObject:
            assert self._author
            opened, by = reading.open(chat), self._author(use)
            spend = ModelUsage(left_machine=use.leaves_machine)
            report = reading.library.save(
                opened, name, markdown, brief=brief, model=by, spend=spend
            )
            use.changed += [f"{opened.info.name}#{name}"] * report.ok
            return verdict(report)

        return await self._slowly(use, write)

    async def _slowly(
        self, use: ToolContext, work: Callable[[ArchiveReading], JsonObject]
    ) -> JsonObject:
        use.from_archive = True
        return await asyncio.to_thread(lambda: work(self._reading_for(use)))
