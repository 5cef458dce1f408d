"""Judges each sentence of a lens against the passages of its cited blocks that bear on it."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sentences import sentences_in
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.claims.model_files import find_model
from fieldterm.lenses.claims.passages import PassageIndex
from fieldterm.lenses.claims.support import MIN_SUPPORT, measure_support
from fieldterm.lenses.markup import LensBlock
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.lenses.claims.entailment import EntailmentModel

_MIN_WORDS = 3
_ASIDE = re.compile(r"\*?\([^()]*\)\*?")
_CODE_LIST = re.compile(r"`[^`]*`(?:, `[^`]*`)*")


class Unsupported(Struct, frozen=True):
    """A sentence of a lens block that the text which that block cites does not bear out."""

    block: int
    text: str
    passage: str = ""
    """The closest cited passage, which is not redacted. It is empty if none shares a word."""
    address: str = ""
    """The block that holds the passage."""


def unsupported_sentences(
    chat: Chat, blocks: Sequence[LensBlock], model: "EntailmentModel"
) -> Iterator[Unsupported]:
    for number, block in enumerate(blocks):
        cited = resolve_sources(chat, block.sources).blocks
        if not cited:  # Citing nothing is already reported as a problem.
            continue
        index = PassageIndex(cited)
        for sentence in claims_in(block.text):
            score, passage = measure_support(sentence, index, model)
            if passage is None:
                yield Unsupported(number, sentence)
            elif score < MIN_SUPPORT:
                yield Unsupported(number, sentence, passage.text, passage.block.address)


def load_installed_model() -> "EntailmentModel | None":
    """Load the model that the settings name, if it is on this machine."""
    folder = find_model(load_settings().claims_model)
    if folder is None:
        return None
    from fieldterm.lenses.claims.entailment import EntailmentModel

    return EntailmentModel(folder)


def claims_in(text: str) -> list[str]:
    """Return the sentences that state something, each once."""
    sentences = [sentence.text for sentence in sentences_in(text) if not sentence.is_heading]
    return list(dict.fromkeys(filter(_is_claim, sentences)))


def _is_claim(sentence: str) -> bool:
    """A question, an introduction, an aside or a list of names is not a claim."""
    if sentence.endswith(("?", ":")) or _ASIDE.fullmatch(sentence):
        return False
    return len(_CODE_LIST.sub("code", sentence).split()) >= _MIN_WORDS
