"""What a chat was for."""

import re
from collections.abc import Sequence

from fieldterm.chatlog.card.gist import MAX_CHARS, request_gist
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sentences import sentences_in, shorten, with_full_stop
from fieldterm.chatlog.sources.dialogue.interruptions import handed_over_plan
from fieldterm.chatlog.turns import COMMAND, GO_ON, Turn

_GREETING = re.compile(r"(?:hi|hey|hello|good \w+|test|ping)(?: \w+)?\W*", re.IGNORECASE)
_PLAN_PREFIX = re.compile(r"^(?:implementation )?plan\s*[:–—-]\s*", re.IGNORECASE)
_SUMMARY_HEADING = re.compile(r"summary|goal|overview|objective|context|problem", re.IGNORECASE)


def find_goal(turns: Sequence[Turn]) -> tuple[Block, str] | None:
    """Return the first real request and its gist, or failing that the first request of any kind."""
    requests = [turn.request for turn in turns if turn.request and turn.text]
    for request in requests:
        text = request.text.strip()
        if plan := handed_over_plan(text):
            return request, plan_gist(plan)
        if not (GO_ON.fullmatch(text) or _GREETING.fullmatch(text) or text.isdigit()):
            return request, request_gist(_without_command_name(text))
    return (requests[0], request_gist(requests[0].text)) if requests else None


def plan_gist(plan: str) -> str:
    """Return a plan's heading, and the start of its summary."""
    sentences = sentences_in(plan)
    if not sentences or not sentences[0].is_heading:
        return request_gist(plan)
    title = _PLAN_PREFIX.sub("", sentences[0].text)
    is_in_summary = True
    for sentence in sentences[1:]:
        if sentence.is_heading:
            is_in_summary = bool(_SUMMARY_HEADING.search(sentence.text))
        elif is_in_summary:
            return shorten(f"{with_full_stop(title)} {with_full_stop(sentence.text)}", MAX_CHARS)
    return shorten(title, MAX_CHARS)


def _without_command_name(text: str) -> str:
    """Drop a slash command's name if a whole request follows it. `/review 12` needs its name."""
    command = COMMAND.match(text)
    arguments = text[command.end() :] if command else text
    return arguments if len(arguments.split(maxsplit=5)) > 5 else text
