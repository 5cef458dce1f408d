"""The `chatlog.*` and `lens.*` tools. The model reads their docstrings."""

import asyncio
import math
from collections.abc import Callable, Sequence
from typing import Annotated

from msgspec import Meta

from fieldterm.agent.archive.claims import ClaimChecker
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.agent.tools.pictures import to_model_png
from fieldterm.chatlog import views
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import dates, parse_query
from fieldterm.chatlog.search.chats.highlight import matcher_of
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Filter, Query, is_commit_hash
from fieldterm.errors import FieldtermError
from fieldterm.lenses.checks import CheckReport
from fieldterm.lenses.markup import parse_lens
from fieldterm.lenses.record import ModelUsage
from fieldterm.lenses.search import search_chats_and_lenses
from fieldterm.lenses.search.chats import find_chats

Page = Annotated[int, Meta(ge=1)]
OpenView = Callable[[ToolContext], ArchiveView]
_ROWS_PER_PAGE = 25
_CHARS_PER_HIT = 800
_MIN_HITS_PER_PAGE = 3
_MAX_PICTURES = 4


class ArchiveTools:
    """`open_view` is called in a thread, once for each call."""

    def __init__(self, open_view: OpenView) -> None:
        self._open_view = open_view

    def tools(self) -> list[Tool]:
        write = tool(self.lens_write, "lens", "FILESYSTEM_WRITE", name="lens.write", family="notes")
        return [*self.read_only_tools(), write]

    def read_only_tools(self) -> list[Tool]:
        functions = (
            self.chatlog_list,
            self.chatlog_outline,
            self.chatlog_read,
            self.chatlog_search,
            self.chatlog_images,
            self.lens_read,
            self.lens_list,
        )
        tools = []
        for function in functions:
            name = function.__name__.replace("_", ".")
            namespace = name.partition(".")[0]
            tools.append(tool(function, namespace, "FILESYSTEM_READ", name=name, family="reading"))
        return tools

    async def chatlog_list(
        self,
        context: ToolContext,
        words: str = "",
        page: Page = 1,
        project: str = "",
        since: str = "",
        until: str = "",
        file: str = "",
        branch: str = "",
        commit: str = "",
    ) -> ToolResult:
        """List the person's past chats, newest first; with `words`, those whose name or title has
        them. Dates are like 2026-03-14 or 7d. `file` is one that they changed.
        """
        if commit and not is_commit_hash(commit):
            raise FieldtermError(f"'{commit}' is not a hash. chatlog_why takes any revision.")
        names = {"project": project, "file": file, "branch": branch, "commit": commit}
        query = Query(
            filters=[Filter(key, name) for key, name in names.items() if name],
            after=_parse_date(since, dates.start_of),
            before=_parse_date(until, dates.end_of),
        )

        def work(view: ArchiveView) -> ToolResult:
            archive = view.library.archive
            matching = archive.chats_matching(query.chat_filter(archive.labels), sub_agents=False)
            chats = [info for info in matching if _has_words(info, words)]
            rows = [
                view.describe_chat(info)
                | {"date": views.local_time(info.updated), "turns": info.user_turns}
                for info in chats[page_slice(page)]
            ]
            return ToolResult(page_numbers(chats, page) | {"chats": rows})

        return await run_with_view(self._open_view, context, work)

    async def chatlog_outline(self, context: ToolContext, chat: str, page: Page = 1) -> ToolResult:
        """One line for each block of a chat, with its address. `chat` is an id or a name."""
        return await run_with_view(
            self._open_view, context, lambda view: ToolResult(view.outline(chat, page))
        )

    async def chatlog_read(
        self,
        context: ToolContext,
        chat: str,
        range: str = "",
        full: bool = False,
        offset: Annotated[int, Meta(ge=0)] = 0,
    ) -> ToolResult:
        """Read a chat, or an address or range `A..B` of it. `full` unfolds tool calls. If there is
        more, call again with the arguments in `next`.
        """
        return await run_with_view(
            self._open_view, context, lambda view: ToolResult(view.read(chat, range, full, offset))
        )

    async def chatlog_search(
        self, context: ToolContext, query: str, page: Page = 1, every_block: bool = False
    ) -> ToolResult:
        """Find the chats that best match any words or a question, with the best blocks of each.
        `every_block` lists all blocks that have all the words instead. Takes "a phrase", prefix*,
        -word, and project: source: kind: tool: after: before: file: branch: commit: filters.
        """

        def work(view: ArchiveView) -> ToolResult:
            archive = view.library.archive
            parsed = parse_query(query)
            hits_per_page = max(_MIN_HITS_PER_PAGE, view.page_chars // _CHARS_PER_HIT)
            shown = page_slice(page, hits_per_page)
            if every_block:
                hits = search_chats_and_lenses(archive, parsed, shown.stop + 1)
                matcher = Matcher(parsed.terms)
                rows = [view.describe_hit(hit, matcher) for hit in hits[shown]]
                return ToolResult({"hits": rows, "more": len(hits) > shown.stop})
            results = find_chats(archive, parsed, shown.stop + 1)
            moments = [moment for result in results for moment in result.hits]
            rows = [view.describe_hit(moment, matcher_of([moment])) for moment in moments[shown]]
            return ToolResult({"hits": rows, "more": len(moments) > shown.stop})

        return await run_with_view(self._open_view, context, work)

    async def chatlog_images(
        self, context: ToolContext, chat: str, address: str = "", page: Page = 1
    ) -> ToolResult:
        """List the blocks of a chat that have pictures; with an address, see that block's."""

        def work(view: ArchiveView) -> ToolResult:
            opened = view.open(chat)
            blocks = [opened.block(address)] if address else opened.blocks()
            rows = [
                {"address": block.address, "image": views.image_label(image)}
                for block in blocks
                if block.images
                for image in view.redactor.block(block).images
            ]
            pictures = []
            if address:
                for image in opened.block(address).images[:_MAX_PICTURES]:
                    if data := view.library.archive.image_bytes(image):
                        pictures.append(to_model_png(data))
            listing = page_numbers(rows, page) | {"images": rows[page_slice(page)]}
            return ToolResult(listing, pictures=pictures)

        return await run_with_view(self._open_view, context, work)

    async def lens_list(self, context: ToolContext, chat: str = "", page: Page = 1) -> ToolResult:
        """List the lenses (short, cited summaries) over a chat, or all of them."""

        def work(view: ArchiveView) -> ToolResult:
            lenses = view.library.lenses(view.identify(chat) if chat else None)
            rows = [{"chat": lens.chat_id, "name": lens.name} for lens in lenses]
            return ToolResult(page_numbers(rows, page) | {"lenses": rows[page_slice(page)]})

        return await run_with_view(self._open_view, context, work)

    async def lens_read(
        self, context: ToolContext, chat: str, name: str, page: Page = 1
    ) -> ToolResult:
        """Read a lens's markup. `chatlog_read` of `CHAT#NAME` gives its blocks' own addresses."""

        def work(view: ArchiveView) -> ToolResult:
            opened = view.open(chat)
            lens = view.library.read(opened, name)
            text = view.redactor.text(lens.markup)
            data = {
                "page": page,
                "pages": math.ceil(len(text) / view.page_chars),
                "stale": view.library.review(opened, lens).stale,
                "markdown": text[page_slice(page, view.page_chars)],
            }
            return ToolResult(data)

        return await run_with_view(self._open_view, context, work)

    async def lens_write(
        self, context: ToolContext, chat: str, name: str, markdown: str, brief: str = ""
    ) -> ToolResult:
        """Check and save a lens over a chat. Each block is a line `<<summary>>` (or `<<you>>`,
        `<<ai>>`), a line `<<source:ADDRESS, FIRST..LAST>>`, and its text. A refusal lists every
        problem; `ungrounded` lists details that the cited text does not hold.
        """

        def work(view: ArchiveView) -> ToolResult:
            opened = view.open(chat)
            usage = ModelUsage(left_machine=context.leaves_machine)
            report = view.library.save(
                opened, name, markdown, brief=brief, model=context.caller, spend=usage
            )
            changed = [f"{opened.info.name}#{name}"] if report.ok else []
            data = describe_check(report)
            if report.ok and (found := ClaimChecker().unsupported(opened, parse_lens(markdown))):
                data |= {"unsupported": found, "message": prompt("lens_saved_unsupported")}
            return ToolResult(data, changed=changed)

        return await run_with_view(self._open_view, context, work)


async def run_with_view(
    open_view: OpenView, context: ToolContext, work: Callable[[ArchiveView], ToolResult]
) -> ToolResult:
    """Do a tool's work in a thread. Its result, or its error, counts as text from the archive."""
    context.from_archive = True
    return await asyncio.to_thread(lambda: open_view(context).run(work))


def describe_check(report: CheckReport) -> JsonObject:
    """Return the check of a lens as the result of `lens.write`."""
    data: JsonObject = {} if report.ok else {"message": "Nothing was saved."}
    return data | {
        "success": report.ok,
        "problems": report.problems,
        "ungrounded": [{"block": item.block, "text": item.text} for item in report.ungrounded],
    }


def _parse_date(text: str, parse: Callable[[str], float]) -> float | None:
    try:
        return parse(text) if text else None
    except ValueError:
        raise FieldtermError(f"'{text}' is not a date. Write {dates.EXAMPLES}.") from None


def _has_words(info: ChatInfo, words: str) -> bool:
    text = f"{info.name} {info.title} {info.person}".lower()
    return all(word in text for word in words.lower().split())


def page_slice(page: int, size: int = _ROWS_PER_PAGE) -> slice:
    return slice((page - 1) * size, page * size)


def page_numbers(rows: Sequence[object], page: int, size: int = _ROWS_PER_PAGE) -> JsonObject:
    return {"page": page, "pages": max(1, math.ceil(len(rows) / size))}
