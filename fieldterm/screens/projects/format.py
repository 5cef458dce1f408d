"""Formats the rows of the project screens."""

import os

from rich.text import Text

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.projects.overview import FileActivity, FileChange, Project
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.blame.format import SHORT_HASH
from fieldterm.screens.projects.commits import ListedCommit
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.diff_lines import path_text
from fieldterm.screens.widgets.people import person_prefix

_DAY_WIDTH = 12


def project_row(project: Project, width: int, theme: ThemeStyles) -> list[Text]:
    details = Text.assemble(
        (_count_column(len(project.folders), "folder", 3), theme.faint),
        (_count_column(project.chats, "chat", 7), theme.muted),
        (local_time(project.updated).rjust(_DAY_WIDTH), theme.muted),
    )
    return [left_and_right(Text(one_line(project.name, 200)), details, width)]


def chat_line(chat: ChatInfo, shows_day: bool, width: int, theme: ThemeStyles) -> Text:
    title = Text.assemble(
        _day_column(chat.updated, shows_day, theme),
        person_prefix(chat.person, theme),
        one_line(chat.title, 200),
    )
    return left_and_right(title, Text(_count_column(chat.user_turns, "turn"), theme.faint), width)


def commit_line(commit: ListedCommit, shows_day: bool, width: int, theme: ThemeStyles) -> Text:
    return Text.assemble(
        _day_column(commit.time, shows_day, theme),
        ("● " if commit.made_in_chat else "  ", theme.reply),
        (f"{commit.hash[:SHORT_HASH]} ", theme.faint),
        one_line(commit.subject, 400),
    )


def file_row(file: FileActivity, width: int, theme: ThemeStyles) -> list[Text]:
    details = Text.assemble(
        (_count_column(file.chats, "chat"), theme.muted),
        _line_counts(file.added, file.removed, theme),
    )
    path = path_text(file.path, width - details.cell_len - 1, theme)
    return [left_and_right(path, details, width)]


def change_line(change: FileChange, shows_day: bool, width: int, theme: ThemeStyles) -> Text:
    title = _day_column(change.time, shows_day, theme)
    title.append_text(person_prefix(change.chat.person, theme))
    if change.chat.parent:
        title.append("sub-agent ", theme.faint)
    title.append(one_line(change.chat.title, 200))
    details = Text.assemble(
        (_count_column(len(change.addresses), "edit"), theme.muted),
        _line_counts(change.added, change.removed, theme),
    )
    return left_and_right(title, details, width)


def folder_label(folder: str) -> str:
    """A folder's path, with `~` for the home folder."""
    home = os.path.expanduser("~")
    if folder.startswith(f"{home}/"):
        folder = "~" + folder.removeprefix(home)
    return one_line(folder, 400)


def _day_column(time: float, is_shown: bool, theme: ThemeStyles) -> Text:
    day = local_time(time) if is_shown else ""
    return Text.assemble((day.ljust(_DAY_WIDTH), theme.muted))


def _count_column(number: int, noun: str, digits: int = 3) -> str:
    """A count whose number lines up with those above and below it."""
    count, _, unit = format_count(number, noun).partition(" ")
    return f"{count.rjust(digits)} {unit.ljust(len(noun) + 1)}"


def _line_counts(added: int, removed: int, theme: ThemeStyles) -> Text:
    """Two columns of counts. A count of 0 is left out."""
    plus = f"+{added:,}" if added else ""
    minus = f"−{removed:,}" if removed else ""
    return Text.assemble((plus.rjust(7), theme.reply), (minus.rjust(7), theme.error))
