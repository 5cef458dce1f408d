"""Finding blocks by their words."""

from fieldterm.chatlog.search.lexical import Hit, search
from fieldterm.chatlog.search.query import Query, QueryError, Term, parse_query

__all__ = ["Hit", "Query", "QueryError", "Term", "parse_query", "search"]
