"""The rows of the archive screen: chats, search hits, and what to say when there are none."""

import os

from rich.text import Text

from fieldterm.chatlog.indexing import Progress
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.chatlog.views import local_time
from fieldterm.screens.archive.search import HITS
from fieldterm.screens.services.indexer import Indexer
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fitted, spread

_BAR_CELLS = 16


def chat_lines(chat: ChatInfo, width: int, ink: ThemeStyles) -> list[Text]:
    title = Text.assemble(("★ " * chat.starred, ink.lens), chat.title)
    if chat.host:
        title = Text.assemble((f"{one_line(chat.host, 16)}: ", ink.lens), title)
    if chat.source_gone:
        title = Text.assemble(("kept ", ink.warning), title)
    columns = [
        fitted(Text(one_line(chat.project, 60), ink.muted), min(18, max(9, width // 7))),
        fitted(
            Text(chat.source if width >= 90 else chat.source.partition("-")[0], ink.faint),
            11 if width >= 90 else 9,
        ),
        Text(f"{local_time(chat.updated):>10}", ink.muted),
        Text(f"{chat.user_turns:>4} turn{' ' if chat.user_turns == 1 else 's'}", ink.faint),
    ]
    shown = columns if width >= 64 else columns[2:3]
    details = Text(" ").join([Text(), *shown])
    if tags := Text("".join(f" #{one_line(tag, 40)}" for tag in chat.tags), ink.muted):
        room = width - details.cell_len - 1
        title.truncate(max(1, room // 2, room - tags.cell_len), overflow="ellipsis")
        title.append_text(tags)
    return [spread(title, details, width)]


def hit_lines(hit: Hit, matcher: Matcher, width: int, ink: ThemeStyles) -> list[Text]:
    kind = Text(f"{'you' if hit.kind == 'user' else hit.kind:<9}", ink.of_kind(hit.kind))
    if hit.address.startswith("lens:"):
        kind = Text("lens".ljust(9), ink.lens)
    where = Text(f"{one_line(hit.name, 28)}  {local_time(hit.time)}", ink.faint)
    snippet = Text(hit.snippet)
    for start, stop in matcher.spans(hit.snippet):
        snippet.stylize(ink.match, start, stop)
    heading = spread(Text.assemble(kind, (hit.title, ink.muted)), where, width)
    return [heading, Text.assemble(" " * 9, snippet)]


def chat_label(chat: ChatInfo) -> str:
    """What the filter looks at."""
    return (
        f"{chat.labelled_title}{' starred' * chat.starred} {chat.name} {chat.source}"
        + f" host:{chat.host}" * bool(chat.host)
    )


def progress_text(progress: Progress, ink: ThemeStyles) -> Text:
    filled = min(_BAR_CELLS, _BAR_CELLS * progress.done // progress.total) if progress.total else 0
    bar = ("━" * filled, ink.user), ("─" * (_BAR_CELLS - filled), ink.faint)
    return Text.assemble(*bar, (f" {progress.label} {progress.percent}", ink.muted))


def status(
    indexer: Indexer, searching: bool, count: int, pause: str, ink: ThemeStyles
) -> tuple[Text, Text]:
    """`count` is how many rows match what was typed, and `pause` the key that stops indexing."""
    if progress := indexer.progress:
        uncovered = "tool output" if progress.stage == "tools" else "older chats, tools"
        note = f"not searched yet: {uncovered}" if searching else f"{pause} stops"
        return progress_text(progress, ink), Text(note, ink.muted)
    if indexer.stopped:
        return Text(
            f"Indexing is stopped; search may miss things. {pause} restarts it.", ink.warning
        ), Text()
    found = Text()
    if count:
        best = searching and count == HITS
        found = Text(
            f"the best {count}" if best else format_count(count, "match", "matches"), ink.muted
        )
    skipped = f"{indexer.skipped:,} skipped: see `fieldterm doctor`" if indexer.skipped else ""
    return found, Text(skipped, ink.faint)


def suggestion(meant: str, accept_key: str, ink: ThemeStyles) -> Text:
    return Text.assemble(
        "Nothing found. Did you mean ",
        (one_line(meant, 200), ink.strong),
        "?\n\n",
        (accept_key, ink.lens + ink.strong),
        "  search for that",
    )


def welcome(roots: list[str], skipped: int, add_key: str, demo_key: str, ink: ThemeStyles) -> Text:
    home = os.path.expanduser("~") + "/"
    short = (one_line(root.replace(home, "~/", 1), 200) for root in roots)
    by_folder = {os.path.dirname(root) if root.endswith(".db") else root: None for root in short}
    places = f"{', '.join(sorted(by_folder))}\n"
    damaged = f"{format_count(skipped, 'item')} could not be read; `fieldterm doctor` says why.\n\n"
    return Text.assemble(
        ("No chats yet.\n\n", ink.strong),
        "fieldterm looked in ",
        (f"{places}\n", ink.muted),
        (damaged if skipped else "", ink.warning),
        (demo_key, ink.lens + ink.strong),
        "  try the demo, a small invented archive\n",
        (add_key, ink.lens + ink.strong),
        "  add an export, a Field document or a folder of logs",
    )
