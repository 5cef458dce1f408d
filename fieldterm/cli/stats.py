"""`fieldterm stats` prints the totals of the archive, or of one chat."""

import argparse
from collections.abc import Iterator

from rich.cells import set_cell_size

from fieldterm.chatlog.cost import PART_NAMES, Cost, format_cost, format_dollars
from fieldterm.chatlog.stats import (
    Stats,
    TokenUse,
    archive_stats,
    by_cost,
    by_period,
    chat_stats,
    daily_dollars,
    daily_requests,
    period_of,
    text_bar,
)
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.cli.shared.archive import add_team_flag, current_archive, current_chat, no_chats
from fieldterm.cli.shared.command import (
    add_chat_argument,
    add_json_flag,
    print_json,
    print_text,
    warn,
)
from fieldterm.cli.shared.people import with_person

_NAME_WIDTH = 36
_BAR_WIDTH = 50
_MAX_PERIODS = 31
_MAX_TOKEN_ROWS = 10
_COST_NAME_WIDTH = 28
_COST_WIDTHS = (8, 8, 11, 12, 12)


def configure(parser: argparse.ArgumentParser) -> None:
    add_chat_argument(parser, optional=True)
    add_team_flag(parser)
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    title = ""
    if args.chat is None:
        with current_archive(team=args.team) as archive:
            stats = archive_stats(archive)
    else:
        with current_chat(args.chat, team=args.team) as (archive, chat):
            title = one_line(chat.info.title or chat.info.name, 80)
            stats = chat_stats(archive, chat)
    if args.json:
        print_json(stats)
    elif stats.chats or stats.sub_agents:
        print_text(_format_stats(title, stats))
    else:
        warn(no_chats(team=args.team))
    return 0


def _format_stats(title: str, stats: Stats) -> str:
    sections = [
        title,
        "\n".join(_total_lines(stats)),
        "\n".join(_person_lines(stats)),
        "\n".join(_activity_lines(stats)),
        "\n".join(_token_lines("Tokens by model", stats.models)),
        "\n".join(_token_lines("Tokens by project", stats.projects)),
        "\n".join(_tool_lines(stats)),
    ]
    if stats.cost is not None:
        sections += [
            "\n".join(_cost_lines("Cost by model", stats.models)),
            "\n".join(_cost_lines("Cost by project", stats.projects)),
            "\n".join(_period_cost_lines(stats)),
            "\n".join(_chat_cost_lines(stats)),
        ]
    return "\n\n".join(section for section in sections if section)


def _total_lines(stats: Stats) -> Iterator[str]:
    yield (
        f"{format_count(stats.chats, 'chat')} · {format_count(stats.sub_agents, 'sub-agent')}"
        f" · {format_count(stats.requests, 'request')}"
    )
    yield f"{format_count(stats.tool_calls, 'tool call')} · {stats.failures:,} failed"
    if not stats.models:
        yield "No token counts were reported."
        return
    yield f"{stats.input_tokens:,} tokens in (cached included) · {stats.output_tokens:,} out"
    yield from _total_cost_lines(stats.cost_parts)
    if stats.chats_without_tokens:
        yield f"No token counts for {format_count(stats.chats_without_tokens, 'chat')}."


def _total_cost_lines(cost: Cost) -> Iterator[str]:
    if cost.total is None:
        yield "No price is known for these models."
        return
    yield f"{format_cost(cost)} at list prices"
    for name, part in zip(PART_NAMES, cost.parts, strict=True):
        yield f"  {name:<12} {format_dollars(part.cost):>12} {part.tokens:>18,} tokens"
    if cost.recorded:
        yield f"  {'recorded':<12} {format_dollars(cost.recorded):>12}  by the sources themselves"
    if cost.is_partial:
        yield f"The cost leaves out {format_count(cost.unpriced_tokens, 'token')} with no price."


def _person_lines(stats: Stats) -> Iterator[str]:
    if stats.people:
        yield _person_row("People", "chats", "requests", "cost")
    for use in stats.people:
        name = one_line(use.name, _NAME_WIDTH - 2)
        cost = format_cost(use.cost_parts)
        yield _person_row(f"  {name}", f"{use.chats:,}", f"{use.requests:,}", cost)


def _person_row(name: str, chats: str, requests: str, cost: str) -> str:
    return f"{set_cell_size(name, _NAME_WIDTH)} {chats:>11} {requests:>12} {cost:>12}"


def _activity_lines(stats: Stats) -> Iterator[str]:
    if stats.days:
        unit, periods = by_period(daily_requests(stats.days), _MAX_PERIODS)
        busiest = max(requests for _, requests in periods)
        yield f"Requests by {unit}"
        for label, requests in periods:
            if requests:
                yield f"  {label:<10} {requests:>9,}  {text_bar(requests, busiest, _BAR_WIDTH)}"
    if stats.undated_requests:
        yield f"No date for {format_count(stats.undated_requests, 'request')}."


def _token_lines(heading: str, uses: list[TokenUse]) -> Iterator[str]:
    if uses:
        yield _table_row(heading, "in", "out")
    for use in uses[:_MAX_TOKEN_ROWS]:
        name = one_line(use.name, _NAME_WIDTH - 2) or "(not named)"
        yield _table_row(f"  {name}", f"{use.input_tokens:,}", f"{use.output_tokens:,}")
    yield from _more_line(uses)


def _more_line(uses: list[TokenUse]) -> Iterator[str]:
    if len(uses) > _MAX_TOKEN_ROWS:
        yield f"  and {len(uses) - _MAX_TOKEN_ROWS:,} more, which --json lists"


def _cost_lines(heading: str, uses: list[TokenUse]) -> Iterator[str]:
    yield _cost_row(heading, [*PART_NAMES, "total"])
    for use in by_cost(uses)[:_MAX_TOKEN_ROWS]:
        name = one_line(use.name, _COST_NAME_WIDTH - 2) or "(not named)"
        parts = [format_dollars(part.cost) for part in use.cost_parts.parts]
        yield _cost_row(f"  {name}", [*parts, format_cost(use.cost_parts)])
    yield from _more_line(uses)


def _cost_row(name: str, cells: list[str]) -> str:
    """Large amounts take their room from the name."""
    amounts = "".join(f" {cell}".rjust(n) for cell, n in zip(cells, _COST_WIDTHS, strict=True))
    return (
        set_cell_size(name, max(2, _COST_NAME_WIDTH + sum(_COST_WIDTHS) - len(amounts))) + amounts
    )


def _period_cost_lines(stats: Stats) -> Iterator[str]:
    dollars_by_day = daily_dollars(stats.cost_by_day)
    if not dollars_by_day:
        return
    unit, periods = by_period(dollars_by_day, _MAX_PERIODS)
    partial = {period_of(d.day, unit) for d in stats.cost_by_day if d.cost_parts.unpriced_tokens}
    largest = max(dollars for _, dollars in periods)
    yield f"Cost by {unit}"
    for label, dollars in periods:
        if dollars:
            amount = format_dollars(dollars, is_partial=label in partial)
            yield f"  {label:<10} {amount:>9}  {text_bar(dollars, largest, _BAR_WIDTH)}"


def _chat_cost_lines(stats: Stats) -> Iterator[str]:
    if len(stats.costliest_chats) < 2:
        return
    yield "Costliest chats"
    for chat in stats.costliest_chats[:_MAX_TOKEN_ROWS]:
        name = with_person(chat.name, chat.person)
        description = set_cell_size(one_line(f"{name}  {chat.title}", 66), 66).rstrip()
        yield f"  {format_cost(chat.cost_parts):>9}  {description}"


def _tool_lines(stats: Stats) -> Iterator[str]:
    if stats.tools:
        yield _table_row("Tools by family", "calls", "failed")
    for use in stats.tools:
        failed = f"{use.failures:,} ({use.failure_rate:.1%})" if use.failures else "0"
        yield _table_row(f"  {use.family}", f"{use.calls:,}", failed)


def _table_row(name: str, first: str, second: str) -> str:
    return f"{set_cell_size(name, _NAME_WIDTH)} {first:>18} {second:>18}"
