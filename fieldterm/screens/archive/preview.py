"""The pane that shows the selected chat's card, or the selected hit in its context."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import format_chat_counts
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.widgets.people import speaker_name
from fieldterm.screens.widgets.transcript import ImageReader, Transcript
from fieldterm.screens.work.card import CardPane


class PreviewPane(Vertical):
    def __init__(self, read_image: ImageReader | None, *, id: str) -> None:
        super().__init__(id=id)
        self.card = CardPane(id="card-pane")
        self.transcript = Transcript(read_image, id="preview")
        self._heading = Bar(self._heading_text, id="about", shaded=False)
        self._heading.display = self.transcript.display = False

    @property
    def view(self) -> Widget:
        """The widget that is shown, and that can take the focus."""
        return self.card.view if self.card.display else self.transcript

    @property
    def is_empty(self) -> bool:
        return (self.card.info if self.card.display else self.transcript.chat) is None

    def compose(self) -> ComposeResult:
        yield self.card
        yield self._heading
        yield self.transcript

    def show_chat(self, info: ChatInfo | None) -> None:
        self._switch_view(to_card=True)
        self.card.show_chat(info)

    def clear(self, read_image: ImageReader | None) -> None:
        """Start again, for another archive."""
        self.transcript.read_image = read_image
        self._switch_view(to_card=True)
        self.card.clear()
        self.transcript.show(None)

    def show_hit(self, chat: Chat | None, address: str, matcher: Matcher) -> None:
        self._switch_view(to_card=False)
        self.transcript.show(None)  # Forget the cursor and the folds of the previous hit.
        self.transcript.highlight(matcher)
        self.transcript.show(chat)
        if chat:
            self.transcript.reveal(address)
        self._heading.redraw()

    def _switch_view(self, to_card: bool) -> None:
        if self.card.display == to_card:
            return
        had_focus = self.screen.focused is self.view
        self.card.display = to_card
        self._heading.display = self.transcript.display = not to_card
        if had_focus:
            self.screen.set_focus(self.view)

    def _heading_text(self, theme: ThemeStyles) -> BarText:
        chat = self.transcript.chat
        if chat is None:
            return Text(), Text()
        name = Text(f" {one_line(chat.info.name, 80)}", theme.strong)
        if chat.info.person:
            name = Text.assemble(name, (f" by {speaker_name(chat.info.person)}", theme.muted))
        return name, Text(format_chat_counts(chat.info), theme.muted)
