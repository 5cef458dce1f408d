"""Walk through the demo with whichever fieldterm is installed."""

import asyncio

import fieldterm
from fieldterm.chatlog.store import Archive
from fieldterm.demo import install_demo
from fieldterm.screens.app import FieldtermApp
from fieldterm.screens.lenses.viewer import LensViewer
from fieldterm.settings import Settings


async def main() -> None:
    assert "site-packages" in fieldterm.__file__
    with Archive.open() as archive:
        install_demo(archive)
        app = FieldtermApp(archive, Settings(theme="high-contrast"), demo=True)
        async with app.run_test() as pilot:
            for key in ("enter", "z"):
                await pilot.press(key)
                await app.workers.wait_for_complete()
            assert isinstance(app.screen, LensViewer)
            assert app.theme == "high-contrast"


asyncio.run(main())
