"""The archive's list: every chat, those that pass a filter, or the hits of a search."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from rich.text import Text

from fieldterm.chatlog.indexing.run import all_roots
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.screens.archive import format
from fieldterm.screens.archive.search import Searcher
from fieldterm.screens.fuzzy import fuzzy_filter
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

Mode = Literal["search", "filter"]


class Wanted(NamedTuple):
    mode: Mode = "search"
    text: str = ""
    longest_first: bool = False


class Listing(RowList[ChatInfo | Hit]):
    app: "FieldtermApp"

    def __init__(self, searcher: Searcher, wanted: Callable[[], Wanted], *, id: str) -> None:
        """`wanted` says what is asked for now, which can change while an answer is sought."""
        super().__init__(self._row, id=id)
        self._searcher, self._wanted, self._listed_for = searcher, wanted, Wanted()
        self.chats: list[ChatInfo] = []
        self.matcher = Matcher()
        self.suggestion: str | None = None
        self.when_empty = Text("Looking for chats…")

    @property
    def is_behind(self) -> bool:
        return self._listed_for != self._wanted()

    async def fill(self) -> None:
        app, wanted, chats = self.app, self._wanted(), self.chats
        if wanted.longest_first:
            chats = sorted(chats, key=lambda chat: (-chat.user_turns, -chat.blocks))
        items: Sequence[ChatInfo | Hit] = chats
        matcher, nothing = Matcher(), Text("Nothing found.")
        if not chats:
            nothing = self._welcome()
        elif wanted.mode == "filter" and wanted.text.strip():
            items = await app.in_thread(fuzzy_filter, chats, wanted.text, format.chat_label)
        elif wanted.text.strip():
            items, matcher, problem = await self._searcher.search(wanted.text)
            if problem:
                nothing = Text(problem, app.ink.warning)
            elif not items:
                app.attempt(self, partial(self._suggest, wanted), group="suggest")
        if wanted != self._wanted():
            return
        # New chats come in at the top. A cursor that has moved stays with its row.
        kept = _identity(self.selected) if wanted == self._listed_for and self.index else 0
        self._listed_for, self.matcher, self.when_empty = wanted, matcher, nothing
        self.show(items, next((n for n, item in enumerate(items) if _identity(item) == kept), 0))

    async def _suggest(self, wanted: Wanted) -> None:
        meant = await self._searcher.suggest(wanted.text)
        if meant and wanted == self._wanted():
            accept = self.app.key_for("archive.respell", "ctrl+r")
            self.suggestion, self.when_empty = meant, format.suggestion(meant, accept, self.ink)
            self.redraw()
            self.refresh_bindings()

    def _welcome(self) -> Text:
        app = self.app
        if not (app.indexer.caught_up or app.indexer.stopped or app.demo):
            return Text("Looking for chats…")
        keys = app.key_for("archive.add", "a"), app.key_for("archive.demo", "D")
        return format.welcome(all_roots(app.archive), app.indexer.skipped, *keys, app.ink)

    def _row(self, item: ChatInfo | Hit, width: int, ink: ThemeStyles) -> list[Text]:
        if isinstance(item, Hit):
            return format.hit_lines(item, self.matcher, width, ink)
        return format.chat_lines(item, width, ink)


def _identity(item: ChatInfo | Hit | None) -> object:
    return (item.chat, item.address) if isinstance(item, Hit) else item and item.id
