"""Finding a secret that a terminal, an editor or a mail program broke over lines."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator

from fieldterm.chatlog.redaction.values import LINE_NUMBER, Span, is_random

_CHARACTER = r"[\w+/=.~-]"
# A line break before a word that could be the rest of a key: not a name, a label or a call.
_BREAK = re.compile(
    rf"""\n{LINE_NUMBER}?(?:>\ )?[ \t]{{0,40}}+
    (?=(?P<rest>[\w+/.~-]{{1,200}}+={{0,2}}+)(?:[\s"'`,;)&@\\]|$))(?!\S{{1,200}}+\ [=:])""",
    re.VERBOSE | re.ASCII,
)
_END_OF_LINE = re.compile(rf"(\r? {{0,3}}\\? ?)({_CHARACTER}+)", re.ASCII)
"""Matched against the line backwards."""
_HEX = re.compile(r"[0-9a-f-]*")
_LAST_PART = re.compile(r"[A-Za-z0-9]{0,4}")
_LOOKED_BACK = 40


def wrapped_spans(
    text: str, found: list[Span], find: Callable[[str], Iterable[Span]]
) -> Iterator[Span]:
    """What `find` sees across a break once lines are joined. `found` is what it saw before."""
    ends_of_secrets = {end for _, end in found}
    parts, joints, removed = list[str](), list[int](), [0]
    at = 0
    for start, end in _breaks(text, ends_of_secrets):
        parts.append(text[at:start])
        joints.append(start - removed[-1])
        removed.append(removed[-1] + end - start)
        at = end
    if not joints:
        return
    for start, end in find("".join(parts) + text[at:]):
        before, within = bisect_right(joints, start), bisect_left(joints, end)
        if within > before:
            yield start + removed[before], end + removed[within]


def _breaks(text: str, ends_of_secrets: set[int]) -> Iterator[Span]:
    at = 0
    for line_break in _BREAK.finditer(text):
        backwards = text[max(at, line_break.start() - _LOOKED_BACK) : line_break.start()][::-1]
        if not (tail := _END_OF_LINE.match(backwards)):
            continue
        start, rest = line_break.start() - len(tail[1]), line_break["rest"]
        if is_random(rest):
            # A hash on the next line is no part of a key that has other characters.
            last_part = _LAST_PART.findall(tail[2])[0]
            is_wrapped = not _HEX.fullmatch(rest) or bool(_HEX.fullmatch(last_part))
        else:  # A few characters may be all that a key lacks to be recognised.
            is_wrapped = start not in ends_of_secrets and len(tail[2]) >= 14
            is_wrapped = is_wrapped and is_random(tail[2][::-1])
        if is_wrapped:
            yield start, line_break.end()
            at = line_break.end()
