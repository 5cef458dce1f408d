"""Formats the archive screen's rows, its status bar, and the messages for an empty list."""

import os
import re

from rich.text import Text

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.indexing.root_summary import summarise_roots
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.chats import ChatResult, Moment
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width, left_and_right
from fieldterm.screens.widgets.people import person_prefix, with_person

_PROGRESS_BAR_WIDTH = 16
_KIND_WIDTH = 6
_KIND_LABELS = {"user": "you", "queued": "you", "thinking": "think", "failure": "error"}


def chat_row(chat: ChatInfo, width: int, theme: ThemeStyles, person_width: int = 0) -> list[Text]:
    title = person_prefix(chat.person, theme, person_width)
    if chat.source_gone:
        title.append("kept ", theme.warning)
    if chat.host:
        title.append(f"{one_line(chat.host, 16)}: ", theme.lens)
    if chat.starred:
        title.append("★ ", theme.lens)
    title.append(one_line(chat.title, 300))

    details = Text(" ").join([Text(), *_chat_columns(chat, width, theme)])
    if chat.tags:
        tags = Text("".join(f" #{one_line(tag, 40)}" for tag in chat.tags), theme.muted)
        available = width - details.cell_len - 1
        title.truncate(max(1, available // 2, available - tags.cell_len), overflow="ellipsis")
        title.append_text(tags)
    return [left_and_right(title, details, width)]


def _chat_columns(chat: ChatInfo, width: int, theme: ThemeStyles) -> list[Text]:
    """Return the columns after a chat's title. A narrow row has fewer and shorter ones."""
    date = Text(f"{local_time(chat.updated):>10}", theme.muted)
    if width < 64:
        return [date]
    project_width = min(18, max(9, width // 7))
    project = fit_width(Text(one_line(chat.project, 60), theme.muted), project_width)
    if width >= 90:
        source = fit_width(Text(chat.source, theme.faint), 11)
    else:
        source = fit_width(Text(chat.source.partition("-")[0], theme.faint), 9)
    unit = "turn " if chat.user_turns == 1 else "turns"
    turns = Text(f"{chat.user_turns:>4} {unit}", theme.faint)
    if chat.person and width < 90:  # The person takes the room of the source.
        return [project, date, turns]
    return [project, source, date, turns]


def result_heading(result: ChatResult, width: int, theme: ThemeStyles) -> Text:
    project = one_line(result.name.partition("/")[0], 16)
    details = Text(f"  {project}  {local_time(result.updated)}", theme.muted)
    title = with_person(Text(one_line(result.title, 200), theme.strong), result.person, theme)
    return left_and_right(title, details, width)


def moment_line(moment: Moment, is_selected: bool, width: int, theme: ThemeStyles) -> Text:
    line = Text.assemble(("› " if is_selected else "  ", theme.user), _moment_kind(moment, theme))
    snippet = Text(moment.snippet, "" if is_selected else theme.muted)
    for start, stop in moment.marks:
        snippet.stylize(theme.marked_word, start, stop)
    if cut := _start_of_most_marks(moment, width - line.cell_len - 2):
        snippet = Text.assemble(("…", theme.muted), snippet[cut:])
    return line + snippet


def _moment_kind(moment: Moment, theme: ThemeStyles) -> Text:
    label, style = _KIND_LABELS.get(moment.kind, moment.kind), theme.for_block_kind(moment.kind)
    if moment.person and label == "you":
        label = "user"
    if moment.address.startswith("lens:"):
        label, style = "lens", theme.lens
    elif moment.call:
        label, style = "agent", theme.muted
    elif len(label) >= _KIND_WIDTH:
        label = "note"
    return Text(label.ljust(_KIND_WIDTH), style)


def _start_of_most_marks(moment: Moment, width: int) -> int:
    """Where to start the snippet so that the most marked words fit, with some text after them."""
    snippet = moment.snippet

    def words_shown(start: int, width: int) -> int:
        marks = [mark for mark in moment.marks if start <= mark[0] and mark[1] <= start + width]
        return len({snippet[first:stop].lower() for first, stop in marks})

    starts = [0, *(space.end() for space in re.finditer(r"[ /]", snippet))]
    best = max(starts, key=lambda at: (words_shown(at, width), words_shown(at, width * 3 // 4)))
    return best if words_shown(best, width) > words_shown(0, width) else 0


def filter_text(chat: ChatInfo) -> str:
    """Return the text that the filter matches a chat by."""
    words = [chat.labelled_title]
    if chat.starred:
        words.append("starred")
    words += [chat.name, chat.source]
    if chat.host:
        words.append(f"host:{chat.host}")
    if chat.person:
        words.append(f"by:{chat.person}")
    return " ".join(words)


def progress_bar(progress: Progress, theme: ThemeStyles) -> Text:
    filled = 0
    if progress.total:
        filled = min(_PROGRESS_BAR_WIDTH, _PROGRESS_BAR_WIDTH * progress.done // progress.total)
    return Text.assemble(
        ("━" * filled, theme.user),
        ("─" * (_PROGRESS_BAR_WIDTH - filled), theme.faint),
        (f" {progress.label} {progress.percent}", theme.muted),
    )


def spelling_message(suggestion: str, accept_key: str, theme: ThemeStyles) -> Text:
    return Text.assemble(
        "Nothing found. Did you mean ",
        (one_line(suggestion, 200), theme.strong),
        "?\n\n",
        (accept_key, theme.key),
        "  search for that",
    )


def nothing_found_message(meaning_key: str, theme: ThemeStyles) -> Text:
    """Say what else to try. `meaning_key` is empty if search by meaning is on already."""
    message = Text.assemble(
        "Nothing found.\n\n",
        ("Any one word is enough, but phrases, -words and filters must all hold.", theme.muted),
    )
    if meaning_key:
        message += Text.assemble("\n\n", (meaning_key, theme.key), "  search by meaning")
    return message


def empty_team_message(team_key: str, theme: ThemeStyles) -> Text:
    return Text.assemble(
        ("No chats have been pushed to your projects yet.\n\n", theme.strong),
        "`fieldterm team status` lists the projects that you were given, and"
        " `fieldterm team push` sends your own chats.\n\n",
        (team_key, theme.key),
        "  go back to your own archive",
    )


def empty_archive_message(
    roots: list[str], skipped_count: int, add_key: str, demo_key: str, theme: ThemeStyles
) -> Text:
    """Say where fieldterm looked for chats, and what the user can do next."""
    home = os.path.expanduser("~") + "/"
    places = one_line(summarise_roots(roots).replace(home, "~/"), 400)
    skipped = ""
    if skipped_count:
        items = format_count(skipped_count, "item")
        skipped = f"{items} could not be read; `fieldterm doctor` says why.\n\n"
    return Text.assemble(
        ("No chats yet.\n\n", theme.strong),
        "fieldterm looked in ",
        (f"{places}\n\n", theme.muted),
        (skipped, theme.warning),
        (demo_key, theme.key),
        "  try the demo, a small invented archive\n",
        (add_key, theme.key),
        "  add an export, a Field document or a folder of logs",
    )
