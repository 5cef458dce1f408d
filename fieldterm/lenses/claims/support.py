"""Scores how well some cited blocks support one sentence."""

import math
import re
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from fieldterm.chatlog.sentences import with_full_stop
from fieldterm.lenses.claims.passages import Passage, PassageIndex

if TYPE_CHECKING:
    from fieldterm.lenses.claims.entailment import EntailmentModel

# These numbers were chosen on the half of benchmarks/claims.tsv that is meant for tuning.
MIN_SUPPORT = 0.0
_PASSAGES_OF_EACH_LENGTH = 3
_LINES_IN_LONG_PASSAGE = 3
_CONTRADICTION_WEIGHT = 0.5

_MIN_PROBABILITY = 1e-4
_SPEAKERS = {
    "user": "The user said: ",
    "reply": "The assistant said: ",
    "thinking": "The assistant thought: ",
}
_PAST_ACTION = re.compile(
    r"\b(?:added|changed|moved|replaced|removed|deleted|renamed|fixed|updated|implemented|"
    r"refactored|rewrote|rewritten|simplified|created|committed|merged|pushed|deployed|installed|"
    r"reverted|ran)\b",
    re.IGNORECASE,
)
_NOT_ASSERTED = re.compile(
    r"\b(?:could|would|should|might|may|will|can|if|to be|no|not|never|options?|"
    r"(?:offer|propos|suggest|recommend|ask|want|plan)\w*)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(r"^\w+(?: \w+){0,2}: ")
_FINISHED = re.compile(r"\b(?:now|done)\b", re.IGNORECASE)


class Support(NamedTuple):
    score: float
    """A sentence is doubtful if this is below `MIN_SUPPORT`."""
    closest: Passage | None


def measure_support(sentence: str, index: PassageIndex, model: "EntailmentModel") -> Support:
    """Weigh the passage that best implies the sentence against any denial by the closest ones."""
    long = index.best(sentence, _PASSAGES_OF_EACH_LENGTH, _LINES_IN_LONG_PASSAGE)
    short = index.best(sentence, _PASSAGES_OF_EACH_LENGTH, max_lines=1)
    if not short:
        return Support(-math.inf, None)
    forms = {with_full_stop(sentence), with_full_stop(_LABEL.sub("", sentence))}
    for passage in short:
        if with_full_stop(passage.text) in forms:
            return Support(math.inf, passage)

    premises = {passage.text: _premise(passage) for passage in long + short}
    judgements = {text: model.judge(premise, sentence) for text, premise in premises.items()}
    usable = long + short
    if _says_work_was_done(sentence):
        # The model ignores tense, so it takes "Move the file" to imply "The file was moved".
        usable = [passage for passage in usable if _shows_work_done(passage)]
    entailment = max((judgements[passage.text].entailment for passage in usable), default=0.0)
    contradiction = fmean(judgements[best.text].contradiction for best in (long[0], short[0]))
    denial = _CONTRADICTION_WEIGHT * math.log(max(contradiction, _MIN_PROBABILITY))
    return Support(_log_odds(entailment) - denial, long[0])


def _premise(passage: Passage) -> str:
    return _SPEAKERS.get(passage.block.kind, "") + passage.text.replace("`", "")


def _says_work_was_done(sentence: str) -> bool:
    return bool(_PAST_ACTION.search(sentence)) and not _NOT_ASSERTED.search(sentence)


def _shows_work_done(passage: Passage) -> bool:
    block = passage.block
    if block.tool and block.tool.changed and not block.failed:
        return True
    text = passage.matching_text
    return bool(_PAST_ACTION.search(text) or _FINISHED.search(text))


def _log_odds(probability: float) -> float:
    return math.log(max(probability, _MIN_PROBABILITY) / max(1 - probability, _MIN_PROBABILITY))
