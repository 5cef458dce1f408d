"""Adds another ranking of turns, such as one by meaning, to the scores that words gave them."""

from collections.abc import Sequence

from fieldterm.chatlog.search.chats.turn_scores import ScoredTurn

_FIRST_PLACE_SHARE = 0.6
"""The other ranking's first turn gains this share of the best score by words."""
_HALVING_RANK = 15
"""The turn at this rank gains half as much as the first."""


def fuse(turns: Sequence[ScoredTurn], ranked_keys: Sequence[int]) -> None:
    """Raise the score of each ranked turn by the reciprocal of its rank."""
    best_score = max((scored.score for scored in turns), default=0) or 1
    ranks = {key: rank for rank, key in enumerate(ranked_keys)}
    for scored in turns:
        if (rank := ranks.get(scored.turn.key)) is not None:
            scored.score += best_score * _FIRST_PLACE_SHARE * _HALVING_RANK / (_HALVING_RANK + rank)
