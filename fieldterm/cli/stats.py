import argparse
from collections.abc import Iterator

from rich.cells import set_cell_size

from fieldterm.chatlog.stats import Stats, TokenUse, archive_stats, by_period, chat_stats, text_bar
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.archive import NO_CHATS, current_archive, open_chat
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    print_json,
    print_text,
    warn,
)

_NAME_WIDTH = 36
_BAR_WIDTH = 50
_MOST_PERIODS = 31
_MOST_NAMES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser, optional=True)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    with current_archive() as archive:
        chat = None if args.chat is None else open_chat(archive, args.chat)
        stats = chat_stats(archive, chat) if chat else archive_stats(archive)
    if args.json:
        print_json(stats)
    elif not stats.chats + stats.sub_agents:
        warn(NO_CHATS)
    else:
        sections = [
            [one_line(chat.info.title or chat.info.name, 80)] if chat else [],
            _totals(stats),
            _activity(stats),
            _tokens("Tokens by model", stats.models),
            _tokens("Tokens by project", stats.projects),
            _tools(stats),
        ]
        print_text("\n\n".join(filter(None, map("\n".join, sections))))
    return 0


def _totals(stats: Stats) -> Iterator[str]:
    yield (
        f"{format_count(stats.chats, 'chat')} · {format_count(stats.sub_agents, 'sub-agent')}"
        f" · {format_count(stats.requests, 'request')}"
    )
    yield f"{format_count(stats.tool_calls, 'tool call')} · {stats.failures:,} failed"
    if not stats.models:
        yield "No token counts were reported."
        return
    yield f"{stats.input_tokens:,} tokens in (cached included) · {stats.output_tokens:,} out"
    if stats.chats_without_tokens:
        yield f"No token counts for {format_count(stats.chats_without_tokens, 'chat')}."


def _activity(stats: Stats) -> Iterator[str]:
    if stats.days:
        unit, periods = by_period(stats.days, _MOST_PERIODS)
        most = max(number for _, number in periods)
        yield f"Requests by {unit}"
        for label, number in periods:
            if number:
                yield f"  {label:<10} {number:>9,}  {text_bar(number, most, _BAR_WIDTH)}"
    if stats.undated_requests:
        yield f"No date for {format_count(stats.undated_requests, 'request')}."


def _tokens(heading: str, rows: list[TokenUse]) -> Iterator[str]:
    if rows:
        yield _row(heading, "in", "out")
    for row in rows[:_MOST_NAMES]:
        name = one_line(row.name, _NAME_WIDTH - 2) or "(not named)"
        yield _row(f"  {name}", f"{row.input_tokens:,}", f"{row.output_tokens:,}")
    if len(rows) > _MOST_NAMES:
        yield f"  and {len(rows) - _MOST_NAMES:,} more, which --json lists"


def _tools(stats: Stats) -> Iterator[str]:
    if stats.tools:
        yield _row("Tools by family", "calls", "failed")
    for use in stats.tools:
        failed = f"{use.failures:,} ({use.failure_rate:.1%})" if use.failures else "0"
        yield _row(f"  {use.family}", f"{use.calls:,}", failed)


def _row(name: str, first: str, second: str) -> str:
    return f"{set_cell_size(name, _NAME_WIDTH)} {first:>18} {second:>18}"
