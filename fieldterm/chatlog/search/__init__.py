"""Finds blocks by their words or by their meaning: the query language, ranking and snippets."""

from fieldterm.chatlog.search.hits import Hit
from fieldterm.chatlog.search.lexical import search
from fieldterm.chatlog.search.query import Query, QueryError, parse_query
from fieldterm.chatlog.store.queries import Term

__all__ = ["Hit", "Query", "QueryError", "Term", "parse_query", "search"]
