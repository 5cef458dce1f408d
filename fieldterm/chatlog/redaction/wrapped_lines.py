"""Finding a secret that a terminal, an editor or a mail program broke over lines."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator

from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, looks_random

_CHARACTER = r"[\w+/=.~-]"
# A line break before a word that could be the rest of a key: not a name, a label or a call.
_BREAK = re.compile(
    rf"""\n{LINE_NUMBER}?(?:>\ )?[ \t]{{0,40}}+
    (?=(?P<rest>[\w+/.~-]{{1,200}}+={{0,2}}+)(?:[\s"'`,;)&@\\]|$))(?!\S{{1,200}}+\ [=:])""",
    re.VERBOSE | re.ASCII,
)
_END_OF_LINE = re.compile(rf"(\r? {{0,3}}\\? ?)({_CHARACTER}+)", re.ASCII)
"""Matched against the reversed line: any trailing space or backslash, then the last word."""
_HEX = re.compile(r"[0-9a-f-]*")
_LAST_PART = re.compile(r"[A-Za-z0-9]{0,4}")
_SPACE = re.compile(r"\s")
_LOOK_BACK_LENGTH = 40


def wrapped_spans(
    text: str, found: list[Span], find: Callable[[str], Iterable[Span]]
) -> Iterator[Span]:
    """Join suspect lines, and yield the secrets that `find` then sees across a line break.

    `found` are the spans that were found before joining.
    """
    breaks = list(_breaks_within_secrets(text, {end for _, end in found}))
    for chosen in _ways_to_join(text, breaks):
        yield from _spans_across(text, chosen, find)


def _ways_to_join(text: str, breaks: list[Span]) -> list[list[Span]]:
    """Joining every suspect break can glue an ordinary word to a key, which then hides it.

    So where breaks follow one another, each run of them is also joined without its first break,
    without its last, and without either.
    """
    runs: list[list[Span]] = []
    for start, end in breaks:
        if runs and not _SPACE.search(text, runs[-1][-1][1], start):
            runs[-1].append((start, end))
        else:
            runs.append([(start, end)])
    ways = [breaks]
    for inner in (slice(1, None), slice(None, -1), slice(1, -1)):
        ways.append([span for run in runs if len(run) > 1 for span in run[inner]])
    return [way for way in ways if way]


def _spans_across(
    text: str, breaks: list[Span], find: Callable[[str], Iterable[Span]]
) -> Iterator[Span]:
    pieces = []
    joints = []  # The position of each removed break in the joined text.
    removed_before = [0]  # For each count of breaks, how many characters they held.
    position = 0
    for start, end in breaks:
        pieces.append(text[position:start])
        joints.append(start - removed_before[-1])
        removed_before.append(removed_before[-1] + end - start)
        position = end
    for start, end in find("".join(pieces) + text[position:]):
        breaks_before_start = bisect_right(joints, start)
        breaks_before_end = bisect_left(joints, end)
        if breaks_before_end > breaks_before_start:
            yield (
                start + removed_before[breaks_before_start],
                end + removed_before[breaks_before_end],
            )


def _breaks_within_secrets(text: str, ends_of_secrets: set[int]) -> Iterator[Span]:
    """Yield each line break, with its indent or line number, that may be inside a secret."""
    position = 0
    for line_break in _BREAK.finditer(text):
        look_from = max(position, line_break.start() - _LOOK_BACK_LENGTH)
        line_end = _END_OF_LINE.match(text[look_from : line_break.start()][::-1])
        if not line_end:
            continue
        padding, reversed_word = line_end.groups()
        start = line_break.start() - len(padding)
        next_word = line_break["rest"]
        if looks_random(next_word):
            # A hash on the next line is no part of a key that has other characters.
            last_part = _LAST_PART.findall(reversed_word)[0]
            is_wrapped = not _HEX.fullmatch(next_word) or bool(_HEX.fullmatch(last_part))
        else:  # A few characters may be all that a key lacks to be recognised.
            is_wrapped = (
                start not in ends_of_secrets
                and len(reversed_word) >= 14
                and looks_random(reversed_word[::-1])
            )
        if is_wrapped:
            yield start, line_break.end()
            position = line_break.end()
