"""A worker is cancelled only after its screen's widgets are gone, so it can miss them."""

import asyncio

import pytest
from textual.widget import Widget
from textual.worker import WorkerFailed

from fieldterm.screens.base_screen import BaseScreen
from tests.screens.driver import run_app


class SlowToClose(Widget):
    """It holds its screen half closed until the worker has looked for a widget."""

    def __init__(self):
        super().__init__()
        self.is_leaving, self.was_missed = asyncio.Event(), asyncio.Event()

    async def on_unmount(self):
        self.is_leaving.set()
        await self.was_missed.wait()


async def test_a_worker_that_misses_a_widget_of_a_closing_screen_ends_quietly(archive):
    async with run_app(archive) as app:
        screen, widget = BaseScreen(), SlowToClose()
        await app.app.push_screen(screen)
        await screen.mount(widget)

        async def load():
            await widget.is_leaving.wait()
            widget.was_missed.set()
            screen.query_one("#gone")

        worker = app.app.start_worker(screen, load)
        await app.app.pop_screen()
        await worker.wait()
        assert app.app.is_running and not app.messages


async def test_a_missing_widget_of_an_open_screen_is_still_an_error(archive):
    with pytest.raises(WorkerFailed, match="#gone"):
        async with run_app(archive) as app:

            async def load():
                app.screen.query_one("#gone")

            await app.app.start_worker(app.screen, load).wait()
