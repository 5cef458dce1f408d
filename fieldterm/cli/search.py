"""`fieldterm search` finds blocks in chats and lenses, or ranks whole chats."""

import argparse

from fieldterm.chatlog.indexing.derivations import has_deferred
from fieldterm.chatlog.indexing.detail import backlog_size
from fieldterm.chatlog.search import Hit, Query, QueryError, parse_query
from fieldterm.chatlog.text import iso_time
from fieldterm.cli.shared.archive import add_team_flag, current_archive, no_chats
from fieldterm.cli.shared.command import (
    add_json_flag,
    positive_number,
    print_json,
    print_text,
    warn,
)
from fieldterm.cli.shared.filters import add_filter_flags, with_filter_flags
from fieldterm.cli.shared.people import with_person
from fieldterm.lenses.search import search_chats_and_lenses


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="QUERY",
        nargs="*",
        help='words, "a phrase", prefix*, -without, and the filters source: project: host: by:'
        " kind: tag: tool: file: branch: commit: after: before: failed",
    )
    parser.add_argument(
        "--limit", type=positive_number, default=20, metavar="N", help="at most N hits (default 20)"
    )
    parser.add_argument(
        "--chats", action="store_true", help="rank whole chats for a question in any words"
    )
    parser.add_argument("--semantic", action="store_true", help="also find what is near in meaning")
    add_team_flag(parser)
    add_json_flag(parser)
    add_filter_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.semantic and args.team:
        args.usage_error("--semantic works only in your own archive, since vectors are not pushed")
    text = " ".join(args.words)
    query = with_filter_flags(parse_query(text, _warn_of_words if args.chats else None), args)
    if not args.words and query.is_empty:
        args.usage_error("the following arguments are required: QUERY")
    if args.chats:
        _print_chats(query, args)
    else:
        _print_blocks(query, text, args)
    return 0


def _warn_of_words(error: QueryError) -> None:
    warn(f"{error} It is searched for as words instead.")


def _print_chats(query: Query, args: argparse.Namespace) -> None:
    from fieldterm.cli.shared.chat_results import print_chat_results
    from fieldterm.lenses.search.chats import find_chats

    with current_archive(team=args.team, needs="turns") as archive:
        near = []
        if args.semantic:
            from fieldterm.cli.embed import locations_near_in_meaning

            near = locations_near_in_meaning(archive, query)
        results = find_chats(archive, query, args.limit, near=near)
        if not results and archive.store.chats.is_empty():
            warn(no_chats(team=args.team))
        if not args.team and has_deferred(archive):
            warn("Older chats are ranked only roughly so far; `fieldterm index` finishes that.")
    print_chat_results(results, as_json=args.json)
    if not results:
        warn("Nothing found.")


def _print_blocks(query: Query, text: str, args: argparse.Namespace) -> None:
    near = None
    suggestion = None
    with current_archive(team=args.team, needs="work" if query.needs_work else "text") as archive:
        if args.semantic:
            from fieldterm.cli.embed import near_in_meaning

            near = near_in_meaning(archive, query, args.limit)
        hits = search_chats_and_lenses(archive, query, args.limit, near=near)
        if not hits:
            from fieldterm.chatlog.search.spelling import did_you_mean

            suggestion = did_you_mean(archive, text)
            if archive.store.chats.is_empty():
                warn(no_chats(team=args.team))
        if len(hits) < args.limit and not query.asks_only_for_work and backlog_size(archive):
            warn(
                "Tool output and thinking are not all searchable yet; `fieldterm index` adds them."
            )
    if args.json:
        print_json([_as_json(hit) for hit in hits])
    else:
        for hit in hits:
            heading = with_person(f"{hit.name}  {hit.address}  {hit.kind}", hit.person)
            print_text(f"{heading}\n    {hit.snippet}")
    if suggestion:
        warn(f"Nothing found. Did you mean: {suggestion.strip()}")
    elif not hits:
        warn("Nothing found.")


def _as_json(hit: Hit) -> dict[str, object]:
    return {
        "chat": hit.chat,
        "address": hit.address,
        "kind": hit.kind,
        "snippet": hit.snippet,
        "name": hit.name,
        "title": hit.title,
        "time": iso_time(hit.time),
        "person": hit.person,
    }
