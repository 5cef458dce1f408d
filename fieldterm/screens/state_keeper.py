"""Saves the app's state while it runs, and opens the saved screens when it starts."""

import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import dropwhile
from types import FrameType

from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.reopening import reopen
from fieldterm.screens.saved_state.model import Location
from fieldterm.screens.saved_state.store import StateStore

_CHECK_SECONDS = 0.5


class StateKeeper:
    def __init__(
        self,
        app: BaseApp,
        store: StateStore,
        hidden_screens: Callable[[], Iterable[object]],
        is_reconnection: bool,
    ) -> None:
        """`hidden_screens` gives the screens that keep their contents while they are closed."""
        self._app = app
        self._store = store
        self._hidden_screens = hidden_screens
        self._has_warned = False
        self._has_ended = False
        self._is_reconnection = is_reconnection
        self._is_reopening = False
        app.services.app_state = store.load()

    @property
    def drops_keys(self) -> bool:
        """Keys typed while the link was down would be commands to whichever screen opens first."""
        return self._is_reconnection and (self._is_reopening or self._is_screen_loading())

    def start(self, names_document: bool, names_archive: bool) -> None:
        """Open the saved screens, and keep the state saved from now on.

        A command line that names a document asks for its workspace, and one that names only paths
        or the team asks for the list of chats. A reconnection repeats the command line, and so
        asks for neither.
        """
        app = self._app
        screens = app.services.app_state.screens
        if not self._is_reconnection:
            if names_document and Location("workspace") not in screens:
                screens = [Location("workspace")]
            elif names_archive and not names_document:
                screens = []
        self._is_reopening = True
        app.start_worker(app, lambda: self._reopen_all(screens))
        if app.services.app_state.uses_engine:
            app.start_worker(app, self._join_running_engine)
        app.set_interval(_CHECK_SECONDS, self._save_if_changed)
        if not app.is_headless:
            # Not the loop's handlers: on a frozen link the loop may be stuck in a write.
            for number in (signal.SIGHUP, signal.SIGTERM):
                if signal.getsignal(number) != signal.SIG_IGN:
                    signal.signal(number, self._save_and_die)

    def finish(self) -> None:
        """Save for the last time, before the screens are closed."""
        self._collect()
        self._has_ended = True
        with suppress(OSError):
            self._store.write()

    async def _reopen_all(self, screens: list[Location]) -> None:
        try:
            for location in screens:
                try:
                    await reopen(self._app, location)
                except FieldtermError as error:
                    self._app.show_message(f"A screen cannot be opened again: {describe(error)}")
        finally:
            self._is_reopening = False

    async def _join_running_engine(self) -> None:
        """Connect whichever screen is open, so that an agent that waits leaves its mark on it."""
        from fieldterm.engine.client import connect_to_socket
        from fieldterm.engine.protocol import ListBoxes

        services = self._app.services
        if probe := await self._app.run_locally(connect_to_socket, services.document_path):
            probe.close()
            await services.engine.call(ListBoxes())

    def _is_screen_loading(self) -> bool:
        screen = self._app.screen if self._app.screen_stack else None
        return isinstance(screen, BaseScreen) and screen.is_restoring

    def _collect(self) -> bool:
        """Ask the screens for their state. Returns whether it has changed."""
        app = self._app
        if self._has_ended or self._is_reopening or not app.screen_stack:
            return False
        state = app.services.app_state
        for screen in {*app.screen_stack, *self._hidden_screens()}:
            if isinstance(screen, BaseScreen) and screen.is_mounted:
                screen.remember(state)
        open_screens = [screen for screen in app.screen_stack if isinstance(screen, BaseScreen)]
        if app.services.team and app.services.team.archive:  # The next start must need no server.
            open_screens = list(dropwhile(lambda screen: not screen.IN_WORKSPACE, open_screens))
        state.screens = [location for screen in open_screens if (location := screen.location())]
        state.uses_engine = app.services.has_engine
        return self._store.update(state)

    def _save_if_changed(self) -> None:
        if self._collect():
            self._app.start_worker(self._app, self._write)

    async def _write(self) -> None:
        try:
            await self._app.run_locally(self._store.write)
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                message = f"Your place and unsent text cannot be saved: {describe(error)}"
                self._app.show_message(message, "warning")

    def _save_and_die(self, number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_IGN)  # A hang-up often comes twice.
        try:
            self.finish()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
