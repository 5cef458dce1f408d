"""Telling several turns in one block, for a storyline that has no room for each."""

from collections import Counter
from collections.abc import Sequence

from fieldterm.lenses.drafts.extracts import what_was_asked, what_was_said
from fieldterm.lenses.drafts.format import compose, in_words, length_of, span, times
from fieldterm.lenses.drafts.sentences import closed
from fieldterm.lenses.drafts.turns import Turn, is_prose
from fieldterm.lenses.markup import LensBlock

_EPISODE_ROOM, _MEMBER_ROOM = 112, 200


def tell_member(turns: Sequence[Turn]) -> list[LensBlock]:
    """One chat of a series of lenses: how it began and how it ended."""
    cited = [block for turn in turns for block in (*turn.requests, *turn.work)]
    first, last = cited[0], next(filter(is_prose, reversed(cited)), cited[0])
    parts = list(map(closed, what_was_asked(first.text, _MEMBER_ROOM)))
    if last is not first and (said := " ".join(what_was_said([last.text], _MEMBER_ROOM))):
        parts.append(f"In the end: {said}" if len(cited) > 2 else f"→ {said}")
    return compose("summary", parts, cited, span(cited))


def fitted_episodes(turns: Sequence[Turn], budget: float) -> list[LensBlock]:
    """For many short turns: one block for each run of them, as few runs as the budget needs."""
    least = 10.0 * _EPISODE_ROOM
    while True:
        runs = _runs(turns, least)
        blocks = [block for run in runs for block in _tell_episode(run)]
        if length_of(blocks) <= budget or len(runs) == 1:
            return blocks
        least *= max(1.15, length_of(blocks) / budget)


def _runs(turns: Sequence[Turn], least: float) -> list[list[Turn]]:
    runs: list[list[Turn]] = []
    size = least
    for turn in turns:
        if size >= least and not (runs and turn.asked and turn.asked == runs[-1][-1].asked):
            runs.append([])
            size = 0
        runs[-1].append(turn)
        size += turn.size
    return runs


def _tell_episode(run: Sequence[Turn]) -> list[LensBlock]:
    """The weightiest exchange stands for the run."""
    repeats = Counter(turn.asked for turn in run)
    main = max(run, key=lambda turn: turn.size * repeats[turn.asked])
    asked = " ".join(what_was_asked(main.asked, _EPISODE_ROOM))
    prose = [block.text for block in main.work if is_prose(block)]
    said = " ".join(what_was_said(prose, _EPISODE_ROOM, main.asked, concluding=True))
    tries = repeats[main.asked] if asked else 1
    notes = [f"asked {times(tries)}"] if tries > 1 else []
    if len(run) > tries:
        notes.append(f"{in_words(len(run) - tries, 'more turn')} here")
    others = f"({'; '.join(notes)})" if notes else ""
    cited = [block for turn in run for block in (*turn.requests, *turn.work)]
    parts = [asked, f"→ {said}" if asked and said else said, others]
    return compose("summary", parts, cited, span(cited))
