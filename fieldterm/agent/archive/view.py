"""The archive as a model sees it: redacted, with an address before each block, and in pages."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fieldterm.agent.tools.definition import JsonObject, ToolResult
from fieldterm.chatlog import views
from fieldterm.chatlog.branches import side_branches
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.rounds import fold_rounds
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.errors import AmbiguousNameError, FieldtermError
from fieldterm.lenses.library import Library

PAGE_CHARS = 9000
_CHARS_PER_OUTLINE_ROW = 130


class Section(NamedTuple):
    """One block, or one folded round of tool calls, with its redacted text."""

    blocks: list[Block]
    text: str


class ArchiveView:
    """Text is redacted before it is cut, so that no half of a key is left.

    The methods are slow, so call them in a thread.
    """

    def __init__(self, library: Library, redactor: Redactor) -> None:
        self.library = library
        self.redactor = redactor
        self.page_chars = PAGE_CHARS
        self.shown: defaultdict[str, set[str]] = defaultdict(set)
        """The addresses that the model has been shown, by chat id."""
        self._last_opened: Chat | None = None

    def run(self, work: "Callable[[ArchiveView], ToolResult]") -> ToolResult:
        """Do the work of one tool call."""
        return work(self)

    def identify(self, name: str) -> ChatInfo:
        try:
            return self.library.identify(name)
        except AmbiguousNameError as error:
            # It lists the chats, each with a title that may be cut off within a secret.
            heading, *chats = str(error).split("\n")
            redacted = [self.redactor.excerpt(f"{chat}…") for chat in chats]
            raise AmbiguousNameError("\n".join([heading, *redacted])) from None

    def open(self, name: str) -> Chat:
        """Load a chat. The last one is reused if it is unchanged, unless it is made of lenses."""
        info = self.identify(name)
        last = self._last_opened
        if last is not None and last.info == info and info.source not in ("lens", "series"):
            return last
        self._last_opened = self.library.open_chat(name)
        return self._last_opened

    def describe_chat(self, info: ChatInfo) -> JsonObject:
        redacted = self.redactor.info(info)
        described: JsonObject = {"chat": info.id, "name": redacted.name, "title": redacted.title}
        if info.person:
            described["person"] = info.person
        return described

    def describe_hit(self, hit: Hit, matcher: Matcher) -> JsonObject:
        archive = self.library.archive
        info = archive.get(hit.chat)
        chat = archive.excerpt(info, hit.chunk) if info else self.open(hit.chat)
        block = chat.block(hit.address)
        self.mark_shown(chat, [block])
        # A hit's own snippet was cut from raw text, perhaps through a secret. A call's snippet may
        # also show its changed lines, which are not in its text.
        redacted = self.redactor.block(block).text
        is_safe = redacted == block.text and block.tool is None
        snippet = hit.snippet if is_safe and hit.snippet else matcher.snippet(redacted)
        return self.describe_chat(chat.info) | {
            "address": hit.address,
            "kind": hit.kind,
            "date": views.local_time(hit.time),
            "snippet": snippet,
        }

    def mark_shown(self, chat: Chat, blocks: Sequence[Block]) -> None:
        self.shown[chat.info.id].update(block.address for block in blocks)

    def addresses_not_shown(self, chat: Chat, blocks: Sequence[Block]) -> list[str]:
        shown = self.shown[chat.info.id]
        return [block.address for block in blocks if block.address not in shown]

    def sections(self, blocks: Sequence[Block], full: bool = False) -> Iterator[Section]:
        """Yield the blocks as `read` shows them. With `full`, rounds of calls are not folded."""
        if full:
            spans = [(index, index + 1) for index in range(len(blocks))]
        else:
            spans = list(fold_rounds(blocks))
        for start, stop in spans:
            group = list(blocks[start:stop])
            text = views.format_section(self._redact_group(group), self._child_chat, full)
            yield Section(group, text)

    def read(self, name: str, span: str, full: bool, offset: int) -> JsonObject:
        """Return one page of a chat. If there is more, `next` has the arguments that read it."""
        chat = self.open(name)
        blocks = chat.resolve(span) if span else chat.branch()
        page = self.describe_chat(chat.info)
        texts: list[str] = []
        size = 0
        for section in self.sections(blocks, full or len(blocks) == 1):
            if texts and size + len(section.text) > self.page_chars:
                rest = views.address_range(blocks[blocks.index(section.blocks[0]) :])
                return page | {"text": "\n\n".join(texts), "next": {"range": rest}}
            self.mark_shown(chat, section.blocks)
            if not texts and (offset or len(section.text) > self.page_chars):
                return page | self._page_of_long_section(blocks, section.text, offset)
            texts.append(section.text)
            size += len(section.text)
        return page | {"text": "\n\n".join(texts)}

    def outline(self, name: str, page: int) -> JsonObject:
        chat = self.open(name)
        rows: list[list[Block] | str] = [*_fold(chat.branch())]
        for _, blocks in side_branches(chat):
            rows.append("An abandoned branch:")
            rows += _fold(blocks)
        rows_per_page = self.page_chars // _CHARS_PER_OUTLINE_ROW
        pages = max(1, math.ceil(len(rows) / rows_per_page))
        if page > pages:
            raise FieldtermError(f"The outline has {pages} pages.")
        lines = []
        for row in rows[(page - 1) * rows_per_page : page * rows_per_page]:
            if isinstance(row, str):
                lines.append(row)
            else:
                self.mark_shown(chat, row)
                lines += views.outline_lines(self._redact_group(row), self._child_chat)
        text = "\n".join(lines)
        return self.describe_chat(chat.info) | {"page": page, "pages": pages, "text": text}

    def _page_of_long_section(self, blocks: list[Block], text: str, offset: int) -> JsonObject:
        """Return a page from within the first section, which is longer than a page."""
        end = offset + self.page_chars
        shown = text[offset:end]
        if offset:
            heading = text.partition("\n")[0]
            shown = f"{heading} (continued)\n{shown}"
        page: JsonObject = {"text": shown}
        if end < len(text):
            page["next"] = {"range": views.address_range(blocks), "offset": end}
        elif len(blocks) > 1:
            page["next"] = {"range": views.address_range(blocks[1:])}
        return page

    def _redact_group(self, group: list[Block]) -> list[Block]:
        """A folded round shows only counts of its calls, so it needs no redaction."""
        return [self.redactor.block(group[0])] if len(group) == 1 else group

    def _child_chat(self, chat_id: str) -> ChatInfo | None:
        info = self.library.archive.get(chat_id)
        return self.redactor.info(info) if info else None


def _fold(blocks: list[Block]) -> list[list[Block]]:
    return [blocks[start:stop] for start, stop in fold_rounds(blocks)]
