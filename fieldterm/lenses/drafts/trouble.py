"""The `trouble` draft: each failure or complaint, and how it ended."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.sentences import sentences_in, shorten, with_full_stop
from fieldterm.chatlog.turns import Turn
from fieldterm.lenses.drafts.extracts import summarize_replies
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_each,
    error_line,
    grounded_blocks,
    list_some,
    spell_times,
)
from fieldterm.lenses.drafts.turns import is_in_lens, is_prose, request_text, steps_of, turns_of
from fieldterm.lenses.markup import LensBlock

_COMPLAINT = re.compile(
    r"\b(?:stuck|broken?|crash(?:es|ed)|fail(?:s|ed|ing|ure)|not working|hangs|"
    r"(?:is|are|was|that's|it's|looks|still) (?:wrong|incorrect)|(?:an|this|same) error|"
    r"(?:does|did|do|is)(?:n['’]t| not) (?:work|run|build|compile|load))\b",
    re.IGNORECASE,
)
_MAX_QUOTE_CHARS = 220
_MAX_REPLY_DISTANCE = 5
"""A reply more blocks than this after a failure is seldom about it."""


class _Attempt(NamedTuple):
    """What a call tried to do. Calls with the same attempt are retries of each other."""

    tool: str
    subject: str


def draft_trouble(chat: Chat) -> list[LensBlock]:
    turns = turns_of(chat)
    blocks = []
    for turn in turns:
        blocks += _draft_complaint(turn)
        blocks += _draft_failures(turn, is_last=turn is turns[-1])
        # A lens has no failed blocks, only words about them.
        for block in turn.work:
            if is_in_lens(block) and (complaints := _complaints_in(block.text)):
                blocks += grounded_blocks("summary", complaints, [block], cite_each([block]))
    return blocks


def _complaints_in(text: str) -> list[str]:
    found = [sentence.text for sentence in sentences_in(text) if _COMPLAINT.search(sentence.text)]
    return [with_full_stop(shorten(text, _MAX_QUOTE_CHARS)) for text in found[:2]]


def _draft_complaint(turn: Turn) -> list[LensBlock]:
    """If the person complained, write a block for that and one for the answer."""
    complaints = _complaints_in(request_text(turn))
    if not complaints or turn.request is None:
        return []
    blocks = grounded_blocks("you", complaints, [turn.request], cite_each([turn.request]))
    replies = [block for block in steps_of(turn) if is_prose(block)]
    if not (blocks and replies):
        return blocks
    # The first full reply tends to hold the diagnosis, and the last one the ending.
    diagnosis = next((reply for reply in replies if reply.size > 150), replies[-1])
    cited = [diagnosis] if diagnosis is replies[-1] else [diagnosis, replies[-1]]
    parts = [
        with_full_stop(sentence)
        for reply in cited
        for sentence in summarize_replies([reply.text], _MAX_QUOTE_CHARS)
    ]
    return blocks + grounded_blocks("ai", parts, cited, cite_each(cited))


def _draft_failures(turn: Turn, *, is_last: bool) -> Iterator[LensBlock]:
    """Write one block for each attempt that failed, however often it was tried."""
    work = steps_of(turn)
    failures, successes = _find_failures(work)
    for attempt, indexes in failures.items():
        failed = [work[index] for index in indexes]
        parts = _describe_failure(failed)
        cited_indexes = set(indexes)
        following = range(indexes[-1] + 1, len(work))[:_MAX_REPLY_DISTANCE]
        reply_index = next((index for index in following if is_prose(work[index])), None)
        if reply_index is not None:
            reply = work[reply_index].text
            if sentences := summarize_replies([reply], _MAX_QUOTE_CHARS):
                parts.append(f"Then: {' '.join(map(with_full_stop, sentences))}")
            cited_indexes.add(reply_index)
        if attempt in successes:
            parts.append("A later try worked.")
            cited_indexes.add(successes[attempt])
        elif not following:
            parts.append("The chat ended there." if is_last else "The turn ended there.")
        elif failed[0].tool:
            parts.append("The turn went on without that call succeeding.")
        cited = [work[index] for index in sorted(cited_indexes)]
        yield from grounded_blocks("summary", parts, cited, cite_each(cited))


def _find_failures(work: Sequence[Block]) -> tuple[dict[_Attempt, list[int]], dict[_Attempt, int]]:
    """Return the indexes at which each attempt failed, and the index at which it then worked."""
    failures: dict[_Attempt, list[int]] = {}
    successes: dict[_Attempt, int] = {}
    for index, block in enumerate(work):
        if block.failed:
            attempt = _attempt_of(block)
            failures.setdefault(attempt, []).append(index)
            successes.pop(attempt, None)
        for attempt in _successful_attempts(block):
            if attempt in failures:
                successes.setdefault(attempt, index)
    return failures, successes


def _attempt_of(block: Block) -> _Attempt:
    if block.tool is None:
        return _Attempt("", block.text[:80])
    name = next((call.name for call in block.tool.calls if call.failed), block.tool.name)
    return _Attempt(name, block.tool.gist if block.tool.layout else "")


def _successful_attempts(block: Block) -> list[_Attempt]:
    if block.tool is None:
        return []
    calls = [_Attempt(call.name, "") for call in block.tool.calls if not call.failed]
    return calls if block.failed else [*calls, _attempt_of(block)]


def _describe_failure(failed: Sequence[Block]) -> list[str]:
    """Return the phrases of a sentence such as "`Bash` failed twice on `make` with `no rule`"."""
    first = failed[0]
    how_often = f" {spell_times(len(failed))}" if len(failed) > 1 else ""
    error = error_line(first)
    if first.tool is None:
        return [f"Failed{how_often}:", with_full_stop(error) if error else ""]
    tool_names = list_some(as_code(call.name) for call in calls_in([first]) if call.failed)
    parts = [f"{tool_names or as_code(first.tool.name)} failed{how_often}"]
    if subject := _attempt_of(first).subject:
        parts.append(f"on {as_code(subject)}")
    if error:
        parts.append(f"with {as_code(error, 200)}")
    parts[-1] += "."
    return parts
