"""A chat's card, as a pane beside the list of chats and as a screen of its own."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.cache import LRUCache
from textual.containers import Vertical
from textual.strip import Strip

from fieldterm.chatlog.card import Card, ChangedFile, MadeCommit
from fieldterm.chatlog.card.text import format_facts
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.screens.chat.chat_screen import ChatScreen
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.canvas import Canvas, fit_width, left_and_right, to_strip
from fieldterm.screens.widgets.row_view import RowView
from fieldterm.screens.work.card_rows import LIMITS, CardRow, Hidden, card_rows, format_card_row

_OPEN_KEY = key("enter", "card.open", "Open this line's evidence, or unfold the list", "evidence")


class CardView(RowView[CardRow]):
    """The entries of a card. Each one opens its evidence."""

    BINDINGS: ClassVar[list[BindingType]] = [_OPEN_KEY]

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.card: Card | None = None
        self._unfolded_sections: set[str] = set()
        self._limits = LIMITS[0]

    @property
    def selected_path(self) -> str | None:
        """The path of the file at the cursor, if the card has the focus."""
        content = self.selected.content if self.selected and self.has_focus else None
        return content.path if isinstance(content, ChangedFile) else None

    def show_card(self, card: Card | None) -> None:
        is_same_chat = bool(card and self.card and card.chat == self.card.chat)
        if not is_same_chat:
            self._unfolded_sections = set()
        self.card = card
        self._lay_out(keep_place=is_same_chat)

    def format_row(self, row: CardRow, width: int) -> list[Text]:
        return format_card_row(row, width, self.theme_styles)

    def is_selectable(self, row: CardRow) -> bool:
        return row.content is not None

    def on_resize(self) -> None:
        self._lay_out(keep_place=True)

    def action_open(self) -> None:
        row = self.selected
        if self.card is None or row is None or row.content is None:
            return
        content = row.content
        if isinstance(content, Hidden):
            self._unfolded_sections.add(row.section)
            rows = card_rows(self.card, self._limits, self._unfolded_sections)
            self.show_rows(rows, keep_place=True)
            return
        chat_id = content.chat if isinstance(content, ChangedFile | MadeCommit) else self.card.chat
        address = content.address
        self.app.start_worker(self, lambda: self.app.navigator.open_chat(chat_id, address), "open")

    def _lay_out(self, keep_place: bool) -> None:
        if self.card is None:
            self.show_rows([])
            return
        for limits in LIMITS:
            rows = card_rows(self.card, limits, ())
            if sum(len(self.format_row(row, self.row_width)) for row in rows) <= self.size.height:
                break
        self._limits = limits
        self.show_rows(card_rows(self.card, limits, self._unfolded_sections), keep_place)


class CardHeading(Canvas):
    """A chat's title and name, which are known at once, and the figures of its card."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._info: ChatInfo | None = None
        self._card: Card | None = None

    def show(self, info: ChatInfo | None, card: Card | None) -> None:
        self._info = info
        self._card = card
        self.redraw()

    def draw(self, width: int, height: int) -> Iterator[Strip]:
        if self._info is None:
            return
        theme = self.theme_styles
        title = Text(one_line(self._info.labelled_title, 300), theme.strong)
        facts = Text(format_facts(self._card) if self._card else "Reading…", theme.muted)
        name = Text(one_line(self._info.name, 80), theme.faint)
        if facts.cell_len + name.cell_len < width - 4:
            facts = left_and_right(facts, name, width - 4)
        for line in (title, facts):
            yield to_strip(Text.assemble("  ", fit_width(line, width - 4)))


class CardPane(Vertical):
    """Builds a chat's card in a thread, and shows it."""

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.info: ChatInfo | None = None
        self.view = CardView(id="card-entries")
        self._heading = CardHeading(id="card-heading")
        self._cards: LRUCache[str, tuple[ChatInfo, Card]] = LRUCache(100)
        # A thread cannot be cancelled, so cards are built one at a time, skipping chats passed by.
        self._refresher = Refresher(self, self._build_card)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.view

    def show_chat(self, info: ChatInfo | None) -> None:
        """Show a chat's card. If the chat has changed, its old card stays for the moment."""
        self.info = info
        built_for, card = self._cards.get(info.id, (None, None)) if info else (None, None)
        self._heading.show(info, card)
        if card is not self.view.card:
            self.view.show_card(card)
        if built_for != info:
            self._refresher.request()

    def clear(self) -> None:
        """Forget every card, because the chats now come from another archive."""
        self.workers.cancel_node(self)
        self.workers.cancel_node(self.view)
        self._refresher = Refresher(self, self._build_card)
        self._cards.clear()
        self.show_chat(None)

    async def _build_card(self) -> None:
        info = self.info
        if info is None or (info.id in self._cards and self._cards[info.id][0] == info):
            return
        app = self.view.app
        card = await app.run_in_thread(_load_card, app.services.archive, info.id)
        self._cards.discard(info.id)  # Textual's cache never replaces a value.
        self._cards[info.id] = info, card
        self.show_chat(self.info)


def _load_card(archive: Archive, chat_id: str) -> Card:
    from fieldterm.chatlog.card.build import make_card  # The first screen does not wait for it.

    return make_card(archive, archive.load(chat_id))


class CardScreen(ChatScreen):
    ABOUT = (
        "A card says what a chat was for, how it ended, which files it changed, what it committed,"
        " where you corrected the agent, and what is still open. It is made from the chat's own"
        " words, without a model, and each line opens the block that it comes from."
    )
    AUTO_FOCUS = "#card-entries"
    BINDINGS: ClassVar[list[BindingType]] = [
        _OPEN_KEY,  # It is repeated here to come first in the footer.
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self, info: ChatInfo) -> None:
        super().__init__()
        self._info = info
        self.pane = CardPane(id="card-pane")
        self._refresher = Refresher(self, self._reload)
        self.key_hints = {"whole.card": ""}

    def location(self) -> Location:
        return Location("card", self._info.id)

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.pane
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.pane.show_chat(self._info)
        self.services.index_events.subscribe(self, self._on_index_event)

    def current_chat_id(self) -> str | None:
        return self._info.id

    def current_path(self) -> str | None:
        return self.pane.view.selected_path

    def action_open(self) -> None:
        self.pane.view.action_open()

    def action_card(self) -> None:
        self.action_back()

    def _on_index_event(self, event: IndexEvent) -> None:
        if self.can_reload:
            self._refresher.request()

    async def _reload(self) -> None:
        info = await self.app.run_in_thread(self.services.archive.get, self._info.id)
        self._info = info or self._info
        self.pane.show_chat(self._info)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        return Text("card", theme.strong), Text(one_line(self._info.project, 60), theme.muted)
