"""Ranks chats by their turns and their titles. A sub-agent's turns count for the chat above it."""

from collections.abc import Iterable
from math import log

from msgspec import Struct

from fieldterm.chatlog.search.chats.turn_scores import Feature, ScoredTurn, TurnScorer
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.turn_records import ChatHeading
from fieldterm.chatlog.terms import joined_terms

_SECOND_TURN_WEIGHT = 0.2
_COVERAGE_WEIGHT = 0.5
_LONG_CHAT_DISCOUNT = 0.1
_TITLE_WEIGHT = 0.3
_SUB_AGENT_WEIGHT = 0.6
"""A sub-agent's request was written by a model, and it mostly reports on what it read."""


class ScoredChat(Struct, gc=False):
    heading: ChatHeading
    score: float
    turns: list[ScoredTurn]
    """Best first."""


def headings_with_parents(archive: Archive, chat_ids: Iterable[str]) -> dict[str, ChatHeading]:
    """The headings of these chats and of all above them, with the titles that the user gave."""
    headings: dict[str, ChatHeading] = {}
    wanted = set(chat_ids)
    while found := archive.store.turns.headings(wanted):
        headings |= found
        wanted = {heading.parent for heading in found.values()} - headings.keys()
    for chat_id, label in archive.labels.by_chat().items():
        if label.title and chat_id in headings:
            headings[chat_id].title = label.title
    return headings


def ancestry(chat_id: str, headings: dict[str, ChatHeading]) -> list[str]:
    """The chat's id, followed by those of the chats above it."""
    chat_ids = [chat_id]
    while (parent := headings[chat_ids[-1]].parent) in headings and parent not in chat_ids:
        chat_ids.append(parent)
    return chat_ids


def rank_chats(
    turns: list[ScoredTurn], headings: dict[str, ChatHeading], scorer: TurnScorer
) -> list[ScoredChat]:
    """The chats that have these turns, best first, and then newest first."""
    by_chat: dict[str, list[ScoredTurn]] = {}
    for scored in _without_copies(turns, headings):
        top_chat = ancestry(scored.turn.chat, headings)[-1]
        if top_chat != scored.turn.chat:
            scored.score *= _SUB_AGENT_WEIGHT
        by_chat.setdefault(top_chat, []).append(scored)
    chats = [_score_chat(headings[chat], found, scorer) for chat, found in by_chat.items()]
    return sorted(chats, key=lambda chat: (-chat.score, -chat.heading.updated, chat.heading.id))


def _without_copies(turns: list[ScoredTurn], headings: dict[str, ChatHeading]) -> list[ScoredTurn]:
    """A turn that forks share counts only for the chat that is likeliest to be the original."""

    def originality(scored: ScoredTurn) -> tuple[bool, float, str]:
        heading = headings[scored.turn.chat]
        return heading.forked, heading.updated, heading.id

    times_by_fingerprint: dict[int, set[float]] = {}
    originals = []
    for scored in sorted(turns, key=originality):
        times = times_by_fingerprint.setdefault(scored.turn.fingerprint, set())
        # Some programs give a fork's copy the time of the copying, so its own time says nothing.
        is_copy = scored.turn.time in times or (times and headings[scored.turn.chat].forked)
        if not is_copy:
            times.add(scored.turn.time)
            originals.append(scored)
    return originals


def _score_chat(heading: ChatHeading, turns: list[ScoredTurn], scorer: TurnScorer) -> ScoredChat:
    turns.sort(key=lambda scored: (-scored.score, scored.turn.key))
    score = turns[0].score
    if len(turns) > 1:
        score += _SECOND_TURN_WEIGHT * turns[1].score

    # A person may remember words from several turns. A long chat has more of them by chance.
    best: dict[Feature, float] = {}
    for scored in turns:
        for feature, value in scored.by_feature.items():
            if value > best.get(feature, 0):
                best[feature] = value
    discount = 1 + _LONG_CHAT_DISCOUNT * log(max(heading.user_turns, 1))
    score += _COVERAGE_WEIGHT * sum(best.values()) / discount

    for feature, count in scorer.count(joined_terms(heading.title)).items():
        score += _TITLE_WEIGHT * scorer.weights[feature] * min(count, 1)
    return ScoredChat(heading, score, turns)
