"""Building the command that continues a chat, or that starts a new one in its folder."""

import os
import shlex
import shutil
from typing import NamedTuple

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources import readers
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import escape_controls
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
    gone = "Its own program no longer has it." if chat.source_gone else ""
    return _in_folder_of(chat, command, gone)


def starting_programs() -> dict[str, tuple[str, ...]]:
    """The programs that can be started with a first message, each with its command."""
    commands = [reader.start_command for reader in readers() if reader.start_command]
    return {command[0]: command for command in sorted(commands)}


def build_start_command(
    archive: Archive, chat: ChatInfo, message: str, program: str = ""
) -> ResumeCommand:
    """Build the command for a new chat in this one's folder, by default in the same program."""
    chat = _top_level_chat(archive, chat)
    programs = starting_programs()
    own = next((reader.start_command for reader in readers() if reader.name == chat.source), ())
    start = programs.get(program, ()) if program else own
    if not start:
        unable = f"'{program}'" if program else f"The program that wrote this {chat.source} chat"
        raise FieldtermError(
            f"{unable} cannot be started from a hand-over. "
            f"Give --to with one of {', '.join(programs)}."
        )
    if not chat.folder.isprintable():
        raise FieldtermError("This chat's folder is not one that a program would have given it.")
    return _in_folder_of(chat, [*start, escape_controls(message)])


def _in_folder_of(chat: ChatInfo, command: list[str], obstacle: str = "") -> ResumeCommand:
    line = shlex.join(command)
    if chat.folder:
        line = f"cd -- {shlex.quote(chat.folder)} && {line}"
    if chat.host:
        line = shlex.join(["ssh", "-t", chat.host, line])
    program = shutil.which(command[0])
    obstacle = f"It is on {chat.host}." if chat.host else obstacle or _folder_obstacle(chat)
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


def _folder_obstacle(chat: ChatInfo) -> str:
    if chat.folder and not (os.path.isabs(chat.folder) and os.path.isdir(chat.folder)):
        return "Its folder is not on this machine."
    return ""
