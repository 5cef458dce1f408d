"""The pane that shows the start of the selected chat, or the selected hit in its context."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import format_chat_counts
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText
from fieldterm.screens.widgets.transcript import ImageReader, Transcript


class PreviewPane(Vertical):
    def __init__(self, read_image: ImageReader | None, *, id: str) -> None:
        super().__init__(id=id)
        self._heading = Bar(self._heading_text, id="about", shaded=False)
        self.transcript = Transcript(read_image, id="preview")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.transcript

    def show_chat(self, chat: Chat | None) -> None:
        if self.transcript.matcher is not None:
            self.transcript.show(None)  # Forget the cursor and the folds of the previous hit.
        self.transcript.highlight(None)
        self.transcript.show(chat)
        self._heading.redraw()

    def show_hit(self, chat: Chat | None, address: str, matcher: Matcher) -> None:
        self.transcript.show(None)  # Forget the cursor and the folds of the previous hit.
        self.transcript.highlight(matcher)
        self.transcript.show(chat)
        if chat:
            self.transcript.reveal(address)
        self._heading.redraw()

    def _heading_text(self, theme: ThemeStyles) -> BarText:
        chat = self.transcript.chat
        if chat is None:
            return Text(), Text()
        name = Text(f" {one_line(chat.info.name, 80)}", theme.strong)
        return name, Text(format_chat_counts(chat.info), theme.muted)
