"""Helpers that run the app, press keys as a user would, and read what is on its screen."""

import asyncio
from contextlib import asynccontextmanager

from fieldterm.screens.app import FieldtermApp
from fieldterm.screens.dialogs import Dialog
from fieldterm.screens.reader.screen import ReaderScreen
from fieldterm.settings import Settings

SMALL, LARGE, README = (80, 24), (200, 50), (136, 30)
TIMEOUT_SECONDS = 60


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
        """The text of the notifications that are showing."""
        return "\n".join(notification.message for notification in self.app._notifications)

    async def until(self, condition):
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while not condition():
                    await self.pilot.pause(0.01)
        except TimeoutError:
            raise AssertionError(f"Still waiting, at:\n{self.text}\n{self.messages}") from None

    async def settle(self):
        """Wait until every worker has finished, except the indexer and those awaiting a dialog."""

        def is_idle():
            busy = [w for w in self.app.workers if not w.is_finished and w.group != "indexer"]
            dialogs = [screen for screen in self.app.screen_stack if isinstance(screen, Dialog)]
            return len(busy) <= len(dialogs) and not getattr(self.screen, "is_saving", False)

        for _ in range(2):
            await self.pilot.pause(0)
            await self.until(is_idle)
        await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text, *then):
        await self.press(*text[:1])  # It may open the field that the rest is meant for.
        await self.pilot.press(*text[1:])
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


@asynccontextmanager
async def run_workspace(archive, boxes, size=SMALL, **options):
    async with run_app(archive, size, demo=False, document=str(boxes.folder), **options) as app:
        await app.until(lambda: getattr(app.screen, "workspace", None))
        await app.settle()
        yield app


async def wait_for_text(app, text):
    await app.until(lambda: text in app.text)


async def open_in_reader(app, chat):
    await app.app.push_screen(ReaderScreen(chat, [], None, None))
    await app.settle()


def matches_snapshot(snap_compare, archive, scene, size, document=None, **settings):
    """Run the coroutine `scene` on the app, and compare the screen with its snapshot."""

    async def play(pilot):
        app = Driver(pilot)
        await app.settle()
        await scene(app)

    app = FieldtermApp(archive, Settings(**settings), demo=True, document=document)
    return snap_compare(app, terminal_size=size, run_before=play)
