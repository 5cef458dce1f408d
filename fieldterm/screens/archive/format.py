"""Formats the archive screen's rows, its status bar, and the messages for an empty list."""

import os

from rich.text import Text

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width, left_and_right

_PROGRESS_BAR_WIDTH = 16
_KIND_WIDTH = 9


def chat_row(chat: ChatInfo, width: int, theme: ThemeStyles) -> list[Text]:
    title = Text()
    if chat.source_gone:
        title.append("kept ", theme.warning)
    if chat.host:
        title.append(f"{one_line(chat.host, 16)}: ", theme.lens)
    if chat.starred:
        title.append("★ ", theme.lens)
    title.append(chat.title)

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
    return [project, source, date, Text(f"{chat.user_turns:>4} {unit}", theme.faint)]


def hit_row(hit: Hit, matcher: Matcher, width: int, theme: ThemeStyles) -> list[Text]:
    if hit.address.startswith("lens:"):
        kind = Text("lens".ljust(_KIND_WIDTH), theme.lens)
    else:
        label = "you" if hit.kind == "user" else hit.kind
        kind = Text(label.ljust(_KIND_WIDTH), theme.for_block_kind(hit.kind))
    chat_and_date = Text(f"{one_line(hit.name, 28)}  {local_time(hit.time)}", theme.faint)
    heading = left_and_right(Text.assemble(kind, (hit.title, theme.muted)), chat_and_date, width)
    snippet = Text(hit.snippet)
    for start, stop in matcher.spans(hit.snippet):
        snippet.stylize(theme.match, start, stop)
    return [heading, Text.assemble(" " * _KIND_WIDTH, snippet)]


def filter_text(chat: ChatInfo) -> str:
    """Return the text that the filter matches a chat by."""
    words = [chat.labelled_title]
    if chat.starred:
        words.append("starred")
    words += [chat.name, chat.source]
    if chat.host:
        words.append(f"host:{chat.host}")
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


def empty_archive_message(
    roots: list[str], skipped_count: int, add_key: str, demo_key: str, theme: ThemeStyles
) -> Text:
    """Say where fieldterm looked for chats, and what the user can do next."""
    home = os.path.expanduser("~") + "/"
    folders = set()
    for root in roots:
        path = one_line(root.replace(home, "~/", 1), 200)
        folders.add(os.path.dirname(path) if path.endswith(".db") else path)
    skipped = ""
    if skipped_count:
        items = format_count(skipped_count, "item")
        skipped = f"{items} could not be read; `fieldterm doctor` says why.\n\n"
    return Text.assemble(
        ("No chats yet.\n\n", theme.strong),
        "fieldterm looked in ",
        (f"{', '.join(sorted(folders))}\n\n", theme.muted),
        (skipped, theme.warning),
        (demo_key, theme.key),
        "  try the demo, a small invented archive\n",
        (add_key, theme.key),
        "  add an export, a Field document or a folder of logs",
    )
