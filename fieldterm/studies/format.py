"""The words for stages, attempts and reviews, the same on screen and in commands."""

import difflib
import time
from typing import Literal

import msgspec

from fieldterm.chatlog.text import format_count
from fieldterm.chatlog.views import local_time
from fieldterm.engine import protocol as p

StyledLine = tuple[Literal["plain", "heading", "old", "new"], str]
_CONTEXT_LINES = 3


def format_stage_status(stage: p.Stage) -> str:
    if stage.state == "running":
        return "running"
    words = {"unbuilt": "not built", "current": "current", "stale": f"stale: {stage.why}"}
    is_news = stage.blocked and stage.blocked != stage.why
    return words[stage.state] + f"; {stage.blocked}" * bool(is_news)


def format_attempt_status(attempt: p.Attempt) -> str:
    has_share = attempt.progress is not None and attempt.state != "succeeded"
    share = f" at {attempt.progress or 0:.0%}" * has_share
    marks = ", pinned" * attempt.pinned + ", pruned" * attempt.pruned
    return f"{attempt.state}{share}{marks}" + f": {attempt.message}" * bool(attempt.message)


def format_attempt_details(found: p.AttemptDetails) -> list[StyledLine]:
    attempt = found.attempt
    end = attempt.ended or (time.time() if attempt.state == "running" else 0)
    took = f", {end - attempt.started:,.0f} s" * bool(end)
    currency = {True: ", current", False: ", no longer current"}[found.is_current]
    lines: list[StyledLine] = [
        ("heading", attempt.id + currency * (attempt.state == "succeeded")),
        ("plain", format_attempt_status(attempt)),
        ("plain", f"{attempt.who}, {local_time(attempt.started, '%Y-%m-%d %H:%M')}{took}"),
    ]
    result = "" if attempt.result is None else msgspec.json.encode(attempt.result).decode()
    files = found.files and "\n".join([f"{found.folder}/", *(f"  {f}" for f in found.files)])
    for heading, text in (("result", result[:4000]), ("log", found.log), ("files", files)):
        if text:
            lines += [("plain", ""), ("heading", heading.title()), ("plain", text.rstrip())]
    return lines


def format_prune_result(pruning: p.PruneResult) -> str:
    found = f"{format_count(len(pruning.removed), 'attempt')} ({pruning.size:,} bytes)"
    return f"Pruned {found}." if pruning.applied else f"{found} can be pruned."


def format_review_title(review: p.Review) -> str:
    asked = f"a new outcome for '{review.fixture}'" if review.fixture else "new checks"
    return f"{review.rule}: {asked}"


def format_review(review: p.Review) -> list[StyledLine]:
    """An outcome is shown whole. Of checks, only what differs."""
    lines: list[StyledLine] = [("plain", review.about), ("plain", "")]
    if review.fixture:
        old: list[StyledLine] = [("heading", "Recorded"), ("old", review.old), ("plain", "")]
        return [*lines, *old, ("heading", "New"), ("new", review.new)]
    before, after = review.old.split("\n"), review.new.split("\n")
    for change, start, end, first, last in difflib.SequenceMatcher(
        None, before, after
    ).get_opcodes():
        if change != "equal":
            lines += [("old", f"- {line}") for line in before[start:end] if line]
            lines += [("new", f"+ {line}") for line in after[first:last]]
            continue
        for at, line in enumerate(same := after[first:last]):
            is_near = (start and at < _CONTEXT_LINES) or (
                last < len(after) and len(same) - at <= _CONTEXT_LINES
            )
            if line.startswith("== "):
                lines.append(("heading", line[3:]))
            elif is_near:
                lines.append(("plain", f"  {line}"))
            elif lines[-1] != ("plain", "  …"):
                lines.append(("plain", "  …"))
    return lines
