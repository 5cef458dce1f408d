"""Formats the workspace's headings, its builds bar, and the messages for an empty tree."""

from collections.abc import Mapping

from rich.text import Text

from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.engine.format import format_box_status
from fieldterm.engine.protocol import BUSY_STATES, Box, StudiesChanged
from fieldterm.errors import describe
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText
from fieldterm.screens.workspace.box_tree import state_style

_MIN_SHOWN_SECONDS = 10


def code_heading(
    box: Box | None, boxes_by_id: Mapping[str, Box], is_dirty: bool, theme: ThemeStyles
) -> BarText:
    if box is None:
        return Text(), Text()
    left = Text(one_line(box.name, 80), theme.strong + theme.user)
    if box.parents:
        parents = ", ".join(boxes_by_id[parent].name for parent in box.parents)
        left.append(f"  ← {one_line(parents, 80)}", theme.faint)
    return left, Text("not saved yet" if is_dirty else "", theme.muted)


def output_heading(box: Box | None, theme: ThemeStyles) -> BarText:
    if box is None:
        return Text(), Text()
    status = format_box_status(box)
    if box.seconds >= _MIN_SHOWN_SECONDS and box.state not in BUSY_STATES:
        status += f" · {box.seconds:.0f} s"
    return Text("output", theme.muted), Text(status, state_style(box, theme))


def builds_bar(summary: StudiesChanged, builds_key: str, theme: ThemeStyles) -> BarText:
    running = []
    for attempt in summary.running:
        progress = "" if attempt.progress is None else f" {attempt.progress:.0%}"
        running.append(f"▶ {attempt.stage}{progress}")
    right = Text()
    if summary.reviews:
        right.append(f"! {summary.reviews} to review  ", theme.warning)
    right.append(f"{builds_key} shows builds", theme.muted)
    return Text("  ".join(running), theme.lens), right


def open_failed_message(error: Exception, theme: ThemeStyles) -> Text:
    return Text.assemble(
        ("The document could not be opened.\n\n", theme.strong),
        (escape_controls(describe(error)), theme.error),
    )


def no_boxes_message(new_key: str, chat_key: str, theme: ThemeStyles) -> Text:
    return Text.assemble(
        ("No boxes yet.\n\n", theme.strong),
        "A box is a piece of Python that stays live beside your archive, and goes on running"
        " if your connection drops.\n\n",
        (new_key, theme.key),
        "  makes one. Then try  ",
        ("archive.chats()", theme.code),
        "\n",
        (chat_key, theme.key),
        "  asks the agent to make one",
    )
