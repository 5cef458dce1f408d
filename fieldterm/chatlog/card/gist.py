"""Shortening a request or a reply to a line or two of its own words."""

import re
from collections.abc import Iterator
from itertools import takewhile

from fieldterm.chatlog.sentences import Sentence, sentences_in, shorten, with_full_stop
from fieldterm.chatlog.text import one_line

MAX_CHARS = 220
_ENOUGH_CHARS = 90
_FENCE_LINE = re.compile(r"^[ \t]*```.*$", re.MULTILINE)
_EXCLAMATION = re.compile(
    r"\W*(?:(?:all )?(?:done|fixed|set)|perfect|excellent|great|good|sure|certainly|absolutely"
    r"|of course|ok|okay|got it|understood|success|i see(?: the \w+)?(?: now)?"
    r"|(?:that's an? )?(?:great|good|excellent) (?:question|catch|point|idea)"
    r"|you're (?:absolutely )?right|you're welcome)\W*",
    re.IGNORECASE,
)
_NARRATION = re.compile(
    r"(?:now,? )?(?:let me|let's)\b|here(?:'s| is| are) (?:what|how|why)\b"
    r"|(?:here(?:'s| is) )?(?:an? |the )?(?:\w+ )?summary\b[^:]*:?$"
    r"|(?:\w+ )?(?:changes|files|findings)(?: made| changed| modified| updated)?:?$",
    re.IGNORECASE,
)
_OFFER = re.compile(r"\b(?:you|me|i|we|ready|which)\b.*\?$", re.IGNORECASE)
_CONCLUSION = re.compile(r"(?:my )?(?:recommendation|conclusion|verdict|bottom line|tl;dr)\b", re.I)
# These lead to a table or to code, and are not whole without it.
_INCOMPLETE = re.compile(r"^(?:when|if|for|so|and)\b|\b(?:be|is|are|do|like|with|now):$", re.I)
_MIN_INTRODUCTION_WORDS = 4
_CHECKS_PASS = re.compile(
    r"\W*(?:(?:all|both|the|and|now|is|are|with|no|issues|unit|integration|code|properly|\d+"
    r"|tests?|checks?|lint\w*|builds?|format\w+|pass\w*|clean|green|successfully)\b\W*){2,}",
    re.IGNORECASE,
)


def request_gist(text: str) -> str:
    """Return the start of what a person typed, as it was typed."""
    return one_line(_FENCE_LINE.sub("", text), MAX_CHARS)


def reply_gist(text: str) -> str:
    """Return a reply's first statements. Passing checks come last, since most replies say that."""
    sentences = sentences_in(text.replace("：", ":"))
    checks = [sentence for sentence in sentences if _CHECKS_PASS.fullmatch(sentence.text)]
    sentences = [sentence for sentence in sentences if sentence not in checks]
    gist = ""
    for statement in _statements(sentences[_start_of_gist(sentences) :]):
        gist = f"{gist} {statement}".strip()
        if len(gist) >= _ENOUGH_CHARS:
            break
    says_result = "pass" in gist or "fail" in gist
    if checks and not says_result and len(gist) + len(checks[0].text) < MAX_CHARS:
        gist = f"{gist} {with_full_stop(checks[0].text)}".strip()
    return shorten(gist, MAX_CHARS) or request_gist(text)


def list_after(sentences: list[Sentence], index: int) -> list[str]:
    """Return the first sentence of each item in the list that follows a sentence."""
    depth = sentences[index].depth
    items = takewhile(lambda sentence: sentence.depth > depth, sentences[index + 1 :])
    return [item.text.rstrip(".:") for item in items if item.is_first and item.depth == depth + 1]


def _start_of_gist(sentences: list[Sentence]) -> int:
    """Return the index of the conclusion of a report that opens with a heading, or else 0."""
    opening = next((sentence for sentence in sentences if not _is_filler(sentence)), None)
    if opening and opening.is_heading:
        for index, sentence in enumerate(sentences):
            if sentence.is_heading and _CONCLUSION.match(sentence.text):
                return index
    return 0


def _is_filler(sentence: Sentence) -> bool:
    text = sentence.text
    return bool(_EXCLAMATION.fullmatch(text) or _NARRATION.match(text) or _OFFER.search(text))


def _statements(sentences: list[Sentence]) -> Iterator[str]:
    """Yield the sentences that say something. One that introduces a list is given its items."""
    listed_depth = None
    is_first = True
    for index, sentence in enumerate(sentences):
        if listed_depth is not None and sentence.depth > listed_depth:
            continue
        listed_depth = None
        text = sentence.text
        if _is_filler(sentence):
            continue
        introduces = text.endswith(":") or sentence.is_heading
        if introduces and (items := list_after(sentences, index)):
            listed_depth = sentence.depth
            yield with_full_stop(f"{text.rstrip(':')}: {'; '.join(items)}")
        elif not introduces or (_stands_alone(text) and (is_first or not sentence.is_heading)):
            yield with_full_stop(text)
        else:
            continue
        is_first = False


def _stands_alone(introduction: str) -> bool:
    is_long_enough = len(introduction.split()) >= _MIN_INTRODUCTION_WORDS
    return is_long_enough and not _INCOMPLETE.search(introduction)
