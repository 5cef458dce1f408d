"""The builds screen: the pending reviews, and then each stage with its attempts."""

from contextlib import suppress
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import local_time
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Attempt, Review, Stage
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.builds.report_layout import report_content
from fieldterm.screens.builds.review import ReviewScreen
from fieldterm.screens.dialogs import Choice, Consent
from fieldterm.screens.keys import key
from fieldterm.screens.notes.prompts import note_on_build
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, document_title
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.studies.format import (
    StyledLine,
    format_attempt_details,
    format_attempt_status,
    format_prune_result,
    format_review,
    format_review_title,
    format_stage_status,
)

Row = Review | Stage | Attempt

_POLL_SECONDS = 3
_WRITE_ACTIONS = ("start", "cancel", "pin", "prune", "note")
_NO_STAGES = """No stages yet. Run a box that declares some:

    study = build_runner("tides")

    @study.stage(inputs={"days": 30})
    def fit(build):
        build.progress(0.5, "half way")
        return {"days": build.inputs.days}
"""


class BuildsScreen(BaseScreen[None]):
    ABOUT = (
        "A box declares stages with build_runner, and a guarded rule with qualified_source. Each"
        " attempt at a stage runs in the background, in its own folder. Marks: ○ not built,"
        " ▶ running, ✓ current, * stale (its inputs have changed), ! needs your approval."
    )
    CSS_PATH = "screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "builds.review", "Review the change that needs your approval", "review"),
        key("r", "builds.start", "Start an attempt at this stage", "run"),
        key("x", "builds.cancel", "Cancel the attempt", "stop"),
        key("p", "builds.pin", "Pin the attempt, so that it is never pruned; or unpin it", "pin"),
        key("d", "builds.prune", "Prune the attempts that are no longer needed", "prune"),
        key("m", "builds.note", "Leave a review note on the attempt"),
        key("tab,shift+tab", "builds.switch_pane", "Switch between list and details", "details"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: RowList[Row] = RowList(_format_row, id="rows")
        self.details = Page(id="details")
        self._refresher = Refresher(self, self._load_builds)

    def location(self) -> Location:
        return Location("builds")

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.rows
        yield self.details
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.services.engine_events.subscribe(self, self._on_engine_event)
        # The engine sends no event when a stage's input file is edited.
        self.set_interval(_POLL_SECONDS, self._reload_if_visible)

    def on_screen_resume(self) -> None:
        self._reload_if_visible()

    def on_cursor_canvas_moved(self) -> None:
        self.refresh_bindings()
        self.start_worker(self._load_details, group="details")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _WRITE_ACTIONS and self.services.engine.read_only:
            return False
        row = self.rows.selected
        attempt = self._selected_attempt()
        is_running = attempt is not None and attempt.state == "running"
        if action == "start":
            return isinstance(row, Stage | Attempt) and not is_running
        if action == "cancel":
            return is_running
        if action == "note":
            return attempt is not None
        if action == "pin":
            return attempt is not None and not attempt.pruned
        if action == "prune":
            return any(isinstance(item, Attempt) for item in self.rows.items)
        if action == "review":
            return isinstance(row, Review)
        if action == "switch_pane":
            return row is not None
        return True

    def action_review(self) -> None:
        row = self.rows.selected
        if isinstance(row, Review):
            self.app.push_screen(ReviewScreen(row))

    def action_note(self) -> None:
        if attempt := self._selected_attempt():
            self.start_worker(lambda: note_on_build(self.app, attempt.id))

    def action_start(self) -> None:
        row = self.rows.selected
        if isinstance(row, Stage):
            self._send(protocol.StartBuild(row.name))
        elif isinstance(row, Attempt):
            self._send(protocol.StartBuild(row.stage))

    def action_cancel(self) -> None:
        if attempt := self._selected_attempt():
            self._send(protocol.CancelBuild(attempt.id))

    def action_pin(self) -> None:
        if attempt := self._selected_attempt():
            self._send(protocol.PinBuild(attempt.id, not attempt.pinned))

    def action_prune(self) -> None:
        self.start_worker(self._prune)

    def action_switch_pane(self) -> None:
        self.set_focus(self.details if self.focused is self.rows else self.rows)

    async def _prune(self) -> None:
        engine = self.services.engine
        dry_run = await engine.call(protocol.PruneBuilds())
        if not dry_run.removed:
            self.app.show_message(
                "Nothing to prune: every attempt is running, current, pinned or needed by another."
            )
            return
        choices = [Choice(False, "Keep them"), Choice(True, "Remove their files", "permanently")]
        question = Consent(format_prune_result(dry_run), choices, [", ".join(dry_run.removed)])
        if await self.app.push_screen_wait(question):
            result = await engine.call(protocol.PruneBuilds(apply=True, only=dry_run.removed))
            self.app.show_message(format_prune_result(result))

    def _selected_attempt(self) -> Attempt | None:
        """Return the selected attempt, or the latest attempt of the selected stage."""
        row = self.rows.selected
        if isinstance(row, Stage) and row.attempts:
            return row.attempts[0]
        return row if isinstance(row, Attempt) else None

    def _send(self, request: protocol.Request[Any]) -> None:
        self.start_worker(lambda: self.services.engine.call(request))

    def _on_engine_event(self, event: protocol.Event | None) -> None:
        if isinstance(event, protocol.StudiesChanged):
            self._reload_if_visible()

    def _reload_if_visible(self) -> None:
        if self.is_current and self.services.engine.is_connected:
            self._refresher.request()

    async def _load_builds(self) -> None:
        with suppress(protocol.EngineGoneError):  # The title bar reports this.
            self._show_rows(await self.services.engine.call(protocol.ListStudies()))
            await self._load_details()

    def _show_rows(self, studies: protocol.Studies) -> None:
        rows: list[Row] = [*studies.reviews]
        for stage in studies.stages:
            rows += [stage, *stage.attempts]
        ids = [_row_id(row) for row in rows]
        selected_id = _row_id(self.rows.selected) if self.rows.selected else ""
        self.rows.empty_text = Text(_NO_STAGES, self.app.theme_styles.muted)
        self.rows.show(rows, ids.index(selected_id) if selected_id in ids else 0)
        self.rows.styles.max_height = len(rows) + 1 if rows else None
        self.set_displayed(self.details, bool(rows))
        self.refresh_bindings()
        self.redraw_bars()

    async def _load_details(self) -> None:
        row = self.rows.selected
        lines: list[StyledLine] = []
        if isinstance(row, Review):
            lines = format_review(row)
        elif isinstance(row, Stage):
            lines = _stage_details(row)
        if attempt := self._selected_attempt():
            details = await self.services.engine.call(protocol.InspectBuild(attempt.id))
            if lines:
                lines.append(("plain", ""))
            lines += format_attempt_details(details)
        if row is self.rows.selected:
            self.details.show(report_content(lines), _row_id(row) if row else "")

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        engine = self.services.engine
        title = document_title("builds", self.services.document_name, engine.read_only, theme)
        return title, Text("" if engine.is_connected else "the engine has stopped", theme.warning)


def _row_id(row: Row) -> str:
    return row.name if isinstance(row, Stage) else row.id


def _stage_details(stage: Stage) -> list[StyledLine]:
    paragraphs = []
    if stage.description:
        paragraphs.append(stage.description)
    if stage.box:
        needs = f" It needs {', '.join(stage.needs)}." if stage.needs else ""
        paragraphs.append(f"In the box {stage.box}.{needs}")
    if stage.state != "running" and (stage.blocked or stage.why):
        paragraphs.append(format_stage_status(stage))
    return [("plain", paragraph) for paragraph in paragraphs]


def _format_row(row: Row, width: int, theme: ThemeStyles) -> list[Text]:
    if isinstance(row, Review):
        left = Text(f"! {one_line(format_review_title(row), width)}", theme.warning)
        right = Text(" waits for you", theme.warning)
    elif isinstance(row, Attempt):
        has_failed = row.state in ("failed", "rejected", "interrupted")
        status = one_line(format_attempt_status(row), width)
        left = Text(f"  {row.number:>3}  {status}", theme.error if has_failed else theme.muted)
        right = Text(f" {local_time(row.started, '%m-%d %H:%M')}", theme.faint)
    else:
        marks = {
            "unbuilt": ("○", theme.muted),
            "running": ("▶", theme.lens),
            "current": ("✓", theme.reply),
            "stale": ("*", theme.warning),
        }
        mark, style = marks[row.state]
        left = Text.assemble((f"{mark} ", style), (row.name, theme.strong))
        right = Text(one_line(format_stage_status(row), max(12, width - left.cell_len - 2)), style)
    return [left_and_right(left, right, width)]
