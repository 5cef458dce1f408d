"""Finding blocks by their words."""

from fieldterm.chatlog.search.lexical import Hit, search
from fieldterm.chatlog.search.query import Query, QueryError, parse_query

__all__ = ["Hit", "Query", "QueryError", "parse_query", "search"]
