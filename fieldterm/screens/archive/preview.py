"""The selected chat's opening, or a search hit in its place."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import format_chat_counts
from fieldterm.errors import FieldtermError
from fieldterm.screens.archive.result_list import Listing
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar
from fieldterm.screens.widgets.transcript import Transcript

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_DELAY = 0.06


class Preview(Vertical):
    app: "FieldtermApp"

    def __init__(self, listing: Listing, *, id: str) -> None:
        super().__init__(id=id)
        self._listing = listing
        self._heading = Bar(self._about, id="about", raised=False)
        self.transcript = Transcript(id="preview")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.transcript

    def follow(self) -> None:
        self.app.attempt(self, self._load, group="preview")

    async def _load(self) -> None:
        if not self.display:
            return
        await asyncio.sleep(_DELAY)  # A held key passes rows without loading them.
        app, item, transcript = self.app, self._listing.selected, self.transcript
        info = app.archive.get(item.chat) if isinstance(item, Hit) else item
        chunk = item.chunk if isinstance(item, Hit) else 0
        chat = await app.in_thread(app.archive.excerpt, info, chunk) if info else None
        if isinstance(item, Hit) and not info:
            with suppress(FieldtermError):  # The lens may have gone since it was found.
                chat = await app.in_thread(app.library.open_chat, item.chat)
        if not (isinstance(item, ChatInfo) and transcript.matcher is None):
            transcript.show(None)
        transcript.highlight(self._listing.matcher if isinstance(item, Hit) else None)
        transcript.show(chat)
        if chat and isinstance(item, Hit):
            transcript.reveal(item.address)
        self._heading.redraw()

    def _about(self, ink: ThemeStyles) -> tuple[Text, Text]:
        if (chat := self.transcript.chat) is None:
            return Text(), Text()
        name = Text(f" {one_line(chat.info.name, 80)}", ink.strong)
        return name, Text(format_chat_counts(chat.info), ink.muted)
