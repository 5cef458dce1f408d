"""Copying from the app, by the best way that there is to the person's clipboard, or to a file."""

import socket
from typing import TYPE_CHECKING

from fieldterm import clipboard
from fieldterm.files import write_atomically
from fieldterm.folders import data_folder
from fieldterm.settings import is_over_ssh
from fieldterm.voice import relay
from fieldterm.voice.messages import Copy

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp


async def copy(app: "FieldtermApp", text: str, what: str) -> None:
    if app.settings.clipboard == "file":
        await save(app, text)
    elif isinstance(relay.claim_socket(), socket.socket) and len(text) <= relay.MAX_COPY_CHARS:
        app.dictating.talk.dictation.send(Copy(text))
        app.tell(f"Copied {what}")
    elif not is_over_ssh() and await app.in_thread(clipboard.set_on_this_machine, text):
        app.tell(f"Copied {what}")
    elif len(text.encode(errors="replace")) > clipboard.LONGEST_BY_TERMINAL:
        await save(app, text, "That is too long for a terminal to copy. ")
    elif clipboard.terminal_cannot_copy():
        await save(app, text, "This terminal cannot copy. ")
    else:
        app.write_to_terminal(clipboard.osc52(text))
        await app.in_thread(clipboard.set_through_tmux, text)
        fallback = app.key_for("app.save_copy", "f6")
        app.tell(f"Copied {what}\nIf your terminal did not take it, {fallback} saves it to a file.")


async def save(app: "FieldtermApp", text: str, why: str = "") -> None:
    path = data_folder() / "copied.txt"
    await app.in_thread(write_atomically, path, text.encode(errors="replace"))
    app.tell(f"{why}Saved in {path}", "warning")
