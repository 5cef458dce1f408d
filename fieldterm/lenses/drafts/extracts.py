"""Extractive summaries: scoring sentences, and choosing the best that fit a length."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from fieldterm.chatlog.sentences import Sentence, sentences_in, shorten, with_full_stop

_PLEASANTRY = re.compile(
    r"(?:(?:ok(?:ay)?|so|well|great|perfect|excellent|sure|certainly|absolutely|of course|got it|"
    r"alright|all right|thanks|thank you|hi|hello|hey|good|nice|cool|fair enough|to be fair|"
    r"(?:great|good) question|you're (?:absolutely )?right)(?:[,.!]+(?: |$)| [—–-] ))+",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"\?$|\b(?:please|can you|could you|would you|i want|i need|i'd like|let's|we need)\b|"
    r"^(?:(?:now|then|also|maybe|next),? )*(?:add|append|build|change|check|commit|compare|"
    r"convert|create|draw|edit|explain|find|fix|generate|give|hand|help|implement|list|make|merge|"
    r"move|read|refactor|remove|rename|research|review|rewrite|run|show|summari[sz]e|tell|test|"
    r"try|update|use|write|your (?:job|task))\b",
    re.IGNORECASE,
)
_OFFER = re.compile(
    r"^(?:would you like|do you want|want me to|let me know|feel free|"
    r"if you(?:'d| would)? (?:like|want|need)|is there (?:any|some)thing|shall i|i hope|hope th)",
    re.IGNORECASE,
)
_INTENT = re.compile(r"(?:now,? |first,? |next,? )?(?:let me|let's|i'll|i will|i need to)\b", re.I)
_FINDING = re.compile(
    r"\b(?:added|fixed|created|updated|removed|renamed|merged|committed|wrote|found|pass(?:es|ed)|"
    r"fail(?:s|ed)|completed?|works|because|caused?|instead|however|recommend|in short|overall|"
    r"didn't|doesn't|couldn't|cannot|turns out|the (?:problem|issue|bug|fix))\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"(?:it|this|that|these|those|they|in that|also|or|and)\b", re.IGNORECASE)
_KEYWORD = re.compile(r"\w{5,}")
_MIN_SCORE = 0.9
"""A sentence that scores less is used only when there is no other."""


class _Candidate(NamedTuple):
    score: float
    text: str


def summarize_request(text: str, max_chars: int) -> list[str]:
    """Choose the sentences that best say what a person asked for."""
    sentences = _without_pleasantries(sentences_in(text))
    sentences = [sentence for sentence in sentences if not sentence.is_heading]
    candidates = [
        _Candidate(_score_request_sentence(sentence, index), sentence.text)
        for index, sentence in enumerate(sentences)
    ]
    return _choose(candidates, max_chars)


def summarize_intent(text: str, max_chars: int) -> list[str]:
    """Choose the last sentence in which a reply says what it will do, or else summarise it."""
    for sentence in reversed(sentences_in(text)):
        if _INTENT.match(sentence.text.replace("’", "'")):
            return [shorten(sentence.text, max_chars)]
    return summarize_replies([text], max_chars)


def summarize_replies(
    texts: Sequence[str], max_chars: int, topic: str = "", *, is_conclusion: bool = False
) -> list[str]:
    """Choose the sentences that best say what was done, preferring those about `topic`.

    The last reply counts most, and far more if it is the conclusion of a turn.
    """
    keywords = set(_KEYWORD.findall(topic[:2000].lower()))
    candidates = []
    for number, text in enumerate(texts, 1):
        bonus = 0.0
        if number == len(texts):
            bonus = 0.4
        elif is_conclusion:
            bonus = -1.0
        sentences = _without_pleasantries(sentences_in(text))
        labels = _list_labels(sentences, max_chars)
        first_item = next((sentence for sentence in sentences if sentence.depth), None)
        for index, sentence in enumerate(sentences):
            if not (labels and sentence.depth):
                score = _score_reply_sentence(sentence, index, keywords)
                candidates.append(_Candidate(score + bonus, sentence.text))
            elif sentence is first_item:  # The labels stand in for the whole list.
                candidates.append(_Candidate(3 + bonus, labels))
    return _choose(candidates, max_chars)


def _without_pleasantries(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Remove openings such as "Great, thanks!", unless nothing else would be left."""
    kept = []
    for sentence in sentences:
        if opening := _PLEASANTRY.match(sentence.text):
            rest = sentence.text[opening.end() :]
            if rest[:1].islower() and rest.partition(" ")[0].replace("'", "").isalpha():
                rest = rest[0].upper() + rest[1:]
            sentence = Sentence(rest, sentence.is_first, sentence.depth)
        if sentence.text:
            kept.append(sentence)
    return kept or list(sentences)


def _score_request_sentence(sentence: Sentence, index: int) -> float:
    score = 2.5 if _REQUEST.search(sentence.text) else 1.0
    score += 1 / (index + 1)
    penalty = 0.5 * sentence.depth
    if len(sentence.text) < 16:
        penalty += 1.2
    score -= penalty
    if sentence.text.endswith(":"):
        score -= 1.6
    return score


def _score_reply_sentence(sentence: Sentence, index: int, keywords: set[str]) -> float:
    text = sentence.text.replace("’", "'")
    if sentence.is_heading or _OFFER.match(text):
        return -1
    score = 1.1 if sentence.is_first else 0.6
    score += 1.2 / (index + 1)
    score -= 0.4 * sentence.depth**2

    bonus = 0.0
    if _FINDING.search(text):
        bonus += 0.8
    if sentence.label:
        bonus += 0.5
    score += bonus
    shared_keywords = keywords.intersection(_KEYWORD.findall(text.lower()))
    score += 0.2 * min(3, len(shared_keywords))

    penalty = 0.0
    if text.endswith(":"):
        penalty += 2.2
    if text.endswith("?"):
        penalty += 0.7
    if len(text) < 14:
        penalty += 1.2
    score -= penalty
    if _INTENT.match(text):
        score -= 0.5
    if _REFERS_BACK.match(text):
        score -= 0.5
    return score


def _list_labels(sentences: Sequence[Sentence], max_chars: int) -> str:
    """Join a list's bold labels, if they are informative and the whole list would not fit."""
    items = [sentence for sentence in sentences if sentence.label and sentence.depth == 1]
    labels = list(dict.fromkeys(item.label for item in items))
    if len(labels) < 3 or sum(len(item.text) for item in items) < max_chars:
        return ""
    if median(len(label.split()) for label in labels) < 3:
        return ""
    shown = len(labels)
    while shown > 2 and len("; ".join(labels[:shown])) > max_chars:
        shown -= 1
    text = "; ".join(labels[:shown])
    return f"{text}…" if shown < len(labels) else text


def _repeats(text: str, other: str) -> bool:
    """Whether the text says little that the other does not."""
    words = set(_KEYWORD.findall(text.lower()))
    shared = words.intersection(_KEYWORD.findall(other.lower()))
    return text == other or (len(shared) > 1 and len(shared) > 0.7 * len(words))


def _choose(candidates: Sequence[_Candidate], max_chars: int) -> list[str]:
    """Take the best sentence, shortened if need be, and then whole ones while they fit."""
    chosen: dict[int, str] = {}
    remaining = max_chars
    for index in sorted(range(len(candidates)), key=lambda index: -candidates[index].score):
        score, text = candidates[index]
        if not chosen:
            # Running a little over is better than a broken sentence.
            text = shorten(text, max_chars + max_chars // 3)
        elif score < _MIN_SCORE or remaining < 20:
            break
        elif len(text) >= remaining or any(_repeats(text, other) for other in chosen.values()):
            continue
        chosen[index] = text
        remaining -= len(text) + 1
    texts = [chosen[index] for index in sorted(chosen)]
    return [
        with_full_stop(text) if len(texts) > 1 or text.endswith(":") else text for text in texts
    ]
