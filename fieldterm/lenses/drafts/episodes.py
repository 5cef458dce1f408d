"""Summarising several turns in one block, for a storyline that has no room for each turn."""

from collections import Counter
from collections.abc import Sequence

from fieldterm.chatlog.sentences import with_full_stop
from fieldterm.lenses.drafts.extracts import summarize_replies, summarize_request
from fieldterm.lenses.drafts.format import (
    cite_range,
    grounded_blocks,
    spell_count,
    spell_times,
    total_length,
)
from fieldterm.lenses.drafts.turns import Turn, is_prose
from fieldterm.lenses.markup import LensBlock

_MAX_EPISODE_CHARS = 112
_MAX_MEMBER_CHARS = 200


def summarize_member(turns: Sequence[Turn]) -> list[LensBlock]:
    """Say how one chat in a series of lenses began, and how it ended."""
    cited = [block for turn in turns for block in turn.blocks]
    first = cited[0]
    last = next(filter(is_prose, reversed(cited)), first)
    parts = [with_full_stop(text) for text in summarize_request(first.text, _MAX_MEMBER_CHARS)]
    if last is not first:
        ending = " ".join(summarize_replies([last.text], _MAX_MEMBER_CHARS))
        if ending:
            parts.append(f"In the end: {ending}" if len(cited) > 2 else f"→ {ending}")
    return grounded_blocks("summary", parts, cited, cite_range(cited))


def draft_episodes(turns: Sequence[Turn], budget: float) -> list[LensBlock]:
    """Write a block for each group of turns, enlarging the groups until the draft fits."""
    min_size = 10.0 * _MAX_EPISODE_CHARS
    while True:
        episodes = _group_turns(turns, min_size)
        blocks = [block for episode in episodes for block in _summarize_episode(episode)]
        if total_length(blocks) <= budget or len(episodes) == 1:
            return blocks
        min_size *= max(1.15, total_length(blocks) / budget)


def _group_turns(turns: Sequence[Turn], min_size: float) -> list[list[Turn]]:
    """Group turns by size. A repeated request stays in the same group."""
    episodes: list[list[Turn]] = []
    size = 0
    for turn in turns:
        if not episodes or (size >= min_size and not _is_repeat(turn, episodes[-1][-1])):
            episodes.append([])
            size = 0
        episodes[-1].append(turn)
        size += turn.size
    return episodes


def _is_repeat(turn: Turn, previous: Turn) -> bool:
    return turn.request_text != "" and turn.request_text == previous.request_text


def _summarize_episode(turns: Sequence[Turn]) -> list[LensBlock]:
    """Summarise the largest or most repeated turn, and count the others."""
    repeats = Counter(turn.request_text for turn in turns)
    main = max(turns, key=lambda turn: turn.size * repeats[turn.request_text])
    request = " ".join(summarize_request(main.request_text, _MAX_EPISODE_CHARS))
    replies = [block.text for block in main.work if is_prose(block)]
    outcome = " ".join(
        summarize_replies(replies, _MAX_EPISODE_CHARS, main.request_text, is_conclusion=True)
    )
    parts = [request, f"→ {outcome}" if request and outcome else outcome]

    times_asked = repeats[main.request_text] if request else 1
    notes = []
    if times_asked > 1:
        notes.append(f"asked {spell_times(times_asked)}")
    if len(turns) > times_asked:
        notes.append(f"{spell_count(len(turns) - times_asked, 'more turn')} here")
    if notes:
        parts.append(f"({'; '.join(notes)})")
    cited = [block for turn in turns for block in turn.blocks]
    return grounded_blocks("summary", parts, cited, cite_range(cited))
