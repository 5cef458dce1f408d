"""The archive screen's actions that begin with a dialog."""

import os

from fieldterm.chatlog.indexing.run import resolve_paths
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted


async def open_by_name(app: BaseApp) -> None:
    placeholder = "a name or id, CHAT#LENS, or series:project/*"
    await prompt_until_accepted(app, "Open", app.navigator.open_chat, placeholder)


async def add_path(app: BaseApp) -> None:
    async def add(path: str) -> None:
        if not os.path.exists(path):
            path = path.strip("'\"")  # Terminals quote the path of a file that is dropped on them.
        app.start_indexing(resolve_paths([os.path.expanduser(path)]))

    placeholder = "the path of a log, an export or a folder"
    await prompt_until_accepted(app, "Add to the archive", add, placeholder)


async def open_any_lens(app: BaseApp) -> None:
    """Let the user choose from all the lenses in the archive, and open the chosen one."""

    def list_lenses() -> list[Choice[str]]:
        titles = {chat.id: chat.title for chat in app.services.archive.chats(sub_agents=True)}
        return [
            Choice(
                f"{lens.chat_id}#{lens.name}",
                f"{lens.chat_name}#{lens.name}",
                " · ".join(filter(None, [lens.person, titles.get(lens.chat_id)])),
            )
            for lens in app.services.library.lenses()
        ]

    choices = await app.run_in_thread(list_lenses)
    if not choices and app.services.shown_team:
        app.show_message("Nobody has pushed a lens yet.")
        return
    if not choices:
        draft_key = app.key_label("lens.draft", "d")
        story_key = app.key_label("archive.story", "S")
        app.show_message(
            f"No lenses yet. Press {story_key} on a chat for the story of its project,"
            f" or open a chat and press {draft_key} to draft one."
        )
        return
    if lens_id := await app.push_screen_wait(Picker("Lenses", choices)):
        await app.navigator.open_lens(lens_id)
