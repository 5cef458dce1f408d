"""Builds the card and the status bar of the chat with the agent."""

import time

from rich.text import Text

from fieldterm.agent.checkout.location import REPO_COMMAND
from fieldterm.agent.children.labels import summary_line
from fieldterm.agent.types import Approval, TurnResult
from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.demo.tour import WELCOME, Tour
from fieldterm.screens.agent.chat_panel import Card
from fieldterm.screens.agent.live_chat import LiveChat
from fieldterm.screens.dialogs import Choice
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText

KEEP_EDITS = "keep"
"""The value of the choice that declines what a rewind or another move has offered."""

_MAX_CHILDREN_LINES = 4
_APPROVAL_CHOICES = (
    Choice("once", "1  Yes, once"),
    Choice("chat", "2  Yes, always in this chat"),
    Choice("no", "3  No"),
    Choice("never", "4  No, never in this chat"),
)
_UNDO_CHOICE = Choice("undo", "5  No, and undo the edits")
_REFUSAL = Choice("no", "n  No")


def build_card(
    live: LiveChat,
    command_result: TurnResult | None,
    typed: str,
    has_model: bool,
    tour: Tour | None,
) -> Card:
    """Return the most urgent thing that the panel has to show."""
    if approval := live.status.approval:
        heading = one_line(approval.question, 200)
        answers = _answers(approval)
        return Card(approval.detail, answers, heading, approval.id, diffs=approval.diffs)
    if commands := live.commands_starting_with(typed):
        return Card(_command_table(commands), is_table=True)
    if live.status.activity:
        queued = [f"queued: {one_line(text, 200)}" for text in live.tree.waiting]
        children = _children_lines(live)
        return Card("\n".join([*children, *queued]), is_table=bool(children))
    if command_result and command_result.choices:
        return Card(command_result.reply, _restore_choices(command_result.choices[0]))

    choices = [Choice(str(number), answer) for number, answer in enumerate(live.tree.choices, 1)]
    if tour:
        choices += [Choice(message, message, detail) for message, detail in tour.upcoming()]
    if command_result:
        return Card(command_result.reply, choices)
    if not (has_model or tour or choices):
        advice = "Press Enter to choose a provider. Boxes and the archive work without one."
        return Card(advice, heading="No model is set up yet")
    if live.tree.entries:
        return Card("\n".join(_children_lines(live)), choices, is_table=True)
    return Card(WELCOME if tour else "Ask for anything. /help lists the commands.", choices)


def _children_lines(live: LiveChat) -> list[str]:
    lines = [summary_line(child) for child in live.working_children]
    if len(lines) > _MAX_CHILDREN_LINES:
        shown = _MAX_CHILDREN_LINES - 1
        return [*lines[:shown], f"  and {len(lines) - shown} more"]
    return lines


def _answers(approval: Approval) -> list[Choice[str]]:
    if approval.secret:
        return [_REFUSAL]
    if approval.is_once_only:  # The first is selected, so Enter alone refuses.
        return [_REFUSAL, Choice("once", "y  Yes, once")]
    answers = list(_APPROVAL_CHOICES)
    if approval.can_undo:
        answers.append(_UNDO_CHOICE)
    if approval.always:
        answers.append(Choice("always", "a  Yes, always in this folder", approval.always))
    return answers


def _restore_choices(command: str) -> list[Choice[str]]:
    """Return the choices after a move in the chat's tree. `command` is what is on offer."""
    name, _, argument = command.partition(" ")
    if name == "/undo-edits":
        keep, restore = "Keep those edits", "Undo those edits"
    elif name == REPO_COMMAND:
        keep, restore = "Go on without it", "Let the agent work there"
    elif name == "/memory":
        keep, restore = "Not now, or only some", "Remember all of these"
    elif name == "/trust":
        keep, restore = "Do not trust these files", "Trust these files"
    else:
        what = " and ".join(argument.split())
        keep, restore = f"Keep the {what} as they are", f"Bring the {what} to this branch"
    return [Choice(KEEP_EDITS, keep), Choice(command, restore, command)]


def status_bar(
    live: LiveChat, boxes_key: str, theme: ThemeStyles, default_mode: str = "default"
) -> BarText:
    status = live.status
    tree = live.tree
    if status.approval and tree.waiting:
        return Text(f"queued: {one_line(tree.waiting[-1], 200)}", theme.muted), Text()
    if tree.awaited and not status.activity:
        builds = one_line(", ".join(tree.awaited.jobs), 200)
        waiting = Text(f"waiting for {builds}…", theme.lens)
        # This wait can take hours, so it is not redrawn for each second.
        waiting.append(_elapsed(tree.updated, min_seconds=60), theme.muted)
        return waiting, Text("/stop-waiting", theme.muted)
    if status.behind:
        waiting = Text(f"waiting for {one_line(status.behind, 40)} to finish…", theme.warning)
        waiting.append(_elapsed(status.since), theme.muted)
        return waiting, Text(f"{boxes_key} goes to the boxes", theme.muted)

    left = Text()
    if status.until:
        countdown = f"{max(0, status.until - time.time()):.0f} s"
        left = Text(f"{countdown}: {one_line(status.activity, 200)}…", theme.warning)
    elif status.activity and not status.approval:
        left = Text(f"{one_line(status.activity, 60)}…", theme.reply)
        left.append(_elapsed(status.since), theme.muted)
    jobs = f"{format_count(status.jobs, 'job')} running (/jobs)" if status.jobs else ""
    children = f"{format_count(status.children, 'sub-agent')} working" if status.children else ""
    scheduled = f"{status.scheduled} scheduled (/schedule)" if status.scheduled else ""
    labels = [children, jobs, scheduled, _branch_label(tree)]
    right = Text(" · ".join(filter(None, labels)), theme.muted)
    return left, _with_mode(right, status.mode or default_mode, theme)


def _with_mode(label: Text, mode: str, theme: ThemeStyles) -> Text:
    if mode == "default":
        return label
    style = theme.warning if mode in ("yolo", "unattended") else theme.muted
    parts = [part for part in (label, Text(f"{mode} mode", style)) if part]
    return Text(" · ", theme.muted).join(parts)


def _elapsed(since: float, min_seconds: int = 2) -> str:
    """Format the time since a moment, or nothing if it is too short to be worth showing."""
    seconds = int(time.time() - since) if since else 0
    if seconds < min_seconds:
        return ""
    return f" {seconds} s" if seconds < 60 else f" {format_duration(1000 * seconds)}"


def _branch_label(tree: LogTree) -> str:
    if tree.tips and tree.head not in tree.tips:
        place = "rewound" if tree.head or tree.rewound_from else "new chat"
        return f"{place} · {format_count(len(tree.tips), 'branch', 'branches')}"
    if tree.head and len(tree.tips) > 1:
        return f"branch {tree.entries[tree.head].branch + 1} of {len(tree.tips)}"
    return ""


def _command_table(commands: dict[str, str]) -> str:
    """Format commands in two columns: the command with its arguments, and its description."""
    descriptions = {}
    for name, help_text in commands.items():
        # A help text starts with the command's arguments and two spaces, if it has arguments.
        arguments, _, description = help_text.rpartition("  ")
        descriptions[f"{name} {arguments}".rstrip()] = description
    width = max(len(usage) for usage in descriptions) + 2
    return "\n".join(usage.ljust(width) + text for usage, text in descriptions.items())
