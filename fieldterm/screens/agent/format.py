"""What a live chat's title, panel and status line say."""

import time
from typing import TYPE_CHECKING

from rich.text import Text

from fieldterm.agent.providers.models import SCRIPTED
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.demo.tour import WELCOME, Tour
from fieldterm.screens.agent.chat_panel import Card
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.dialogs import Choice
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.workspace.format import document_title

if TYPE_CHECKING:
    from fieldterm.screens.agent.screen import AgentChatScreen

KEEP_EDITS = "keep"
_DECISIONS = (
    Choice("once", "1  Yes, once"),
    Choice("chat", "2  Yes, always in this chat"),
    Choice("no", "3  No"),
    Choice("never", "4  No, never in this chat"),
)
REFUSAL_INDEX = 2
HOW_TO_ANSWER = "Type y, n or a number. Other words refuse, and tell the agent why."


def card(
    live: LiveChat, notice: TurnResult | None, typed: str, has_model: bool, tour: Tour | None
) -> Card:
    if approval := live.status.approval:
        return Card(approval.detail, _DECISIONS, one_line(approval.question, 200), approval.id)
    if fitting := live.commands_from(typed):
        return Card(_command_list(fitting), is_table=True)
    if live.status.activity:
        return Card("\n".join(f"queued: {one_line(text, 200)}" for text in live.tree.waiting))
    if notice and notice.choices:
        undoing = (Choice(command, "Undo those edits", command) for command in notice.choices)
        return Card(notice.reply, (Choice(KEEP_EDITS, "Keep those edits"), *undoing))
    offered = [Choice(str(n), answer) for n, answer in enumerate(live.tree.choices, 1)]
    offered += [Choice(text, text, why) for text, why in tour.upcoming()] if tour else []
    if notice:
        return Card(notice.reply, offered)
    if not (has_model or tour or offered):
        what_to_do = "Press Enter to choose a provider. Boxes and the archive work without one."
        return Card(what_to_do, heading="No model is set up yet")
    welcome = WELCOME if tour else "Ask for anything. /help lists the commands."
    return Card("" if live.tree.entries else welcome, offered)


def _command_list(commands: dict[str, str]) -> str:
    """In two columns. A command's arguments, if it has any, come before two spaces."""
    parts = [(name, *does.rpartition("  ")[::2]) for name, does in commands.items()]
    usages = {f"{name} {arguments}".rstrip(): does for name, arguments, does in parts}
    width = max(map(len, usages)) + 2
    return "\n".join(usage.ljust(width) + does for usage, does in usages.items())


def title(screen: "AgentChatScreen", ink: ThemeStyles) -> tuple[Text, Text]:
    engine, about = screen.app.engine, one_line(screen.live.title, 60)
    left = document_title(screen.app, "chat", ink, about)
    if about and not engine.is_attached:
        left.append("  the engine has stopped; sending starts it", ink.warning)
    if screen.tour:
        return left, Text(f"{SCRIPTED}: no model is called", ink.warning)
    return left, Text(one_line(screen.app.settings.model or "no model", 50), ink.muted)


def status(live: LiveChat, ink: ThemeStyles) -> tuple[Text, Text]:
    status, tree, place = live.status, live.tree, ""
    activity = "" if status.approval else status.activity
    left = f"{max(0, status.until - time.time()):.0f} s: " * bool(status.until) + activity
    if tree.tips and tree.head not in tree.tips:
        place = f"rewound · {format_count(len(tree.tips), 'branch', 'branches')}"
    elif tree.head and len(tree.tips) > 1:
        place = f"branch {tree.entries[tree.head].branch + 1} of {len(tree.tips)}"
    if status.approval and tree.waiting:
        return Text(f"queued: {one_line(tree.waiting[-1], 200)}", ink.muted), Text()
    if tree.awaited and not status.activity:
        jobs = one_line(", ".join(tree.awaited.jobs), 200)
        return Text(f"waiting for {jobs}…", ink.lens), Text("/stop-waiting", ink.muted)
    style = ink.warning if status.until else ink.reply
    return Text(one_line(left, 200) + "…" * bool(activity), style), Text(place, ink.muted)
