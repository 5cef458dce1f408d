import argparse

from fieldterm.chatlog.indexing.detail import backlog
from fieldterm.chatlog.search import Hit, parse_query, search
from fieldterm.chatlog.views import iso_time
from fieldterm.cli.command import add_json_flag, positive_number, print_json, say, warn
from fieldterm.cli.session import current_archive


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="QUERY",
        nargs="*",
        help='words, "a phrase", prefix*, -without, and the filters source: project: kind: tool:'
        " after: before: failed",
    )
    parser.add_argument(
        "--limit", type=positive_number, default=20, metavar="N", help="at most N hits (default 20)"
    )
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if not args.words:
        args.usage_error("the following arguments are required: QUERY")
    query = parse_query(" ".join(args.words))
    with current_archive() as archive:
        hits = search(archive, query, args.limit)
        if len(hits) < args.limit and backlog(archive):
            warn(
                "Tool output and thinking are not all searchable yet; `fieldterm index` adds them."
            )
    if args.json:
        print_json([_as_json(hit) for hit in hits])
    else:
        for hit in hits:
            say(f"{hit.name}  {hit.address}  {hit.kind}\n    {hit.snippet}")
    if not hits:
        warn("Nothing found.")
    return 0


def _as_json(hit: Hit) -> dict[str, object]:
    keys = ("chat", "address", "kind", "snippet", "name", "title")
    return {key: getattr(hit, key) for key in keys} | {"time": iso_time(hit.time)}
