"""Going on with a chat in the program that wrote it."""

import os
import shlex
import shutil
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.store import Archive
from fieldterm.errors import FieldtermError


class ResumeCommand(NamedTuple):
    command: list[str]
    folder: str
    line: str
    """For a person to paste into a shell."""
    obstacle: str
    """Why it cannot be run from here; empty if it can."""


def build_resume_command(archive: Archive, chat: ChatInfo) -> ResumeCommand:
    """A sub-agent's is that of the chat that started it."""
    seen = {chat.id}
    while chat.parent and chat.parent not in seen and (above := archive.get(chat.parent)):
        seen.add((chat := above).id)
    reader = next((reader for reader in readers() if reader.name == chat.source), None)
    if not (command := reader.resume_command(chat) if reader else []):
        raise FieldtermError(f"A chat from {chat.source} has no command that resumes it.")
    # These come from a file that anyone may have written, and must not pass for options.
    given = chat.source_id, chat.title, *chat.aliases
    if not "".join((*command, chat.folder)).isprintable() or any(
        word.startswith("-") and word in command[1:] for word in given
    ):
        raise FieldtermError(
            "This chat's id or folder is not one that a program would have given it."
        )
    line = shlex.join(command)
    line = f"cd -- {shlex.quote(chat.folder)} && {line}" if chat.folder else line
    program, obstacle = shutil.which(command[0]), ""
    if chat.host:
        line, obstacle = shlex.join(["ssh", "-t", chat.host, line]), f"It is on {chat.host}."
    elif chat.source_gone:
        obstacle = "Its own program no longer has it."
    elif chat.folder and not (os.path.isabs(chat.folder) and os.path.isdir(chat.folder)):
        obstacle = "Its folder is not on this machine."
    elif program is None:
        obstacle = f"`{command[0]}` is not on the PATH."
    found = [os.path.abspath(program), *command[1:]] if program else command
    return ResumeCommand(found, chat.folder, line, obstacle)
