"""The archive as a model is shown it: redacted, headed by addresses, and in pages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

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


class ArchiveReading:
    """Text is redacted before it is clipped, so that no half of a key is left. All this is slow."""

    def __init__(self, library: Library, redactor: Redactor) -> None:
        self.library, self.redactor = library, redactor
        self.page_chars = PAGE_CHARS
        self.shown: defaultdict[str, set[str]] = defaultdict(set)
        """The addresses that have been given out, by chat id."""
        self._last: tuple[str, Chat] | None = None

    def identify(self, name: str) -> ChatInfo:
        try:
            return self.library.identify(name)
        except AmbiguousNameError as error:
            # It lists the chats, each with a title that may be cut off within a secret.
            heading, *chats = str(error).split("\n")
            listed = (self.redactor.excerpt(f"{chat}…") for chat in chats)
            raise AmbiguousNameError("\n".join([heading, *listed])) from None

    def open(self, name: str) -> Chat:
        """A plain chat is loaded again only if it has changed."""
        info = self.identify(name)
        if self._last and self._last[1].info == info and info.source not in ("lens", "series"):
            return self._last[1]
        self._last = name, self.library.open_chat(name)
        return self._last[1]

    def about(self, info: ChatInfo) -> dict[str, Any]:
        safe = self.redactor.info(info)
        return {"chat": info.id, "name": safe.name, "title": safe.title}

    def sections(
        self, blocks: Sequence[Block], full: bool = False
    ) -> Iterator[tuple[list[Block], str]]:
        """Each block or folded round, with its text as `read` shows it."""
        spans = ((at, at + 1) for at in range(len(blocks))) if full else fold_rounds(blocks)
        for start, stop in spans:
            group = list(blocks[start:stop])
            safe = [self.redactor.block(group[0])] if len(group) == 1 else group
            yield group, views.format_section(safe, self._child, full)

    def note_shown(self, chat: Chat, blocks: Sequence[Block]) -> None:
        self.shown[chat.info.id].update(block.address for block in blocks)

    def read(self, name: str, span: str, full: bool, offset: int) -> dict[str, Any]:
        chat, texts, size = self.open(name), list[str](), 0
        blocks = chat.resolve(span) if span else chat.branch()
        for group, text in self.sections(blocks, full or len(blocks) == 1):
            if texts and size + len(text) > self.page_chars:
                rest = views.address_range(blocks[blocks.index(group[0]) :])
                return self.about(chat.info) | {"text": "\n\n".join(texts), "next": {"range": rest}}
            self.note_shown(chat, group)
            if not texts and (offset or len(text) > self.page_chars):
                return self.about(chat.info) | self._part_of(blocks, text, offset)
            texts.append(text)
            size += len(text)
        return self.about(chat.info) | {"text": "\n\n".join(texts)}

    def outline(self, name: str, page: int) -> dict[str, Any]:
        chat, size = self.open(name), self.page_chars // 130
        rows: list[list[Block] | str] = []
        for number, blocks in enumerate([chat.branch(), *(b for _, b in side_branches(chat))]):
            rows += ["An abandoned branch:"] * bool(number)
            rows += [blocks[start:stop] for start, stop in fold_rounds(blocks)]
        if page > (pages := max(1, -(-len(rows) // size))):
            raise FieldtermError(f"The outline has {pages} pages.")
        lines = []
        for row in rows[(page - 1) * size : page * size]:
            if isinstance(row, str):
                lines.append(row)
            else:
                self.note_shown(chat, row)
                safe = [self.redactor.block(row[0])] if len(row) == 1 else row
                lines += views.outline_lines(safe, self._child)
        return self.about(chat.info) | {"page": page, "pages": pages, "text": "\n".join(lines)}

    def hit(self, hit: Hit, matcher: Matcher) -> dict[str, Any]:
        archive = self.library.archive
        info = archive.get(hit.chat)
        chat = archive.excerpt(info, hit.chunk) if info else self.open(hit.chat)
        self.note_shown(chat, [block := chat.block(hit.address)])
        found = {"address": hit.address, "kind": hit.kind, "date": views.local_time(hit.time)}
        snippet = matcher.snippet(self.redactor.block(block).text)
        return self.about(chat.info) | found | {"snippet": snippet}

    def unshown(self, chat: Chat, blocks: Sequence[Block]) -> list[str]:
        return [block.address for block in blocks if block.address not in self.shown[chat.info.id]]

    def _part_of(self, blocks: list[Block], text: str, offset: int) -> dict[str, Any]:
        """Of a first block that is longer than a page."""
        heading, end = text.partition("\n")[0], offset + self.page_chars
        part = {"text": f"{heading} (continued)\n{text[offset:end]}" if offset else text[:end]}
        if end < len(text):
            return part | {"next": {"range": views.address_range(blocks), "offset": end}}
        return part | ({"next": {"range": views.address_range(blocks[1:])}} if blocks[1:] else {})

    def _child(self, chat_id: str) -> ChatInfo | None:
        return self.redactor.info(info) if (info := self.library.archive.get(chat_id)) else None
