"""An answer from the archive, and the passages that best answer a question by its words."""

import re

from msgspec.structs import replace

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.search import Hit, Query, parse_query
from fieldterm.chatlog.search.hybrid import search_any_word
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.search.query import Term
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.library import Library
from fieldterm.lenses.requests import Citation, RecallResult
from fieldterm.lenses.search import search_chats_and_lenses

NO_EVIDENCE = "No evidence for that was found in the archive."
_ASKING_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about again an and any are as at be been but by can could did do does ever for from had
        has have how i if in is it its last me my of on or our say said should so tell that the
        their there this time to us was we were what when where which who why with would you
        your""",
    )
)


def best_passages(archive: Archive, question: str, limit: int = 8) -> list[Hit]:
    """Those with all its telling words, then those that with their titles have half of them."""
    query = _query_for(question)
    if not query.terms:
        return []
    hits = {(hit.chat, hit.address): hit for hit in search_chats_and_lenses(archive, query, limit)}
    matchers = [Matcher([term]) for term in query.terms]
    for hit in search_any_word(archive, query, 4 * limit) if len(hits) < limit else ():
        if info := archive.get(hit.chat):
            text = f"{info.title}\n{archive.excerpt(info, hit.chunk).block(hit.address).text}"
            if 2 * sum(bool(matcher.spans(text, 1)) for matcher in matchers) >= len(matchers):
                hits.setdefault((hit.chat, hit.address), hit)
    return list(hits.values())[:limit]


def _query_for(question: str) -> Query:
    query = parse_query(re.sub(r"['’]s\b|[?!,]", " ", question))
    telling = (term for term in query.terms if term.text.lower() not in _ASKING_WORDS)
    return replace(query, terms=list(map(_in_any_form, telling)))


def _in_any_form(term: Term) -> Term:
    """A question seldom has a word with the ending that the answer has."""
    if " " in term.text or len(term.text) < 4:
        return term
    return Term(re.sub(r"(?<=\w{4})(ing|ed|s)\Z", "", term.text), prefix=True)


def make_citation(chat: ChatInfo, address: str, text: str) -> Citation:
    return Citation(chat.id, address, chat.name, one_line(text[:2000], 200))


def recall_offline(archive: Archive, question: str) -> RecallResult:
    redactor, matcher, citations = Redactor(), Matcher(_query_for(question).terms), []
    for hit in best_passages(archive, question):
        info = archive.get(hit.chat)
        chat = archive.excerpt(info, hit.chunk) if info else Library(archive).open_chat(hit.chat)
        # The hit's own snippet was cut from text that had not been redacted.
        snippet = matcher.snippet(redactor.block(chat.block(hit.address)).text)
        citations.append(Citation(hit.chat, hit.address, hit.name, snippet))
    passages = (f"{cited.text} [{number}]" for number, cited in enumerate(citations, 1))
    answer = "\n\n".join(["With no model, these are the best passages.", *passages])
    return RecallResult(answer if citations else NO_EVIDENCE, citations)
