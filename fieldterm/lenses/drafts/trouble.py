"""The trouble: what failed or was complained of, and how that ended."""

import re
from collections.abc import Iterator, Sequence

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.lenses.drafts.extracts import what_was_said
from fieldterm.lenses.drafts.format import code, compose, each, error_line, some_of, span, times
from fieldterm.lenses.drafts.sentences import closed, sentences_in, shortened
from fieldterm.lenses.drafts.turns import Turn, is_prose, turns_of
from fieldterm.lenses.markup import LensBlock

_Attempt = tuple[str, str]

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
    failures: dict[_Attempt, list[int]] = {}
    retries: dict[_Attempt, int] = {}
    for place, block in enumerate(turn.work):
        if block.failed:
            failures.setdefault(_attempt(block), []).append(place)
            retries.pop(_attempt(block), None)
        for attempt in _successes(block):
            if attempt in failures:
                retries.setdefault(attempt, place)
    for attempt, places in failures.items():
        failed, last = [turn.work[place] for place in places], places[-1]
        parts, shown = _what_failed(failed), set(places)
        soon = range(last + 1, min(last + 1 + _SOON, len(turn.work)))
        if reply := next((place for place in soon if is_prose(turn.work[place])), None):
            said = what_was_said([turn.work[reply].text], _ROOM, error_line(failed[-1]))
            parts.append(f"Then: {' '.join(map(closed, said))}" if said else "")
            shown.add(reply)
        if attempt in retries:
            parts.append("A later try worked.")
            shown.add(retries[attempt])
        elif not soon:
            parts.append(f"The {'chat' if is_last else 'turn'} ended there.")
        elif failed[0].tool:
            parts.append("The turn went on without that call succeeding.")
        cited = [turn.work[place] for place in sorted(shown)]
        yield from compose("summary", parts, cited, each(cited))


def _attempt(block: Block) -> _Attempt:
    """What was tried: the tool, and on what if its arguments are known."""
    if block.tool is None:
        return "", block.text[:80]
    name = next((call.name for call in block.tool.calls if call.failed), block.tool.name)
    return name, block.tool.gist if block.tool.layout else ""


def _successes(block: Block) -> list[_Attempt]:
    if block.tool is None:
        return []
    calls = [(call.name, "") for call in block.tool.calls if not call.failed]
    return calls if block.failed else [*calls, _attempt(block)]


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
