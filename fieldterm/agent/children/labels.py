"""How a child is described to the person, in the app and in line mode."""

import time

from fieldterm.agent.children.model import ChildInfo, ChildState
from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.cost import format_dollars
from fieldterm.chatlog.rounds import format_duration
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.stats import short_number
from fieldterm.chatlog.text import format_count, one_line

STATE_MARKS: dict[ChildState, str] = {
    "queued": "·",
    "running": "▸",
    "asking": "?",
    "done": "✓",
    "failed": "✗",
    "cancelled": "■",
    "retired": "✗",
}


def state_label(child: ChildInfo) -> str:
    """Such as `calling grep`, `done` or `failed: No answer`."""
    if child.state == "asking":
        return "needs your approval"
    if child.state == "running" and child.activity:
        return one_line(child.activity, 60)
    if child.problem and child.state != "cancelled":
        return f"{child.state}: {one_line(child.problem, 200)}"
    return child.state


def usage_label(child: ChildInfo) -> str:
    """Such as `12 s · 3 rounds · 4,200 tokens · $0.02`."""
    parts = []
    seconds = (child.ended or time.time()) - child.started
    if child.started and (child.ended or child.is_working) and seconds >= 1:
        parts.append(format_duration(int(seconds) * 1000).replace(".0 s", " s"))
    if child.rounds:
        parts.append(format_count(child.rounds, "round"))
    if child.tokens:
        parts.append(f"{short_number(child.tokens)} tokens")
    if child.cost:
        parts.append(format_dollars(child.cost))
    return " · ".join(parts)


def summary_line(child: ChildInfo) -> str:
    return f"{STATE_MARKS[child.state]} {one_line(child.title, 60)} · {state_label(child)}"


def request_as_mail(request: r.Request, is_first: bool) -> r.Mail | None:
    """A child's task, and a message that wakes it, are logged as requests. Say whose each is."""
    phrases: dict[r.SenderKind, str] = {"person": "from_person", "parent": "message"}
    for kind, phrase in phrases.items():
        opening = prompt_from("children.md", phrase, text="").strip()
        if not is_first and request.text.startswith(opening):
            return r.Mail(request.id, kind, "", "", request.text.removeprefix(opening).lstrip())
    return r.Mail(request.id, "parent", "", "", request.text) if is_first else None
