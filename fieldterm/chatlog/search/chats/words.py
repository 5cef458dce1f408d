"""Works out which terms each word of a query stands for, and how much it says."""

from math import log

from msgspec import Struct

from fieldterm.chatlog.search.spelling import one_edit_from
from fieldterm.chatlog.store.queries import Term
from fieldterm.chatlog.store.turn_interface import TurnIndex
from fieldterm.chatlog.terms import STOP_WORDS, plain_words, stem, with_parts

MAX_WORDS = 32
_CORRECTION_WEIGHT = 0.8
_COMPLETION_WEIGHT = 0.8
_ABBREVIATION_WEIGHT = 0.5
_MIN_ABBREVIATION_CHARS = 3
_MIN_CHARS_TO_CORRECT = 4
_MIN_CHARS_FOR_TWO_EDITS = 7
_MAX_CORRECTED_WORDS = 4
_MAX_VARIANTS = 3
_MAX_COMPLETIONS = 8
_MAX_TERMS_READ = 1000
_TYPO_FREQUENCY = 2
"""A word that no more turns have may be a typo that was also made in a chat."""
_TIMES_COMMONER_THAN_TYPO = 10


class Word(Struct):
    """One word of a query."""

    text: str
    variants: dict[str, float]
    """The terms that match it, each with the share of the word's weight that it earns."""
    frequency: int = 0
    """How many turns have the word's own stem."""
    weight: float = 0.0
    """Its inverse document frequency."""
    is_prefix: bool = False

    @property
    def root(self) -> str:
        """The start that the word's forms share."""
        root = stem(self.text)
        while not self.text.startswith(root):
            root = root[:-1]
        return root


def query_words(index: TurnIndex, terms: list[Term]) -> list[Word]:
    """The distinct words of the terms, in order. Stop words count only if there are no others."""
    is_prefix: dict[str, bool] = {}
    for term in terms:
        texts = [part for word in plain_words(term.text) for part in with_parts(word)]
        for text in texts:
            is_prefix[text] = term.prefix and text == texts[-1]
    texts = [text for text in is_prefix if text not in STOP_WORDS] or list(is_prefix)
    by_stem = {stem(text): text for text in texts}
    words = [
        Word(text, {term: 1.0}, is_prefix=is_prefix[text])
        for term, text in list(by_stem.items())[:MAX_WORDS]
    ]

    frequencies = index.frequencies(by_stem)
    for word in words:
        word.frequency = frequencies.get(stem(word.text), 0)
    frequencies |= _add_compounds(index, words, list(is_prefix))
    corrected = 0
    for word in words:
        frequencies |= _add_longer_and_shorter(index, word)
        is_unfinished = word.is_prefix and len(word.variants) > 1
        may_be_typo = word.frequency <= _TYPO_FREQUENCY and not is_unfinished
        if may_be_typo and corrected < _MAX_CORRECTED_WORDS:
            corrected += 1
            frequencies |= _add_corrections(index, word)

    turns = index.size()
    for word in words:
        _weigh(word, frequencies, turns)
    return words


def inverse_frequency(frequency: float, total: int) -> float:
    return log(1 + (max(total - frequency, 0) + 0.5) / (frequency + 0.5))


def _weigh(word: Word, frequencies: dict[str, int], turns: int) -> None:
    """A variant that is commoner than the word says less, and a rarer one says no more."""
    frequency = word.frequency or max(frequencies.get(term, 0) for term in word.variants)
    word.weight = inverse_frequency(max(frequency, 1), turns)
    for term in word.variants:
        own_weight = inverse_frequency(frequencies.get(term, 0), turns)
        word.variants[term] *= min(1.0, own_weight / word.weight)


def _add_variants(word: Word, found: dict[str, int], weight: float, limit: int) -> dict[str, int]:
    """Add the commonest of the terms that were found, and return them with their frequencies."""
    new_terms = [term for term in found if term not in word.variants]
    commonest = sorted(new_terms, key=lambda term: -found[term])[:limit]
    word.variants.update(dict.fromkeys(commonest, weight))
    return {term: found[term] for term in commonest}


def _add_compounds(index: TurnIndex, words: list[Word], texts: list[str]) -> dict[str, int]:
    """Let `work tree` find `worktree`, and `re-run` find `rerun`."""
    pairs = {stem(texts[at - 1] + texts[at]): texts[at - 1 : at + 1] for at in range(1, len(texts))}
    found = index.frequencies(pairs)
    for term in found:
        for word in words:
            if word.text in pairs[term]:
                word.variants.setdefault(term, _CORRECTION_WEIGHT)
    return found


def _add_longer_and_shorter(index: TurnIndex, word: Word) -> dict[str, int]:
    """Let `config` find `configuration` and the reverse, and finish an unfinished word."""
    text = word.text
    added: dict[str, int] = {}
    if word.is_prefix and len(text) > 1:
        longer = index.starting_with(text, _MAX_TERMS_READ)
        # A stem can be shorter than what was typed, as `vanish` is than `vanishi`.
        shorter = (
            [] if word.frequency else [text[:-cut] for cut in (1, 2, 3) if len(text) > cut + 3]
        )
        weight = _ABBREVIATION_WEIGHT if word.frequency else _COMPLETION_WEIGHT
        return _add_variants(word, longer | index.frequencies(shorter), weight, _MAX_COMPLETIONS)
    if len(text) >= _MIN_ABBREVIATION_CHARS and text.isalpha():
        longer = index.starting_with(text, _MAX_TERMS_READ // 10)
        added |= _add_variants(word, longer, _ABBREVIATION_WEIGHT, _MAX_VARIANTS)
        starts = [text[:end] for end in range(_MIN_ABBREVIATION_CHARS + 1, len(text) - 1)]
        added |= _add_variants(word, index.frequencies(starts), _ABBREVIATION_WEIGHT, 1)
    return added


def _add_corrections(index: TurnIndex, word: Word) -> dict[str, int]:
    if len(word.text) < _MIN_CHARS_TO_CORRECT or not word.text.isalpha():
        return {}
    found = index.frequencies({stem(spelling) for spelling in one_edit_from(word.text)})
    least = word.frequency * _TIMES_COMMONER_THAN_TYPO
    found = {term: frequency for term, frequency in found.items() if frequency > least}
    if not (found or word.frequency) and len(word.text) >= _MIN_CHARS_FOR_TWO_EDITS:
        found = _two_edits_from(index, stem(word.text))
    for term in found:  # It may have been added as an abbreviation, which counts for less.
        if term != stem(word.text):
            word.variants.pop(term, None)
    return _add_variants(word, found, _CORRECTION_WEIGHT, _MAX_VARIANTS)


def _two_edits_from(index: TurnIndex, term: str) -> dict[str, int]:
    from rapidfuzz.distance import OSA  # Imported late, to keep a search quick to start.

    similar = index.starting_with(term[:3], _MAX_TERMS_READ)
    return {
        other: frequency
        for other, frequency in similar.items()
        if len(other) >= _MIN_CHARS_FOR_TWO_EDITS - 1 and OSA.distance(term, other) <= 2
    }
