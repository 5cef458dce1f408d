"""The search for chats that the command, the app and the agent use. It also looks in lenses."""

from collections.abc import Sequence

from msgspec.structs import asdict

from fieldterm.chatlog.search import Query
from fieldterm.chatlog.search.chats import ChatResult, Moment, search_chats
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.records import BlockLocation
from fieldterm.lenses.search import may_have_lenses, reading_ahead

_CHATS_BEFORE_LENSES = 3


def find_chats(
    archive: Archive,
    query: Query,
    limit: int = 20,
    *,
    typing: bool = False,
    near: Sequence[BlockLocation] = (),
    moments: int = 3,
    refresh_lenses: bool = True,
) -> list[ChatResult]:
    """`search_chats`, with each lens that has all the words, unless its chat is listed already.

    Without `refresh_lenses`, the lens files are not checked for changes.
    """
    with reading_ahead(archive, query, limit, typing=typing):
        results = search_chats(archive, query, limit, typing=typing, near=near, moments=moments)
        if not (query.terms and may_have_lenses(archive)):
            return results
        from fieldterm.lenses.names import root_chat_of
        from fieldterm.lenses.search.index import search_lenses

        lens_hits = search_lenses(archive, query, limit, typing=typing, refresh=refresh_lenses)

    listed = {result.chat for result in results}
    matcher = Matcher(query.terms)
    lenses: dict[str, ChatResult] = {}
    for hit in lens_hits:
        if (chat_id := root_chat_of(hit.chat)) not in listed:
            listed.add(chat_id)
            lenses[hit.chat] = ChatResult(hit.chat, hit.name, hit.title, hit.time, 0.0, [])
        if hit.chat in lenses and len(lenses[hit.chat].hits) < moments:
            moment = Moment(**asdict(hit), marks=matcher.spans(hit.snippet), text=hit.snippet)
            lenses[hit.chat].hits.append(moment)
    shown = list(lenses.values())[: max(1, limit // 4, limit - len(results))]
    return [*results[:_CHATS_BEFORE_LENSES], *shown, *results[_CHATS_BEFORE_LENSES:]][:limit]
