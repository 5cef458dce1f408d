"""Works out which terms each word of a query stands for, and how much it says."""

from collections.abc import Callable, Iterator
from functools import partial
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
    """The distinct words of the terms, in order, with their variants and their weights."""
    words, all_texts = _typed_words(terms)
    frequencies = index.frequencies([stem(word.text) for word in words])
    for word in words:
        word.frequency = frequencies.get(stem(word.text), 0)
    frequencies |= _add_compounds(index, words, all_texts)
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


def vocabulary_reads(index: TurnIndex, terms: list[Term]) -> Iterator[Callable[[], object]]:
    """Every read that `query_words` may make, for `Store.prefetch`."""
    words, all_texts = _typed_words(terms)
    yield index.size
    yield partial(index.frequencies, [stem(word.text) for word in words])
    yield partial(index.frequencies, _compounds(all_texts))
    for word in words:
        yield partial(_longer_terms, index, word)
        yield partial(_shorter_terms, index, word)
        if _can_be_corrected(word):
            yield partial(_one_edit_from, index, word)
            yield partial(_two_edits_from, index, word)


def _typed_words(terms: list[Term]) -> tuple[list[Word], list[str]]:
    """The words that count, and the texts of all. Stop words count only if there are no others."""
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
    return words, list(is_prefix)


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


def _compounds(texts: list[str]) -> dict[str, list[str]]:
    """Each pair of neighbouring words, by the term that they make when they are joined."""
    return {stem(texts[at - 1] + texts[at]): texts[at - 1 : at + 1] for at in range(1, len(texts))}


def _add_compounds(index: TurnIndex, words: list[Word], texts: list[str]) -> dict[str, int]:
    """Let `work tree` find `worktree`, and `re-run` find `rerun`."""
    pairs = _compounds(texts)
    found = index.frequencies(pairs)
    for term in found:
        for word in words:
            if word.text in pairs[term]:
                word.variants.setdefault(term, _CORRECTION_WEIGHT)
    return found


def _add_longer_and_shorter(index: TurnIndex, word: Word) -> dict[str, int]:
    """Let `config` find `configuration` and the reverse, and finish an unfinished word."""
    longer = _longer_terms(index, word)
    if not _can_be_completed(word):
        added = _add_variants(word, longer, _ABBREVIATION_WEIGHT, _MAX_VARIANTS)
        return added | _add_variants(word, _shorter_terms(index, word), _ABBREVIATION_WEIGHT, 1)
    if word.frequency:
        return _add_variants(word, longer, _ABBREVIATION_WEIGHT, _MAX_COMPLETIONS)
    found = longer | _shorter_terms(index, word)
    return _add_variants(word, found, _COMPLETION_WEIGHT, _MAX_COMPLETIONS)


def _can_be_completed(word: Word) -> bool:
    return word.is_prefix and len(word.text) > 1


def _can_be_abbreviated(word: Word) -> bool:
    return len(word.text) >= _MIN_ABBREVIATION_CHARS and word.text.isalpha()


def _can_be_corrected(word: Word) -> bool:
    return len(word.text) >= _MIN_CHARS_TO_CORRECT and word.text.isalpha()


def _longer_terms(index: TurnIndex, word: Word) -> dict[str, int]:
    if _can_be_completed(word):
        return index.starting_with(word.text, _MAX_TERMS_READ)
    if _can_be_abbreviated(word):
        return index.starting_with(word.text, _MAX_TERMS_READ // 10)
    return {}


def _shorter_terms(index: TurnIndex, word: Word) -> dict[str, int]:
    text = word.text
    if _can_be_completed(word):
        # A stem can be shorter than what was typed, as `vanish` is than `vanishi`.
        return index.frequencies([text[:-cut] for cut in (1, 2, 3) if len(text) > cut + 3])
    if _can_be_abbreviated(word):
        ends = range(_MIN_ABBREVIATION_CHARS + 1, len(text) - 1)
        return index.frequencies([text[:end] for end in ends])
    return {}


def _add_corrections(index: TurnIndex, word: Word) -> dict[str, int]:
    if not _can_be_corrected(word):
        return {}
    found = _one_edit_from(index, word)
    least = word.frequency * _TIMES_COMMONER_THAN_TYPO
    found = {term: frequency for term, frequency in found.items() if frequency > least}
    found = found or _two_edits_from(index, word)
    for term in found:  # It may have been added as an abbreviation, which counts for less.
        if term != stem(word.text):
            word.variants.pop(term, None)
    return _add_variants(word, found, _CORRECTION_WEIGHT, _MAX_VARIANTS)


def _one_edit_from(index: TurnIndex, word: Word) -> dict[str, int]:
    return index.frequencies(sorted({stem(spelling) for spelling in one_edit_from(word.text)}))


def _two_edits_from(index: TurnIndex, word: Word) -> dict[str, int]:
    """The terms that are near a long word, if no turn has the word itself."""
    if len(word.text) < _MIN_CHARS_FOR_TWO_EDITS:
        return {}
    term = stem(word.text)
    similar = index.starting_with(term[:3], _MAX_TERMS_READ, unless=term)
    if not similar:
        return {}
    from rapidfuzz.distance import OSA  # Imported late, to keep a search quick to start.

    return {
        other: frequency
        for other, frequency in similar.items()
        if len(other) >= _MIN_CHARS_FOR_TWO_EDITS - 1 and OSA.distance(term, other) <= 2
    }
