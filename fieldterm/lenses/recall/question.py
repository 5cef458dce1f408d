"""Turns a question into a query, and into the keywords that an answer should have."""

from fieldterm.chatlog.search import Query, parse_query
from fieldterm.chatlog.search.chats.scope import as_question
from fieldterm.chatlog.terms import terms_of

_WORDS_OF_ASKING = set(
    terms_of("again any been but couldn even ever just last said say tell their time")
)
"""These frame a question about the past, and do not say what it is about."""


def question_query(question: str) -> Query:
    return as_question(parse_query(question))


def keywords_of(query: Query) -> set[str]:
    """The stems of the words that say what the query is about."""
    return set(terms_of(" ".join(term.text for term in query.terms))) - _WORDS_OF_ASKING
