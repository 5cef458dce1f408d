"""Choosing a lens, and opening it in the viewer."""

from typing import TYPE_CHECKING

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.lenses.levels import load_chain
from fieldterm.screens.lenses.viewer import LensViewer

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


async def open_lens(
    app: "FieldtermApp",
    name: str,
    address: str | None = None,
    matcher: Matcher | None = None,
    *,
    below: Chat | None = None,
    citing: str | None = None,
) -> None:
    """Open `CHAT#LENS` at one of its blocks, or at the one `citing` an address below."""
    levels = await app.in_thread(load_chain, app.library, name, below)
    address = address or next(iter(levels[0].cited_by.get(citing or "", [])), None)
    if address:
        levels[0].chat.locate(address)
    await app.push_screen(LensViewer(levels, address, matcher))


async def choose_any_lens(app: "FieldtermApp") -> None:
    def choices() -> list[Choice[str]]:
        titles = {chat.id: chat.title for chat in app.archive.chats(sub_agents=True)}
        return [
            Choice(f"{e.chat_id}#{e.name}", f"{e.chat_name}#{e.name}", titles.get(e.chat_id, ""))
            for e in app.library.lenses()
        ]

    if not (listed := await app.in_thread(choices)):
        app.tell(
            f"No lenses yet. Open a chat and press {app.key_for('lens.draft', 'd')} to draft one."
        )
    elif name := await app.push_screen_wait(Picker("Lenses", listed)):
        await open_lens(app, name)
