"""Presents a deck of slides, with the output of a cue's box under the slide."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.diagrams.model import Drawing, Source
from fieldterm.engine import protocol
from fieldterm.engine.protocol import SlidePosition
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, document_title
from fieldterm.screens.widgets.markdown import markdown_lines, plain_lines
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.workspace.output_view import OutputView


async def present_deck(app: BaseApp, deck: str = "") -> None:
    """Without a deck, the person chooses one if there are several."""
    engine = app.services.engine
    names = [deck] if deck else await engine.call(protocol.ListDecks())
    if not names:
        app.show_message("There are no slides. Ask the agent for some, or call slide_show().")
        return
    choices = [Choice(name, name) for name in names]
    chosen = names[0] if len(names) == 1 else await app.push_screen_wait(Picker("Deck", choices))
    if chosen:
        app.push_screen(SlidesScreen(await engine.call(protocol.MoveInDeck(chosen))))


class SlidesScreen(BaseScreen[None]):
    ABOUT = (
        "A deck of slides. Each step reveals one more of a slide's cues. A cue may show the output"
        " of a box, but its code runs only when you ask."
    )
    CSS_PATH = "slides.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#slide"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,space,n", "slides.next", "Go to the next step", "next"),
        key("left,backspace,p", "slides.previous", "Go to the previous step", "previous"),
        key("r", "slides.run_cue", "Run the cue's code", "run"),
        key("number_sign", "slides.go", "Go to a slide by its number"),
        key("c", "slides.reset", "Go back to the checkpoint"),
        key("R", "slides.refresh", "Read the deck again"),
        key("escape,q", "screen.back", "Stop presenting", "back"),
    ]

    def __init__(self, position: SlidePosition) -> None:
        super().__init__()
        self.position = position
        self._page = Page(id="slide")
        self._output = OutputView(show_pictures=self.services.settings.images, id="slide-output")
        self._output_refresher = Refresher(self, self._load_output)

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self._page
        yield self._output
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)
        self._show(self.position)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("run_cue", "reset") and self.services.engine.read_only:
            return False
        return action != "run_cue" or bool(self.position.box)

    def action_next(self) -> None:
        self._start(protocol.MoveInDeck(self.position.deck, "next"))

    def action_previous(self) -> None:
        self._start(protocol.MoveInDeck(self.position.deck, "previous"))

    def action_refresh(self) -> None:
        self._start(protocol.MoveInDeck(self.position.deck))

    def action_run_cue(self) -> None:
        self._start(protocol.RunCue(self.position.deck))

    def action_reset(self) -> None:
        self._start(protocol.ResetDeck(self.position.deck))

    def action_go(self) -> None:
        count = self.position.count

        async def go(typed: str) -> None:
            if not (typed.isdecimal() and len(typed) < 9 and 1 <= int(typed) <= count):
                raise FieldtermError(f"Type a number from 1 to {count}.")
            await self._send(protocol.MoveInDeck(self.position.deck, "go", int(typed) - 1))

        self.start_worker(lambda: prompt_until_accepted(self.app, "Go to slide", go))

    def _start(self, request: protocol.Request[SlidePosition]) -> None:
        self.start_worker(partial(self._send, request))

    async def _send(self, request: protocol.Request[SlidePosition]) -> None:
        self._show(await self.services.engine.call(request))

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.DeckChanged) and event.deck == self.position.deck:
            if event.action == "stop":
                self.action_back()
            else:
                self.action_refresh()
        elif isinstance(event, protocol.OutputChanged) and self.position.box:
            self._output_refresher.request()

    def _show(self, position: SlidePosition) -> None:
        has_new_cue = position.number == self.position.number and position.step > self.position.step
        self.position = position
        if position.box != self._output.box_id:
            self._output.switch_to_box(position.box)
        self.set_displayed(self._output, bool(position.box))
        self._output_refresher.request()
        self._show_slide()
        if has_new_cue:
            self.call_after_refresh(self._page.move_to_end)
        self.redraw_bars()
        self.refresh_bindings()

    def _show_slide(self) -> None:
        if self.is_attached:
            self._page.show(self._slide_lines, self.position.slide.id)

    def _slide_lines(self, width: int, theme: ThemeStyles) -> Iterator[Text]:
        slide = self.position.slide
        for line in plain_lines(escape_controls(slide.title), width):
            yield Text(line.plain, theme.lens + theme.strong)
        yield Text()
        texts = [slide.markdown, *(cue.markdown for cue in slide.cues[: self.position.step])]
        markdown = escape_controls("\n\n".join(filter(None, texts)))
        yield from markdown_lines(markdown, width, theme, self._drawing)

    def _drawing(self, source: Source) -> Drawing | None:
        return self.app.drawings.get(source, self._show_slide)

    async def _load_output(self) -> None:
        box, version = self._output.box_id, self._output.version
        if not box:
            return
        try:
            output = await self.services.engine.call(protocol.ReadOutput(box, version))
        except protocol.EngineError as error:
            self._output.empty_text = escape_controls(str(error))
            self._output.redraw()
            self._fit_output()
            return
        if (box, version) == (self._output.box_id, self._output.version):
            self._output.empty_text = f"Press {self.app.key_label('slides.run_cue', 'r')} to run."
            self._output.apply_update(output)
            self._fit_output()

    def on_resize(self) -> None:
        self._fit_output()

    def _fit_output(self) -> None:
        """The output gets the lines that it needs, up to half of the screen, and its border."""
        needed = self._output.content_height(self.size.height // 2 - 1)
        self._output.styles.height = max(1, needed) + 1

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        position = self.position
        path = one_line(" › ".join([position.deck, *position.slide.section]), 60)
        steps = "●" * position.step + "○" * (len(position.slide.cues) - position.step)
        place = f"{steps[-12:]}  {position.number + 1}/{position.count}"
        return document_title("slides", path, False, theme), Text(place, theme.muted)
