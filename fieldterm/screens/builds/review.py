"""The screen on which the user approves a fixture's new outcome, or a rule's new checks."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import one_line
from fieldterm.engine.protocol import DecideReview, Review
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.builds.report_layout import report_content
from fieldterm.screens.keys import key
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.typeahead import TypeaheadGuard
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar
from fieldterm.screens.widgets.page import Page
from fieldterm.studies.format import format_review, format_review_title


class ReviewScreen(BaseScreen[None]):
    ABOUT = (
        "Only you can change the checks that a rule must pass. Approving makes this one change,"
        " and records who approved it, when, and what it replaced. It does not change the rule's"
        " code."
    )
    CSS_PATH = "review.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#card"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "review.approve", "Approve this change", "approve"),
        key("n", "review.decline", "Decline this change", "decline"),
        key("escape,q", "screen.back", "Decide later", "later"),
    ]

    def __init__(self, review: Review) -> None:
        super().__init__()
        self._review = review
        self._page = Page(id="card")
        self._page.show(report_content(format_review(review)), review.id)
        self._guard = TypeaheadGuard(self)

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self._page
        yield KeyBar(self.key_hint_for)

    def on_screen_resume(self) -> None:
        self._guard.question_shown()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("approve", "decline"):
            return not self.services.engine.read_only
        return True

    def action_approve(self) -> None:
        if self._guard.accepts_yes():
            self.start_worker(lambda: self._decide(approve=True))

    def action_decline(self) -> None:
        self.start_worker(lambda: self._decide(approve=False))

    async def _decide(self, approve: bool) -> None:
        await self.services.engine.call(DecideReview(self._review.id, approve))
        self.app.show_message("Approved." if approve else "Not approved.")
        self.action_back()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        title = one_line(format_review_title(self._review), 200)
        return Text(title, theme.strong + theme.warning), Text()
