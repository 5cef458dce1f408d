"""Choosing the sentences that best say what was asked, or what was done."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from fieldterm.lenses.drafts.sentences import Sentence, closed, sentences_in, shortened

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
_LEANS_BACK = re.compile(r"(?:it|this|that|these|those|they|in that|also|or|and)\b", re.IGNORECASE)
_KEYWORD = re.compile(r"\w{5,}")
_WORTH_ROOM = 0.9
"""A sentence that scores less is used only when there is no other."""


class _Candidate(NamedTuple):
    score: float
    text: str


def what_was_asked(text: str, room: int) -> list[str]:
    sentences = [s for s in _without_pleasantries(sentences_in(text)) if not s.heading]
    candidates = []
    for number, sentence in enumerate(sentences):
        score = 1 + 1.5 * bool(_REQUEST.search(sentence.text)) + 1 / (number + 1)
        score -= 1.2 * (len(sentence.text) < 16) + 0.5 * sentence.depth
        candidates.append(_Candidate(score - 1.6 * sentence.text.endswith(":"), sentence.text))
    return _choose(candidates, room)


def what_was_meant(text: str, room: int) -> list[str]:
    """What a reply says that it is about to do, failing which what it says."""
    plans = [s.text for s in sentences_in(text) if _INTENT.match(s.text.replace("’", "'"))]
    return [shortened(plans[-1], room)] if plans else what_was_said([text], room)


def what_was_said(
    texts: Sequence[str], room: int, topic: str = "", *, concluding: bool = False
) -> list[str]:
    """From one or more replies, of which the last counts most: by far, if it is `concluding`."""
    keywords = set(_KEYWORD.findall(topic[:2000].lower()))
    candidates: list[_Candidate] = []
    for number, text in enumerate(texts, 1):
        sentences = _without_pleasantries(sentences_in(text))
        lift = 0.4 if number == len(texts) else -1.0 * concluding
        listed = _list_in_brief(sentences, room)
        first_item = next((sentence for sentence in sentences if sentence.depth), None)
        for place, sentence in enumerate(sentences):
            if listed and sentence is first_item:
                candidates.append(_Candidate(3 + lift, listed))
            elif not (listed and sentence.depth):
                score = _score(sentence, place, keywords) + lift
                candidates.append(_Candidate(score, sentence.text))
    return _choose(candidates, room)


def _without_pleasantries(sentences: Sequence[Sentence]) -> list[Sentence]:
    kept = []
    for sentence in sentences:
        if opening := _PLEASANTRY.match(sentence.text):
            rest = sentence.text[opening.end() :]
            if rest[:1].islower() and rest.partition(" ")[0].replace("'", "").isalpha():
                rest = rest[0].upper() + rest[1:]
            sentence = Sentence(rest, sentence.opens, sentence.depth)
        if sentence.text:
            kept.append(sentence)
    return kept or list(sentences)


def _score(sentence: Sentence, place: int, keywords: set[str]) -> float:
    text = sentence.text.replace("’", "'")
    if sentence.heading or _OFFER.match(text):
        return -1
    score = 0.6 + 0.5 * sentence.opens + 1.2 / (place + 1) - 0.4 * sentence.depth**2
    score += 0.8 * bool(_FINDING.search(text)) + 0.5 * bool(sentence.label)
    score += 0.2 * min(3, len(keywords.intersection(_KEYWORD.findall(text.lower()))))
    score -= 2.2 * text.endswith(":") + 0.7 * text.endswith("?") + 1.2 * (len(text) < 14)
    return score - 0.5 * bool(_INTENT.match(text)) - 0.5 * bool(_LEANS_BACK.match(text))


def _list_in_brief(sentences: Sequence[Sentence], room: int) -> str:
    """A list's bold labels, when they say something and its items will not fit whole."""
    items = [sentence for sentence in sentences if sentence.label and sentence.depth == 1]
    labels = list(dict.fromkeys(item.label for item in items))
    whole = sum(len(item.text) for item in items)
    if len(labels) < 3 or whole < room or median(len(each.split()) for each in labels) < 3:
        return ""
    shown = len(labels)
    while shown > 2 and len("; ".join(labels[:shown])) > room:
        shown -= 1
    return "; ".join(labels[:shown]) + ("…" if shown < len(labels) else "")


def _repeats(text: str, other: str) -> bool:
    words = set(_KEYWORD.findall(text.lower()))
    shared = words.intersection(_KEYWORD.findall(other.lower()))
    return text == other or (len(shared) > 1 and len(shared) > 0.7 * len(words))


def _choose(candidates: Sequence[_Candidate], room: int) -> list[str]:
    """The best sentence, shortened if it must be, and then whole ones while they fit."""
    chosen: dict[int, str] = {}
    for place in sorted(range(len(candidates)), key=lambda place: -candidates[place].score):
        score, text = candidates[place]
        if not chosen:
            # Running a little over is better than a broken sentence.
            text = shortened(text, room + room // 3)
        elif score < _WORTH_ROOM or room < 20:
            break
        elif len(text) >= room or any(_repeats(text, other) for other in chosen.values()):
            continue
        chosen[place] = text
        room -= len(text) + 1
    texts = [chosen[place] for place in sorted(chosen)]
    return [closed(text) if len(texts) > 1 or text.endswith(":") else text for text in texts]
