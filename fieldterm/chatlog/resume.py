"""Building the command that continues a chat in the program that wrote it."""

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
    """The folder in which to run the command."""
    line: str
    """The whole command as one line, for a person to paste into a shell."""
    obstacle: str
    """Why it cannot be run from here, or "" if it can."""


def build_resume_command(archive: Archive, chat: ChatInfo) -> ResumeCommand:
    """Build the command for a chat, or for a sub-agent the command of the chat that started it."""
    chat = _top_level_chat(archive, chat)
    reader = next((reader for reader in readers() if reader.name == chat.source), None)
    command = reader.resume_command(chat) if reader else []
    if not command:
        raise FieldtermError(f"A chat from {chat.source} has no command that resumes it.")
    if not _is_safe(command, chat):
        raise FieldtermError(
            "This chat's id or folder is not one that a program would have given it."
        )
    line = shlex.join(command)
    if chat.folder:
        line = f"cd -- {shlex.quote(chat.folder)} && {line}"
    if chat.host:
        line = shlex.join(["ssh", "-t", chat.host, line])
    program = shutil.which(command[0])
    obstacle = _obstacle(chat)
    if program:
        command = [os.path.abspath(program), *command[1:]]
    elif not obstacle:
        obstacle = f"`{command[0]}` is not on the PATH."
    return ResumeCommand(command, chat.folder, line, obstacle)


def _top_level_chat(archive: Archive, chat: ChatInfo) -> ChatInfo:
    seen = {chat.id}
    while chat.parent and chat.parent not in seen:
        parent = archive.get(chat.parent)
        if parent is None:
            break
        seen.add(parent.id)
        chat = parent
    return chat


def _is_safe(command: list[str], chat: ChatInfo) -> bool:
    """Whether no text from the log, which anyone may have written, acts as an option or escape."""
    if not "".join((*command, chat.folder)).isprintable():
        return False
    from_log = (chat.source_id, chat.title, *chat.aliases)
    return not any(word.startswith("-") and word in command[1:] for word in from_log)


def _obstacle(chat: ChatInfo) -> str:
    if chat.host:
        return f"It is on {chat.host}."
    if chat.source_gone:
        return "Its own program no longer has it."
    if chat.folder and not (os.path.isabs(chat.folder) and os.path.isdir(chat.folder)):
        return "Its folder is not on this machine."
    return ""
