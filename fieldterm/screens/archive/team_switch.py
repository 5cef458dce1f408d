"""Switches the archive screen between the user's own archive and the team's."""

from collections.abc import Callable

from rich.text import Text

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText

REFRESH_SECONDS = 60


class TeamSwitch:
    """The user's own archive stays on screen, and in use, until the server has answered."""

    def __init__(self, screen: BaseScreen[None], on_switch: Callable[[], None]) -> None:
        self.has_team = False
        self.problem = ""
        """Why the team's chats could not be listed, if the last attempt failed."""
        self._screen = screen
        self._services = screen.services
        self._on_switch = on_switch

    @property
    def key_hint(self) -> str:
        if self._services.shown_team:
            return "mine"
        return "team" if self.has_team else ""

    def start(self) -> None:
        """Find out whether a team was joined, and keep its chats up to date while they show."""
        from fieldterm.chatlog.team.settings import read_team_settings

        try:
            self.has_team = bool(read_team_settings(self._services.own_archive.folder).url)
        except FieldtermError:
            self.has_team = True  # The key then says what is wrong.
        self._screen.set_interval(REFRESH_SECONDS, self._refresh)

    def toggle(self) -> None:
        from fieldterm.screens.services.team_session import TeamSession

        services = self._services
        if services.team:
            self._leave()
        else:
            services.team = TeamSession(services.own_archive.folder, self._redraw_footer)
            self._screen.start_worker(self._connect, group="team")
        self._screen.redraw_bars()

    def stop_connecting(self) -> None:
        """Give up a switch that is under way, because the user has gone on to another screen."""
        if self._services.team and not self._services.team.archive:
            self._leave()
            self._screen.app.show_message("Stopped connecting to the team's archive.")

    def report(self, error: FieldtermError) -> None:
        """Say that the list could not be loaded. The status bar has no room for all of it."""
        if not self.problem:
            self._screen.app.show_message(str(error), "warning")
        self.problem = str(error)
        self._screen.redraw_bars()

    def status(self, theme: ThemeStyles) -> BarText | None:
        """The status bar's text, if there is something to say about the server."""
        if self._services.team is None:
            return None
        key = self._screen.app.key_label("archive.team", "t")
        if self._services.team.archive is None:
            connecting = Text("Connecting to the team's archive…", theme.muted)
            return connecting, Text(f"{key} stops", theme.muted)
        if self.problem:
            problem = Text(one_line(self.problem, 300), theme.warning)
            return problem, Text(f"{key} goes back", theme.muted)
        return None

    async def _connect(self) -> None:
        team = self._services.team
        if team is None:
            return
        try:
            await team.connect()
        except FieldtermError as error:
            self._leave()
            self._screen.app.show_message(str(error), "warning")
            return
        self.has_team = True
        self._on_switch()

    def _leave(self) -> None:
        team = self._services.team
        assert team is not None
        self._services.team = None
        self.problem = ""
        team.close()
        if team.archive:
            self._on_switch()
        self._screen.redraw_bars()

    def _refresh(self) -> None:
        team = self._services.shown_team
        if team and not team.is_slow:
            self._services.index_events.publish(IndexEvent(changed=True))

    def _redraw_footer(self) -> None:
        for screen in self._screen.app.screen_stack:
            screen.refresh_bindings()
