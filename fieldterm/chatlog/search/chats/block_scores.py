"""Orders a chat's blocks by how well each shows why the chat was found."""

from fieldterm.chatlog.search.chats.turn_scores import Feature, MatchedPassage, ScoredTurn
from fieldterm.chatlog.store.turn_records import Role

_MAX_TURNS = 6
_SATURATION = 1.2
_USUAL_CHARS = 400
_LENGTH_EFFECT = 0.5
_ROLE_WEIGHTS: dict[Role, float] = {
    "request": 1.2, "answer": 1.0, "reply": 0.8,
    "pasted": 0.6, "work": 0.5, "code": 0.4, "output": 0.3,
}  # fmt: skip
_ANSWER_BONUS = 0.4
"""A turn's last reply often answers in other words than those of the question."""


def best_blocks(
    turns: list[ScoredTurn], weights: dict[Feature, float]
) -> list[tuple[ScoredTurn, int]]:
    """The blocks of a chat's best turns, each as its turn and its position, best first."""
    turns = [scored for scored in turns if scored.passages]
    matching_turns = [scored for scored in turns if scored.score] or turns
    ranked = []
    for scored in matching_turns[:_MAX_TURNS]:
        scores = _score_blocks(scored, weights)
        ranked += [(scores[position], scored, position) for position in sorted(scores)]
    ranked.sort(key=lambda entry: -entry[0])
    return [(scored, position) for _, scored, position in ranked]


def _score_blocks(scored: ScoredTurn, weights: dict[Feature, float]) -> dict[int, float]:
    scores: dict[int, float] = {}
    is_matched = any(match.counts for match in scored.passages)
    is_asked = any(match.counts for match in scored.passages if match.passage.role == "request")
    for match in scored.passages:
        role, position = match.passage.role, match.passage.position
        is_answer = role == "answer" and (is_asked or bool(match.counts))
        if is_matched and not (match.counts or is_answer):
            continue
        score = _ROLE_WEIGHTS[role] * (_own_score(match, weights) + scored.score)
        if is_answer:
            score += _ANSWER_BONUS * scored.score
        scores[position] = max(score, scores.get(position, 0))
    return scores


def _own_score(match: MatchedPassage, weights: dict[Feature, float]) -> float:
    length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(match.passage.terms) / _USUAL_CHARS
    return sum(
        weights[feature] * count / (count + _SATURATION * length)
        for feature, count in match.counts.items()
    )
