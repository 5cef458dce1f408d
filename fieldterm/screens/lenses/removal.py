"""The dialogs that rename and delete a lens."""

from fieldterm.chatlog.chat import Chat
from fieldterm.lenses.removal import delete_lens, full_name, lenses_above, rename_lens
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent, prompt_until_accepted


async def ask_and_rename(app: BaseApp, chat: Chat, name: str) -> str | None:
    """Return the lens's new name, or None if it was not renamed."""
    library = app.services.library
    above = await app.run_in_thread(lenses_above, library, chat, name)
    if above.over_series:
        notes = [f"{full_name(entry)} will be stale." for entry in above.over_series]
        choices = [Choice(False, "Keep its name"), Choice(True, "Rename it")]
        if not await app.push_screen_wait(Consent(f"Rename the lens '{name}'?", choices, notes)):
            return None
    new_name = None

    async def rename(typed: str) -> None:
        nonlocal new_name
        if typed != name:
            await app.run_in_thread(rename_lens, library, chat, name, typed)
            new_name = typed

    await prompt_until_accepted(app, f"Rename the lens '{name}'", rename, value=name)
    return new_name


async def ask_and_delete(app: BaseApp, chat: Chat, name: str) -> bool:
    """Return whether the lens was deleted."""
    library = app.services.library
    above = await app.run_in_thread(lenses_above, library, chat, name)
    notes = [f"{full_name(entry)} will be deleted too." for entry in above.stacked]
    notes += [f"{full_name(entry)} will be stale." for entry in above.over_series]
    choices = [Choice(False, "Keep it"), Choice(True, "Delete it")]
    if not await app.push_screen_wait(Consent(f"Delete the lens '{name}'?", choices, notes)):
        return False
    await app.run_in_thread(delete_lens, library, chat, name)
    app.show_message(f"Deleted '{name}'. Its text is kept as a previous version.")
    return True
