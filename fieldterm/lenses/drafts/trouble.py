"""The trouble: what failed or was complained of, and how that ended."""

import re
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.lenses.drafts.extracts import what_was_said
from fieldterm.lenses.drafts.sentences import closed, sentences_in, shortened
from fieldterm.lenses.drafts.turns import Turn, is_prose, turns_of
from fieldterm.lenses.drafts.wording import code, compose, each, error_line, some_of, span, times
from fieldterm.lenses.markup import LensBlock

_COMPLAINT = re.compile(
    r"\b(?:stuck|broken?|crash(?:es|ed)|fail(?:s|ed|ing|ure)|not working|hangs|"
    r"(?:is|are|was|that's|it's|looks|still) (?:wrong|incorrect)|(?:an|this|same) error|"
    r"(?:does|did|do|is)(?:n['’]t| not) (?:work|run|build|compile|load))\b",
    re.IGNORECASE,
)
_ROOM = 220
_SOON = 5
"""A reply more blocks than this after a failure is seldom about it."""


def draft_trouble(chat: Chat) -> list[LensBlock]:
    turns = turns_of(chat)
    blocks = []
    for turn in turns:
        blocks += _complaint(turn)
        blocks += _failures(turn, is_last=turn is turns[-1])
        # A lens has no failed blocks, only words about them.
        for block in turn.work:
            if block.address.startswith("lens:") and (told := _complaints_in(block.text)):
                blocks += compose("summary", told, [block], each([block]))
    return blocks


def _complaints_in(text: str) -> list[str]:
    found = [s.text for s in sentences_in(text) if _COMPLAINT.search(s.text)]
    return [closed(shortened(text, _ROOM)) for text in found[:2]]


def _complaint(turn: Turn) -> list[LensBlock]:
    if not (told := _complaints_in(turn.asked)) or turn.requests[0].kind != "user":
        return []
    blocks = compose("you", told, turn.requests, span(turn.requests))
    replies = [block for block in turn.work if is_prose(block)]
    if not (blocks and replies):
        return blocks
    # The first full reply tends to hold the diagnosis, and the last one the ending.
    diagnosis = next((reply for reply in replies if reply.size > 150), replies[-1])
    cited = [diagnosis] if diagnosis is replies[-1] else [diagnosis, replies[-1]]
    parts = [closed(s) for reply in cited for s in what_was_said([reply.text], _ROOM, turn.asked)]
    return blocks + compose("ai", parts, cited, each(cited))


def _failures(turn: Turn, *, is_last: bool) -> Iterator[LensBlock]:
    """One block for each thing that failed, however often it was tried."""
    attempts: dict[tuple[str, str], list[int]] = {}
    for place, block in enumerate(turn.work):
        if block.failed:
            attempts.setdefault(_attempt(block), []).append(place)
    for places in attempts.values():
        failed = [turn.work[place] for place in places]
        ending, sequel = _ending(failed[-1], turn.work[places[-1] + 1 :], is_last)
        cited = [*failed, *sequel]
        yield from compose("summary", [*_what_failed(failed), *ending], cited, each(cited))


def _attempt(block: Block) -> tuple[str, str]:
    """What was tried: the tool, and on what if its arguments are known."""
    if block.tool is None:
        return "", block.text[:80]
    name = next((call.name for call in block.tool.calls if call.failed), block.tool.name)
    return name, block.tool.gist if block.tool.layout else ""


def _succeeds(block: Block, attempt: tuple[str, str]) -> bool:
    if block.tool is None:
        return False
    worked = [call.name for call in block.tool.calls if not call.failed]
    return attempt[0] in worked or (not block.failed and _attempt(block) == attempt)


def _what_failed(failed: Sequence[Block]) -> list[str]:
    first = failed[0]
    again = f" {times(len(failed))}" if len(failed) > 1 else ""
    reason = error_line(first)
    if first.tool is None:
        return [f"Failed{again}:", reason and closed(reason)]
    names = some_of(code(call.name) for call in calls_in([first]) if call.failed)
    subject = _attempt(first)[1]
    parts = [
        f"{names or code(first.tool.name)} failed{again}",
        subject and f"on {code(subject)}",
        reason and f"with {code(reason, 200)}",
    ]
    *opening, last = filter(None, parts)
    return [*opening, f"{last}."]


def _ending(failure: Block, later: Sequence[Block], is_last: bool) -> tuple[list[str], list[Block]]:
    """How it ended, and the blocks that show it."""
    attempt = _attempt(failure)
    reply = next(filter(is_prose, later[:_SOON]), None)
    retry = next((block for block in later if _succeeds(block, attempt)), None)
    parts = []
    if reply and (said := what_was_said([reply.text], _ROOM, error_line(failure))):
        parts.append(f"Then: {' '.join(map(closed, said))}")
    if retry:
        parts.append("A later try worked.")
    elif not later:
        parts.append(f"The {'chat' if is_last else 'turn'} ended there.")
    elif failure.tool:
        parts.append("The turn went on without that call succeeding.")
    return parts, [block for block in later if block is reply or block is retry]
