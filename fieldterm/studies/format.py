"""Text for stages, attempts and reviews, which the screens and the commands share."""

import difflib
import time
from typing import Literal

import msgspec

from fieldterm.chatlog.text import format_count
from fieldterm.chatlog.views import local_time
from fieldterm.studies.types import Attempt, AttemptDetails, PruneResult, Review, Stage

StyledLine = tuple[Literal["plain", "heading", "old", "new"], str]
"""A style and its text, which may have several lines."""
_BLANK: StyledLine = ("plain", "")
_ELLIPSIS: StyledLine = ("plain", "  …")
_DIFF_CONTEXT_LINES = 3
_MAX_RESULT_CHARS = 4000


def format_stage_status(stage: Stage) -> str:
    if stage.state == "running":
        return "running"
    statuses = {"unbuilt": "not built", "current": "current", "stale": f"stale: {stage.why}"}
    status = statuses[stage.state]
    if stage.blocked and stage.blocked != stage.why:
        status += f"; {stage.blocked}"
    return status


def format_attempt_status(attempt: Attempt) -> str:
    status: str = attempt.state
    if attempt.progress is not None and attempt.state != "succeeded":
        status += f" at {attempt.progress:.0%}"
    if attempt.pinned:
        status += ", pinned"
    if attempt.pruned:
        status += ", pruned"
    if attempt.message:
        status += f": {attempt.message}"
    return status


def format_attempt_details(details: AttemptDetails) -> list[StyledLine]:
    attempt = details.attempt
    title = attempt.id
    if attempt.state == "succeeded":
        title += ", current" if details.is_current else ", no longer current"
    lines: list[StyledLine] = [
        ("heading", title),
        ("plain", format_attempt_status(attempt)),
        ("plain", _format_who_and_when(attempt)),
    ]
    if attempt.result is not None:
        lines += _section(
            "Result", msgspec.json.encode(attempt.result).decode()[:_MAX_RESULT_CHARS]
        )
    if details.log:
        lines += _section("Log", details.log)
    if details.files:
        listing = [f"{details.folder}/", *(f"  {name}" for name in details.files)]
        lines += _section("Files", "\n".join(listing))
    return lines


def _format_who_and_when(attempt: Attempt) -> str:
    text = f"{attempt.who}, {local_time(attempt.started, '%Y-%m-%d %H:%M')}"
    if attempt.ended or attempt.state == "running":
        end = attempt.ended or time.time()
        text += f", {end - attempt.started:,.0f} s"
    return text


def _section(heading: str, text: str) -> list[StyledLine]:
    return [_BLANK, ("heading", heading), ("plain", text.rstrip())]


def format_prune_result(result: PruneResult) -> str:
    amount = f"{format_count(len(result.removed), 'attempt')} ({result.size:,} bytes)"
    return f"Pruned {amount}." if result.applied else f"{amount} can be pruned."


def format_review_title(review: Review) -> str:
    subject = f"a new outcome for '{review.fixture}'" if review.fixture else "new checks"
    return f"{review.rule}: {subject}"


def format_review(review: Review) -> list[StyledLine]:
    """Show a fixture's old and new outcomes in full, or a change to the checks as a diff."""
    lines: list[StyledLine] = [("plain", review.about), _BLANK]
    if review.fixture:
        lines += [("heading", "Recorded"), ("old", review.old), _BLANK]
        lines += [("heading", "New"), ("new", review.new)]
    else:
        lines += _format_diff(review.old.split("\n"), review.new.split("\n"))
    return lines


def _format_diff(old: list[str], new: list[str]) -> list[StyledLine]:
    """Show the changed lines with some context. A line that starts with `== ` is a heading."""
    lines: list[StyledLine] = []
    opcodes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    for operation, old_start, old_end, new_start, new_end in opcodes:
        if operation != "equal":
            lines += [("old", f"- {line}") for line in old[old_start:old_end] if line]
            lines += [("new", f"+ {line}") for line in new[new_start:new_end]]
            continue
        for index in range(new_start, new_end):
            line = new[index]
            follows_change = old_start > 0 and index < new_start + _DIFF_CONTEXT_LINES
            precedes_change = new_end < len(new) and index >= new_end - _DIFF_CONTEXT_LINES
            if line.startswith("== "):
                lines.append(("heading", line.removeprefix("== ")))
            elif follows_change or precedes_change:
                lines.append(("plain", f"  {line}"))
            elif not lines or lines[-1] != _ELLIPSIS:
                lines.append(_ELLIPSIS)
    return lines
