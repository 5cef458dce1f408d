"""What a model is given to read first: the passages from which `recall_offline` would quote."""

from collections.abc import Iterator, Sequence

from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.recall.answer import choose_quotes
from fieldterm.lenses.recall.passages import Passage, find_passages
from fieldterm.lenses.recall.question import keywords_of, question_query
from fieldterm.lenses.recall.quotes import Quote, rank_quotes

_MAX_EXCERPT_CHARS = 900


def excerpts_for(
    archive: Archive, question: str, redactor: Redactor
) -> Iterator[tuple[Passage, str]]:
    """The blocks with the best statements, and then the other moments, each with its excerpt."""
    query = question_query(question)
    passages = find_passages(archive, query, redactor)
    ranked = rank_quotes(passages, keywords_of(query))
    quoted = [quote.passage for quote in choose_quotes(ranked)]
    for passage in sorted(passages, key=lambda passage: passage not in quoted):
        if passage.is_moment or passage in quoted:
            text = passage.block.text
            if len(text) > _MAX_EXCERPT_CHARS:
                quotes = [quote for quote in ranked if quote.passage is passage]
                text = _best_that_fit(quotes) or Matcher(query.terms).snippet(text)
            yield passage, text


def _best_that_fit(ranked: Sequence[Quote]) -> str:
    kept: list[Quote] = []
    room = _MAX_EXCERPT_CHARS
    for quote in ranked:
        overlaps = any(quote.text in other.text or other.text in quote.text for other in kept)
        if len(quote.text) <= room and not overlaps:
            kept.append(quote)
            room -= len(quote.text)
    return " … ".join(quote.text for quote in sorted(kept, key=lambda quote: quote.position))
