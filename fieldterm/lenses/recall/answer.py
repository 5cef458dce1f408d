"""Chooses the few statements that answer a question, and cites them."""

from collections import defaultdict
from collections.abc import Sequence

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search import Query
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.sentences import shorten
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.terms import terms_of
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.recall.passages import Passage, find_passages
from fieldterm.lenses.recall.question import keywords_of, question_query
from fieldterm.lenses.recall.quotes import Quote, rank_quotes
from fieldterm.lenses.recall.statements import MAX_STATEMENT_CHARS
from fieldterm.lenses.requests import Citation, RecallResult

NO_EVIDENCE = "No evidence for that was found in the archive."
_MAX_QUOTES = 3
_MAX_ANSWER_CHARS = 600
_MIN_SHARE_OF_BEST_SCORE = 0.6
_MAX_SHARE_OF_WORDS_REPEATED = 0.7


def recall_offline(archive: Archive, question: str) -> RecallResult:
    """Answer with the chats' own sentences, redacted."""
    query = question_query(question)
    keywords = keywords_of(query)
    if not keywords:
        return RecallResult(NO_EVIDENCE, [])
    passages = _about_the_question(find_passages(archive, query, Redactor()), keywords)
    if not passages:
        return RecallResult(NO_EVIDENCE, [])
    quotes = choose_quotes(rank_quotes(passages, keywords))
    if not any(keywords.intersection(terms_of(quote.text)) for quote in quotes):
        # The words are only in a question, in code or in a tool's output.
        quotes = [_quote_around_match(passages[0], query), *quotes[: _MAX_QUOTES - 1]]
    return _cite(quotes)


def choose_quotes(ranked: Sequence[Quote]) -> list[Quote]:
    """The best few that do not repeat each other. Those of one chat are in the order said."""
    chosen: list[Quote] = []
    room = _MAX_ANSWER_CHARS
    for quote in ranked:
        if len(chosen) == _MAX_QUOTES or quote.score < _MIN_SHARE_OF_BEST_SCORE * ranked[0].score:
            break
        chars = min(len(quote.text), MAX_STATEMENT_CHARS)
        if chars <= room and not any(_repeat_each_other(quote.text, q.text) for q in chosen):
            chosen.append(quote)
            room -= chars
    chat_ids = [quote.passage.chat.id for quote in chosen]
    return sorted(
        chosen,
        key=lambda q: (chat_ids.index(q.passage.chat.id), q.passage.place, q.position),
    )


def make_citation(chat: ChatInfo, address: str, text: str) -> Citation:
    return Citation(chat.id, address, chat.name, one_line(text[:2000], 200), chat.person)


def _about_the_question(passages: Sequence[Passage], keywords: set[str]) -> list[Passage]:
    """Leave out each chat whose passages and title have fewer than half of the keywords."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for passage in passages:
        terms = terms_of(f"{passage.chat.title}\n{passage.block.text}")
        found[passage.chat.id].update(keywords.intersection(terms))
    return [passage for passage in passages if 2 * len(found[passage.chat.id]) >= len(keywords)]


def _quote_around_match(passage: Passage, query: Query) -> Quote:
    return Quote(0, passage, 0, Matcher(query.terms).snippet(passage.block.text))


def _repeat_each_other(text: str, other: str) -> bool:
    words, other_words = set(terms_of(text)), set(terms_of(other))
    fewest = min(len(words), len(other_words))
    return len(words & other_words) >= _MAX_SHARE_OF_WORDS_REPEATED * fewest


def _cite(quotes: Sequence[Quote]) -> RecallResult:
    """Make a numbered paragraph of the quotes from each block."""
    by_block: defaultdict[tuple[str, str], list[Quote]] = defaultdict(list)
    for quote in quotes:
        by_block[quote.passage.chat.id, quote.passage.block.address].append(quote)
    paragraphs = []
    citations = []
    for number, group in enumerate(by_block.values(), 1):
        passage = group[0].passage
        text = " ".join(shorten(quote.text, MAX_STATEMENT_CHARS) for quote in group)
        citations.append(make_citation(passage.chat, passage.block.address, text))
        paragraphs.append(f"{text} [{number}]")
    return RecallResult("\n\n".join(paragraphs), citations)
