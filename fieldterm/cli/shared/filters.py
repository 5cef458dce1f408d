"""The flags with which `list` and `search` choose chats."""

import argparse
from collections.abc import Callable

from fieldterm.chatlog.search import dates
from fieldterm.chatlog.search.query import Filter, Query, is_commit_hash
from fieldterm.cli.shared.command import warn
from fieldterm.text import clean_text


def add_filter_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("filters")
    for flag, metavar, parse, description in (
        ("--project", "NAME", _name, "chats in this project"),
        ("--by", "PERSON", _name, "with --team, chats that this person pushed; `me` is you"),
        ("--file", "PATH", _name, "chats that changed this file, folder or glob"),
        ("--git-branch", "NAME", _name, "chats on this git branch"),
        ("--commit", "HASH", _commit_hash, "chats that made this commit"),
    ):
        group.add_argument(
            flag, metavar=metavar, type=parse, action="append", default=[], help=description
        )
    add_date_flags(group)


def add_date_flags(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--since", metavar="DATE", type=_date(dates.start_of), help=f"such as {dates.EXAMPLES}"
    )
    group.add_argument(
        "--until", metavar="DATE", type=_date(dates.end_of), help="up to the end of this date"
    )


def with_filter_flags(query: Query, args: argparse.Namespace) -> Query:
    """Add the flags to the query, and return it. Of two limits on time, the stricter holds."""
    values_by_key = {
        "project": args.project,
        "by": args.by,
        "file": args.file,
        "branch": args.git_branch,
        "commit": args.commit,
    }
    for key, values in values_by_key.items():
        query.filters += [Filter(key, value) for value in values]
    query.after = max((t for t in (query.after, args.since) if t is not None), default=None)
    query.before = min((t for t in (query.before, args.until) if t is not None), default=None)
    if not args.team and set(query.values("by").included) - {"me"}:
        warn("Your own archive has only your chats. Add --team to look for another person's.")
    return query


def _name(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it cannot be empty")
    return clean_text(text)


def _commit_hash(text: str) -> str:
    if not is_commit_hash(text):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a commit's hash. `fieldterm why` takes any revision."
        )
    return text


def _date(parse: Callable[[str], float]) -> Callable[[str], float]:
    def parse_argument(text: str) -> float:
        try:
            return parse(text)
        except ValueError:
            message = f"'{text}' is not a date. Write {dates.EXAMPLES}."
            raise argparse.ArgumentTypeError(message) from None

    return parse_argument
