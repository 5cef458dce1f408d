"""The card on which a person approves a fixture's new outcome, or a rule's new checks."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.builds.report_layout import sheet
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.page import Page
from fieldterm.studies.format import format_review, format_review_title


class ReviewScreen(BaseScreen[None]):
    ABOUT = (
        "Only you can change what a rule is held to. Approving changes this one thing, and records"
        " who you are, when it was, and what it replaced. It does not apply any candidate."
    )
    CSS_PATH = "review.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#card"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "review.approve", "Approve this", "approve"),
        key("n", "review.decline", "Keep what is recorded", "decline"),
        key("escape,q", "screen.back", "Decide later", "later"),
    ]

    def __init__(self, review: p.Review) -> None:
        super().__init__()
        self._review, self.card = review, Page(id="card")
        self.card.show(sheet(format_review(review)), review.id)
        self._guard = TypeaheadGuard(self)

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self.card
        yield KeyBar()

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("approve", "decline") or not self.app.engine.read_only

    def action_approve(self, accept: bool = True) -> None:
        async def decide() -> None:
            await self.app.engine.call(p.DecideReview(self._review.id, accept))
            self.app.tell("Approved." if accept else "Not approved.")
            self.action_back()

        if not accept or self._guard.accepts_yes():
            self.attempt(decide)

    def action_decline(self) -> None:
        self.action_approve(accept=False)

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        return Text(
            one_line(format_review_title(self._review), 200), ink.strong + ink.warning
        ), Text()
