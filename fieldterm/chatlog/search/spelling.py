"""Suggests a spelling for a query that found nothing."""

from string import ascii_lowercase

from fieldterm.chatlog.search.lexical import search
from fieldterm.chatlog.search.matcher import fold
from fieldterm.chatlog.search.query import parse_query, replace_words
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.index_entries import TIERS, searchable
from fieldterm.chatlog.store.interface import TextIndex

_CORRECTED_LENGTHS = range(3, 33)
_MIN_LENGTH_FOR_TWO_EDITS = 6
_MAX_CORRECTED_WORDS = 3
_MAX_BLOCKS_COUNTED = 200
# Reading the vocabulary costs time for each word, and for each block that has it.
_MAX_VOCABULARY_WORDS = 5000
_MAX_VOCABULARY_BLOCKS = 500_000


def did_you_mean(archive: Archive, text: str) -> str | None:
    """The query with its unknown words corrected, if that finds something."""
    index = archive.store.text
    corrections: dict[str, str] = {}

    def correct(typed: str) -> str:
        word = fold(typed)
        if len(word) not in _CORRECTED_LENGTHS or word.isdigit() or searchable(word) != word:
            return typed
        may_correct = word not in corrections and len(corrections) < _MAX_CORRECTED_WORDS
        if may_correct and _commonest(index, [word]) is None:
            corrections[word] = (
                _commonest(index, one_edit_from(word)) or _two_edits_from(index, word) or typed
            )
        return corrections.get(word, typed)

    with archive.store.snapshot():
        corrected = replace_words(text, correct)
    if corrected != text and search(archive, parse_query(corrected), 1):
        return corrected
    return None


def _commonest(index: TextIndex, words: list[str]) -> str | None:
    """The word that the most blocks have, prose counting first. None if no block has any."""
    counts_by_tier = [index.count_blocks(tier, words, _MAX_BLOCKS_COUNTED) for tier in TIERS]
    *counts, word = max(zip(*counts_by_tier, words, strict=True))
    return str(word) if any(counts) else None


def one_edit_from(word: str) -> list[str]:
    """These few hundred words are looked up one by one, so the vocabulary's size hardly matters."""
    edits: set[str] = set()
    for position in range(len(word) + 1):
        head, tail = word[:position], word[position:]
        edits.add(head + tail[1:])  # A letter left out.
        edits.add(head + tail[1:2] + tail[:1] + tail[2:])  # Two letters swapped.
        for letter in {*ascii_lowercase, *word}:
            edits.add(head + letter + tail)  # A letter added.
            edits.add(head + letter + tail[1:])  # A letter replaced.
    return list(edits)


def _two_edits_from(index: TextIndex, word: str) -> str | None:
    """The nearest of the indexed words that start as this one does, within two edits.

    This also corrects one wrong letter in another alphabet.
    """
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    if len(word) < _MIN_LENGTH_FOR_TWO_EDITS:
        return None
    for prefix in (word[:4], word[:2]):
        blocks = _vocabulary(index, prefix)
        near = extract(word, list(blocks), scorer=OSA.distance, score_cutoff=2, limit=None)
        if near:
            _, _, best = min((edits, -blocks[other], other) for other, edits, _ in near)
            return best
    return None


def _vocabulary(index: TextIndex, prefix: str) -> dict[str, int]:
    """The words that start with the prefix, each with how many blocks have it."""
    blocks_by_word = {}
    for tier in TIERS:
        blocks_read = 0
        for word, blocks in index.vocabulary(tier, prefix, _MAX_VOCABULARY_WORDS):
            blocks_by_word[word] = blocks
            blocks_read += blocks
            if blocks_read > _MAX_VOCABULARY_BLOCKS:
                break
    return blocks_by_word
