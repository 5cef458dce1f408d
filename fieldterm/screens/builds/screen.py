"""The document's builds: each stage with its attempts, under what waits for a person."""

from contextlib import suppress
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.views import local_time
from fieldterm.engine import protocol as p
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.builds.report_layout import sheet
from fieldterm.screens.builds.review import ReviewScreen
from fieldterm.screens.dialogs import Choice, Consent
from fieldterm.screens.keys import key
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, KeyBar
from fieldterm.screens.widgets.canvas import spread
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.widgets.row_list import RowList
from fieldterm.screens.workspace.format import document_title
from fieldterm.studies import format

Row = p.Review | p.Stage | p.Attempt
_LOOK_SECONDS = 3
_EMPTY = """No stages yet. Run a box that declares some:

    study = build_runner("tides")

    @study.stage(inputs={"days": 30})
    def fit(build):
        build.progress(0.5, "half way")
        return {"days": build.inputs.days}
"""


class BuildsScreen(BaseScreen[None]):
    ABOUT = (
        "A box declares stages with build_runner, and a guarded rule with qualified_source. An"
        " attempt runs in the background, in its own folder. Marks: ○ not built, ▶ running,"
        " ✓ current, * stale (what it was built from has changed), ! waits for you."
    )
    CSS_PATH = "screen.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "builds.review", "See what waits for your approval", "review"),
        key("r", "builds.start", "Start an attempt at this stage", "run"),
        key("x", "builds.cancel", "Cancel the attempt", "stop"),
        key("p", "builds.pin", "Pin the attempt, so that it is never pruned; or unpin it", "pin"),
        key("d", "builds.prune", "Prune the attempts that are no longer needed", "prune"),
        key("tab,shift+tab", "builds.switch_pane", "Switch between list and details", "details"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: RowList[Row] = RowList(_row_line, id="rows")
        self.details = Page(id="details")
        self._reload = Refresher(self, self._load)

    def compose(self) -> ComposeResult:
        yield Bar(self._title, id="title")
        yield self.rows
        yield self.details
        yield KeyBar()

    def on_mount(self) -> None:
        self.app.engine_event.subscribe(self, self._hear)
        self.set_interval(_LOOK_SECONDS, self._look)  # No event tells of an edited input.

    def on_screen_resume(self) -> None:
        self._look()

    def on_cursor_canvas_moved(self) -> None:
        self.refresh_bindings()
        self.attempt(self._show_details, group="details")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row, attempt = self.rows.selected, self._attempt()
        is_running = bool(attempt and attempt.state == "running")
        changes = {
            "start": isinstance(row, p.Stage | p.Attempt) and not is_running,
            "cancel": is_running,
            "pin": bool(attempt and not attempt.pruned),
            "prune": any(isinstance(row, p.Attempt) for row in self.rows.items),
        }
        if action in changes:
            return changes[action] and not self.app.engine.read_only
        return {"review": isinstance(row, p.Review), "switch_pane": bool(row)}.get(action, True)

    def action_review(self) -> None:
        if isinstance(review := self.rows.selected, p.Review):
            self.app.push_screen(ReviewScreen(review))

    def action_start(self) -> None:
        if isinstance(row := self.rows.selected, p.Stage | p.Attempt):
            self._send(p.StartBuild(row.name if isinstance(row, p.Stage) else row.stage))

    def action_cancel(self) -> None:
        if attempt := self._attempt():
            self._send(p.CancelBuild(attempt.id))

    def action_pin(self) -> None:
        if attempt := self._attempt():
            self._send(p.PinBuild(attempt.id, not attempt.pinned))

    def action_prune(self) -> None:
        async def prune() -> None:
            if not (found := await self.app.engine.call(p.PruneBuilds())).removed:
                self.app.tell("Every attempt is running, current, pinned or depended on.")
                return
            choices = [Choice(False, "Keep them"), Choice(True, "Remove their files", "for good")]
            asking = Consent(format.format_prune_result(found), choices, [", ".join(found.removed)])
            if await self.app.push_screen_wait(asking):
                pruning = p.PruneBuilds(apply=True, only=found.removed)
                self.app.tell(format.format_prune_result(await self.app.engine.call(pruning)))

        self.attempt(prune)

    def action_switch_pane(self) -> None:
        self.set_focus(self.details if self.focused is self.rows else self.rows)

    def _attempt(self) -> p.Attempt | None:
        """The one that is selected, or the selected stage's latest."""
        if isinstance(row := self.rows.selected, p.Stage):
            return row.attempts[0] if row.attempts else None
        return row if isinstance(row, p.Attempt) else None

    def _send(self, request: p.Request[Any]) -> None:
        self.attempt(lambda: self.app.engine.call(request))

    def _hear(self, event: p.Event | None) -> None:
        if isinstance(event, p.StudiesChanged):
            self._look()

    def _look(self) -> None:
        if self.is_current and self.app.engine.is_attached:
            self._reload.request()

    async def _load(self) -> None:
        with suppress(p.EngineGoneError):
            self._show(await self.app.engine.call(p.ListStudies()))
            await self._show_details()

    def _show(self, studies: p.Studies) -> None:
        rows: list[Row] = [*studies.reviews]
        for stage in studies.stages:
            rows += [stage, *stage.attempts]
        names, selected = list(map(_name, rows)), self.rows.selected
        is_there = selected and _name(selected) in names
        self.rows.when_empty = Text(_EMPTY, self.app.ink.muted)
        self.rows.show(rows, names.index(_name(selected)) if selected and is_there else 0)
        self.rows.styles.max_height = len(rows) + 1 if rows else None
        self.set_shown(self.details, bool(rows))
        self.refresh_bindings()
        self.redraw_bars()

    async def _show_details(self) -> None:
        row, attempt, lines = self.rows.selected, self._attempt(), list[format.StyledLine]()
        if isinstance(row, p.Review):
            lines = format.format_review(row)
        elif isinstance(row, p.Stage):
            needs = f" It needs {', '.join(row.needs)}." * bool(row.needs)
            place = f"In the box {row.box}.{needs}" * bool(row.box)
            why = format.format_stage_status(row) * (
                row.state != "running" and bool(row.blocked or row.why)
            )
            lines = [("plain", words) for words in (row.description, place, why) if words]
        if attempt:
            found = await self.app.engine.call(p.InspectBuild(attempt.id))
            lines += [("plain", "")] * bool(lines)
            lines += format.format_attempt_details(found)
        if row is self.rows.selected:
            self.details.show(sheet(lines), _name(row) if row else "")

    def _title(self, ink: ThemeStyles) -> tuple[Text, Text]:
        stopped = "the engine has stopped" * (not self.app.engine.is_attached)
        return document_title(self.app, "builds", ink), Text(stopped, ink.warning)


def _name(row: Row) -> str:
    return row.name if isinstance(row, p.Stage) else row.id


def _row_line(row: Row, width: int, ink: ThemeStyles) -> list[Text]:
    if isinstance(row, p.Review):
        left = Text(f"! {one_line(format.format_review_title(row), width)}", ink.warning)
        return [spread(left, Text(" waits for you", ink.warning), width)]
    if isinstance(row, p.Attempt):
        went_wrong = row.state in ("failed", "rejected", "interrupted")
        words = f"  {row.number:>3}  {one_line(format.format_attempt_status(row), width)}"
        when = Text(f" {local_time(row.started, '%m-%d %H:%M')}", ink.faint)
        return [spread(Text(words, ink.error if went_wrong else ink.muted), when, width)]
    marks = {
        "unbuilt": ("○", ink.muted),
        "running": ("▶", ink.lens),
        "current": ("✓", ink.reply),
        "stale": ("*", ink.warning),
    }
    mark, style = marks[row.state]
    words = format.format_stage_status(row)
    left = Text.assemble((f"{mark} ", style), (row.name, ink.strong))
    return [spread(left, Text(one_line(words, max(12, width - left.cell_len - 2)), style), width)]
