"""Parses the search language, and turns a query into the conditions that the store takes."""

import re
from collections.abc import Callable
from typing import get_args

from msgspec import Struct

from fieldterm.chatlog.model import Kind
from fieldterm.chatlog.search.dates import EXAMPLES, start_of
from fieldterm.chatlog.store.index_entries import TAG_MARK, tag
from fieldterm.chatlog.store.labels import Labels
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter, Term, TextQuery
from fieldterm.errors import FieldtermError
from fieldterm.text import clean_text

KINDS: tuple[str, ...] = get_args(Kind)
MAX_TOKENS = 64
WORD = re.compile(r"[^\W_]+")
# A token is a word or a quoted phrase, with perhaps a minus sign and a filter's key before it.
# A `file://` URL is not a filter, and nor is `commit:` before anything but a hash.
_TOKEN = re.compile(
    r'(?P<minus>-(?=[\w"]))?'
    r"(?:(?P<key>source|project|host|by|tag|kind|tool|after|before|branch"
    r"|file(?!://)|commit(?=:[0-9a-fA-F]+(?!\S))):(?=\S))?"
    r'(?:"(?P<quoted>[^"]*)(?P<closed>")?(?P<star>\*)?|(?P<bare>\S+))'
)
_BLOCK_FILTERS = ("kind", "tool", "failed")
_WORK_FILTERS = ("project", "file", "branch", "commit")
_CHAT_FILTERS = ("source", "host", "by", "tag", *_WORK_FILTERS)


class QueryError(FieldtermError):
    """A filter has a value that cannot be understood."""


class Filter(Struct, frozen=True):
    """Such as `kind:user`. Several filters with the same key are alternatives."""

    key: str
    value: str = ""
    negated: bool = False


class Query(Struct):
    terms: list[Term] = []
    excluded: list[Term] = []
    filters: list[Filter] = []
    after: float | None = None
    before: float | None = None
    ends_in_term: bool = False
    """The text ends with its last term, which may be only half typed."""
    phrases: list[Term] = []
    """Those of the terms that were in quotes."""

    @property
    def is_empty(self) -> bool:
        """Whether it asks for nothing. Excluded terms alone are not a search."""
        return not (self.terms or self.filters or self.has_dates)

    @property
    def has_dates(self) -> bool:
        return self.after is not None or self.before is not None

    @property
    def needs_tool_or_failure(self) -> bool:
        """Whether only tool calls and failures can match, and so no request or reply."""
        return any(given.key in ("tool", "failed") and not given.negated for given in self.filters)

    @property
    def needs_work(self) -> bool:
        """Whether it has a filter on what chats did, or on their projects."""
        return any(given.key in _WORK_FILTERS for given in self.filters)

    @property
    def asks_only_for_work(self) -> bool:
        """Whether it names a file or a commit, and sets no condition on a block's text or tags."""
        if self.terms or self.excluded or any(f.key in _BLOCK_FILTERS for f in self.filters):
            return False
        return bool(self.values("file").included or self.values("commit").included)

    @property
    def asks_only_for_chats(self) -> bool:
        """Whether it has conditions, and none of them singles out any blocks of a chat."""
        if self.terms or self.excluded or self.asks_only_for_work:
            return False
        return not (self.is_empty or any(given.key in _BLOCK_FILTERS for given in self.filters))

    def allows_time(self, timestamp: float) -> bool:
        if self.after is not None and timestamp < self.after:
            return False
        return self.before is None or timestamp < self.before

    def values(self, key: str) -> NameFilter:
        """The values of the filters that have this key."""
        filters = [given for given in self.filters if given.key == key]
        return NameFilter(
            included=[given.value for given in filters if not given.negated],
            excluded=[given.value for given in filters if given.negated],
        )

    def text_query(self, term_groups: list[list[Term]] | None = None) -> TextQuery:
        """The conditions on blocks. Every term is required, unless `term_groups` replaces them."""
        if term_groups is None:
            term_groups = [[term] for term in self.terms]
        query = TextQuery(term_groups, self.excluded)
        for key in _BLOCK_FILTERS:
            values = self.values(key)
            if values.included:
                query.tag_groups.append([tag(key, value) for value in values.included])
            query.excluded_tags += [tag(key, value) for value in values.excluded]
        return query

    def chat_filter(self, labels: Labels) -> ChatFilter | None:
        """The conditions on whole chats, or None if there are none."""
        if not (self.has_dates or any(given.key in _CHAT_FILTERS for given in self.filters)):
            return None
        tags = self.values("tag")
        return ChatFilter(
            sources=self.values("source"),
            projects=self.values("project"),
            hosts=self.values("host"),
            people=self.values("by"),
            files=self.values("file"),
            branches=self.values("branch"),
            commits=self.values("commit"),
            ids=labels.chats_tagged(tags.included) if tags.included else None,
            excluded_ids=labels.chats_tagged(tags.excluded),
            updated_after=self.after,
            created_before=self.before,
        )


def parse_query(text: str, on_error: Callable[[QueryError], None] | None = None) -> Query:
    """Any text is a query, except that a bad kind or date raises QueryError.

    If there is an `on_error`, it gets the error instead, and that filter is taken for words.
    """
    query = Query()
    text = clean_text(text).replace("\x00", " ").replace(TAG_MARK, " ")
    for token in list(_TOKEN.finditer(text))[:MAX_TOKENS]:
        key, bare = token["key"], token["bare"]
        value = bare or token["quoted"]
        negated = bool(token["minus"])
        query.ends_in_term = False
        if key:
            try:
                _add_filter(query, key, value, negated)
            except QueryError as error:
                if on_error is None:
                    raise
                on_error(error)
                query.terms.append(Term(token[0]))
        elif bare == "failed":
            query.filters.append(Filter("failed", "", negated))
        elif WORD.search(value):
            is_prefix = bare.endswith("*") if bare else bool(token["star"])
            term = Term(value.rstrip("*"), is_prefix)
            if negated:
                query.excluded.append(term)
            else:
                query.terms.append(term)
                if token["closed"]:
                    query.phrases.append(term)
                query.ends_in_term = token.end() == len(text) and text[-1].isalnum()
    return query


def replace_words(text: str, replace: Callable[[str], str]) -> str:
    """Pass each word that a query looks for through `replace`, and leave the rest as typed."""

    def replace_in(token: re.Match[str]) -> str:
        is_filter = token["key"] or token["bare"] == "failed"
        if is_filter or token["minus"] or token[0].endswith("*"):
            return token[0]
        return WORD.sub(lambda word: replace(word[0]), token[0])

    return _TOKEN.sub(replace_in, text)


def is_commit_hash(text: str) -> bool:
    return re.fullmatch("[0-9a-fA-F]+", text) is not None


def _add_filter(query: Query, key: str, value: str, negated: bool) -> None:
    if key == "after":
        query.after = _parse_time(key, value)
    elif key == "before":
        query.before = _parse_time(key, value)
    else:
        query.filters.append(Filter(key, _filter_value(key, value), negated))


def _filter_value(key: str, value: str) -> str:
    if key == "tag":
        return value.removeprefix("#").lower()
    if key == "kind":
        if value.lower() not in KINDS:
            raise QueryError(f"kind:{value} is not a kind. The kinds are {', '.join(KINDS)}.")
        return value.lower()
    return value


def _parse_time(key: str, value: str) -> float:
    try:
        return start_of(value)
    except ValueError:
        raise QueryError(f"{key}:{value} is not a date. Write {key}:{EXAMPLES}.") from None
