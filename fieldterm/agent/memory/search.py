"""Ranks facts with the archive's terms, and with its embedding model if that is on this machine."""

from functools import lru_cache
from typing import TYPE_CHECKING

from fieldterm.agent.memory.fact import Fact
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.items import Item
from fieldterm.agent.search.ranking import by_words, fuse
from fieldterm.chatlog.search.model_files import ModelFiles, find_model
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.search.vectors import Vectors

_EMBEDDING_SECONDS = 5


def search_facts(facts: list[Fact], query: str, limit: int = 10) -> list[Fact]:
    if not query.strip():
        raise FieldtermError("Give some words to search for.")
    items = [Item(fact.id, 1, "section", "", fact.text, summary=fact.text) for fact in facts]
    rankings = [by_words(items, query)]
    if items and (files := find_model(load_settings().embedding_model)):
        vectors = _vectors(files)
        vectors.embed(reversed(items), Deadline(_EMBEDDING_SECONDS))
        by_meaning, _count = vectors.rankings(items, query)
        rankings += by_meaning[:1]  # A fact has one text, so its two rankings are the same.
    return [facts[position] for position in fuse(rankings)[:limit]]


@lru_cache(maxsize=1)
def _vectors(files: ModelFiles) -> "Vectors":
    from fieldterm.agent.search.vectors import Vectors
    from fieldterm.chatlog.search.encoder import Encoder

    return Vectors(Encoder(files))
