"""The archive screen's actions that begin by asking for a name or a path."""

import os
from typing import TYPE_CHECKING

from fieldterm.chatlog.indexing.run import resolve_paths
from fieldterm.screens.dialogs import Choice, Picker, ask_until_accepted

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


async def open_by_name(app: "FieldtermApp") -> None:
    from fieldterm.screens.reader.screen import open_reader

    what = "a name or id, CHAT#LENS, or series:project/*"
    await ask_until_accepted(app, "Open", lambda name: open_reader(app, name), what)


async def add_path(app: "FieldtermApp") -> None:
    async def add(path: str) -> None:
        path = os.path.expanduser(path if os.path.exists(path) else path.strip("'\""))
        app.start_indexing(resolve_paths([path]))

    what = "the path of a log, an export or a folder"
    await ask_until_accepted(app, "Add to the archive", add, what)


async def tell_story(app: "FieldtermApp", project: str) -> None:
    from fieldterm.lenses.jobs import STORY_BRIEF
    from fieldterm.lenses.requests import LensRequest
    from fieldterm.screens.agent.jobs import write_lens
    from fieldterm.screens.lenses.opening import open_lens

    by_model: bool | None = False
    if model := app.settings.model:
        ways = [
            Choice(False, "Offline", "from the chats' own sentences"),
            Choice(True, f"By {model}"),
        ]
        by_model = await app.push_screen_wait(Picker(f"The story of {project}", ways))
    order = LensRequest("story", project, brief=STORY_BRIEF if by_model else "")
    if by_model is not None and (written := await write_lens(app, order, by_model)):
        await open_lens(app, written.top)
