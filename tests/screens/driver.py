"""Driving the app as a person would, and reading what is on its screen."""

import asyncio
from contextlib import asynccontextmanager

from fieldterm.screens.app import FieldtermApp
from fieldterm.screens.dialogs import Dialog
from fieldterm.settings import Settings

SMALL, LARGE, README = (80, 24), (200, 50), (136, 30)
GIVE_UP_AFTER = 30


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return self.app.screen

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.screen._compositor.render_strips())

    @property
    def messages(self):
        return "\n".join(notice.message for notice in self.app._notifications)

    async def until(self, condition):
        async with asyncio.timeout(GIVE_UP_AFTER):
            while not condition():
                await self.pilot.pause(0.01)

    async def settle(self):
        """Until the only work left is indexing, or waits for an answer from a dialog."""

        def quiet():
            busy = [w for w in self.app.workers if not w.is_finished and w.group != "indexer"]
            return len(busy) <= sum(isinstance(s, Dialog) for s in self.app.screen_stack) and not (
                getattr(self.screen, "_saving", False)
            )

        for _ in range(2):
            await self.pilot.pause(0)
            await self.until(quiet)
        await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text, *then):
        await self.pilot.press(*text)
        await self.settle()
        await self.press(*then)


@asynccontextmanager
async def run_app(
    archive,
    size=SMALL,
    paths=(),
    demo=True,
    document=None,
    read_only=False,
    notifications=False,
    **settings,
):
    app = FieldtermApp(
        archive, Settings(**settings), [str(path) for path in paths], demo, document, read_only
    )
    async with app.run_test(size=size, notifications=notifications) as pilot:
        driver = Driver(pilot)
        await driver.settle()
        yield driver
