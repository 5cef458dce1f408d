"""Answering a question from the archive with no model, by finding passages that share its words."""

import re

from msgspec.structs import replace

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search import Hit, Query, Term, parse_query
from fieldterm.chatlog.search.hybrid import search_any_word
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import Citation, RecallResult
from fieldterm.lenses.search import search_chats_and_lenses

NO_EVIDENCE = "No evidence for that was found in the archive."
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about again an and any are as at be been but by can could did do does ever for from had
        has have how i if in is it its last me my of on or our say said should so tell that the
        their there this time to us was we were what when where which who why with would you
        your""",
    )
)


def recall_offline(archive: Archive, question: str) -> RecallResult:
    """Answer with the best passages themselves, redacted."""
    redactor = Redactor()
    matcher = Matcher(_keyword_query(question).terms)
    citations = []
    for hit in best_passages(archive, question):
        info = archive.get(hit.chat)
        chat = archive.excerpt(info, hit.chunk) if info else Library(archive).open_chat(hit.chat)
        # The hit's own snippet was cut from text that had not been redacted.
        snippet = matcher.snippet(redactor.block(chat.block(hit.address)).text)
        citations.append(Citation(hit.chat, hit.address, hit.name, snippet))
    if not citations:
        return RecallResult(NO_EVIDENCE, [])
    passages = [f"{citation.text} [{number}]" for number, citation in enumerate(citations, 1)]
    answer = "\n\n".join(["With no model, these are the best passages.", *passages])
    return RecallResult(answer, citations)


def best_passages(archive: Archive, question: str, limit: int = 8) -> list[Hit]:
    """Return passages with all of the question's keywords, and then those with at least half."""
    query = _keyword_query(question)
    if not query.terms:
        return []
    hits = {(hit.chat, hit.address): hit for hit in search_chats_and_lenses(archive, query, limit)}
    if len(hits) < limit:
        matchers = [Matcher([term]) for term in query.terms]
        for hit in search_any_word(archive, query, 4 * limit):
            if _matches_half(archive, hit, matchers):
                hits.setdefault((hit.chat, hit.address), hit)
    return list(hits.values())[:limit]


def make_citation(chat: ChatInfo, address: str, text: str) -> Citation:
    return Citation(chat.id, address, chat.name, one_line(text[:2000], 200))


def _matches_half(archive: Archive, hit: Hit, matchers: list[Matcher]) -> bool:
    """Whether at least half of the keywords are in the hit's block or in its chat's title."""
    info = archive.get(hit.chat)
    if info is None:
        return False
    block = archive.excerpt(info, hit.chunk).block(hit.address)
    text = f"{info.title}\n{block.text}"
    matched = [matcher for matcher in matchers if matcher.spans(text, 1)]
    return 2 * len(matched) >= len(matchers)


def _keyword_query(question: str) -> Query:
    query = parse_query(re.sub(r"['’]s\b|[?!,]", " ", question))
    keywords = [_stem(term) for term in query.terms if term.text.lower() not in _STOP_WORDS]
    return replace(query, terms=keywords)


def _stem(term: Term) -> Term:
    """Let a word match with any ending, since a question and its answer seldom use the same one."""
    if " " in term.text or len(term.text) < 4:
        return term
    return Term(re.sub(r"(?<=\w{4})(ing|ed|s)\Z", "", term.text), prefix=True)
