"""Copies text by the best available route to the user's clipboard, or else saves it to a file."""

import socket
from collections.abc import Callable

from fieldterm import clipboard
from fieldterm.files import write_atomically
from fieldterm.folders import data_folder
from fieldterm.screens.base_app import BaseApp
from fieldterm.settings import is_over_ssh
from fieldterm.text import clean_text
from fieldterm.voice import relay


async def copy_text(
    app: BaseApp, text: str, description: str, send_over_relay: Callable[[str], None]
) -> None:
    """Copy `text`. `send_over_relay` is used when the user connected with `fieldterm ssh`."""
    copied = f"Copied {description}"
    if app.services.settings.clipboard == "file":
        await save_to_file(app, text)
    elif isinstance(relay.claim_socket(), socket.socket) and len(text) <= relay.MAX_COPY_CHARS:
        send_over_relay(text)
        app.show_message(copied)
    elif not is_over_ssh() and await app.run_locally(clipboard.set_on_this_machine, text):
        app.show_message(copied)
    elif len(clean_text(text).encode()) > clipboard.MAX_TERMINAL_BYTES:
        await save_to_file(app, text, reason="That is too long for a terminal to copy. ")
    elif clipboard.terminal_cannot_copy():
        await save_to_file(app, text, reason="This terminal cannot copy. ")
    else:
        app.write_to_terminal(clipboard.osc52(text))
        await app.run_locally(clipboard.set_through_tmux, text)
        save_key = app.key_label("app.save_copy", "f6")
        app.show_message(
            f"{copied}\nIf it did not reach your clipboard, {save_key} saves it to a file."
        )


async def save_to_file(app: BaseApp, text: str, reason: str = "") -> None:
    path = data_folder() / "copied.txt"
    await app.run_locally(write_atomically, path, clean_text(text))
    app.show_message(f"{reason}Saved in {path}", "warning")
