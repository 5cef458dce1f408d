"""Statistics for the archive or for one chat, added up from what the indexer counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import QUARTER_HOUR, Activity, count_nodes

_PairsByName = dict[str, list[int]]
"""Input and output tokens, or calls and failures, by the name of a model, project or family."""


class Day(Struct):
    day: date
    requests: int


class TokenUse(Struct):
    name: str
    """The name of a model or a project. It is empty when the source gives none."""
    input_tokens: int
    output_tokens: int

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


class ToolUse(Struct):
    family: str
    calls: int
    failures: int
    failure_rate: float


class Stats(Struct, kw_only=True):
    """The fields are the keys of `stats --json`."""

    chats: int
    sub_agents: int
    requests: int
    tool_calls: int
    failures: int
    input_tokens: int
    output_tokens: int
    undated_requests: int
    chats_without_tokens: int
    days: list[Day]
    models: list[TokenUse]
    projects: list[TokenUse]
    tools: list[ToolUse]


class Periods(NamedTuple):
    unit: str
    requests: list[tuple[str, int]]
    """A label and a count for each period, oldest first, including those with no requests."""


class _CountedChat(NamedTuple):
    project: str
    is_sub_agent: bool
    requests: int
    activity: Activity


def archive_stats(archive: Archive) -> Stats:
    """The statistics of the whole archive. No chat is loaded for them."""
    return _add_up(_stored_counts(archive))


def chat_stats(archive: Archive, chat: Chat) -> Stats:
    """The statistics of a stored chat with its sub-agents, or of a lens or a series."""
    if archive.get(chat.info.id):
        return _add_up(_stored_counts(archive, chat.info.id))
    counts = count_nodes(chat.nodes.values())
    return _add_up([_CountedChat(chat.info.project, False, counts.user_turns, counts.activity)])


def _stored_counts(archive: Archive, chat_id: str | None = None) -> Iterator[_CountedChat]:
    store = archive.store.chats
    for chat in store.activity(chat_id):
        # The activity lacks requests that have no time. `user_turns` has them, but also has those
        # copied from another chat, so it is right only for an original.
        requests = sum(chat.activity.requests.values())
        if requests < chat.user_turns and store.sharing_history_with(chat.id)[:1] == [chat.id]:
            requests = chat.user_turns
        yield _CountedChat(chat.project, chat.is_sub_agent, requests, chat.activity)


def _add_up(counted_chats: Iterable[_CountedChat]) -> Stats:
    requests_by_quarter: Counter[int] = Counter()
    models: _PairsByName = {}
    projects: _PairsByName = {}
    tools: _PairsByName = {}
    chats = sub_agents = requests = without_tokens = 0
    for chat in counted_chats:
        if chat.is_sub_agent:
            sub_agents += 1
        else:
            chats += 1
        if not (chat.activity.input_tokens or chat.activity.output_tokens):
            without_tokens += 1
        requests += chat.requests
        requests_by_quarter.update(chat.activity.requests)
        for usage in chat.activity.usage:
            tokens = [usage.prompt_tokens, usage.output]
            _add_pair(models, usage.model, tokens)
            _add_pair(projects, chat.project, tokens)
        for family, calls_and_failures in chat.activity.tools.items():
            _add_pair(tools, family, calls_and_failures)
    days = _local_days(requests_by_quarter)
    return Stats(
        chats=chats,
        sub_agents=sub_agents,
        requests=requests,
        tool_calls=sum(calls for calls, _ in tools.values()),
        failures=sum(failures for _, failures in tools.values()),
        input_tokens=sum(inputs for inputs, _ in models.values()),
        output_tokens=sum(outputs for _, outputs in models.values()),
        undated_requests=requests - sum(day.requests for day in days),
        chats_without_tokens=without_tokens,
        days=days,
        models=_token_uses(models),
        projects=_token_uses(projects),
        tools=_tool_uses(tools),
    )


def _add_pair(sums: _PairsByName, name: str, pair: list[int]) -> None:
    total = sums.setdefault(name, [0, 0])
    total[0] += pair[0]
    total[1] += pair[1]


def _token_uses(tokens: _PairsByName) -> list[TokenUse]:
    uses = [TokenUse(name, *pair) for name, pair in tokens.items() if any(pair)]
    return sorted(uses, key=lambda use: (-use.total, use.name))


def _tool_uses(tools: _PairsByName) -> list[ToolUse]:
    uses = [
        ToolUse(family, calls, failures, failures / calls)
        for family, (calls, failures) in tools.items()
    ]
    return sorted(uses, key=lambda use: (-use.calls, use.family))


def _local_days(requests_by_quarter: Mapping[int, int]) -> list[Day]:
    requests_by_day: Counter[date] = Counter()
    for quarter, requests in requests_by_quarter.items():
        try:
            requests_by_day[date.fromtimestamp(quarter * QUARTER_HOUR)] += requests
        except (ValueError, OverflowError, OSError):
            continue  # A time that is outside the calendar counts as undated.
    return [Day(day, requests) for day, requests in sorted(requests_by_day.items())]


def by_period(
    days: list[Day], max_periods: int, *, daily: bool = False, min_periods: int = 1
) -> Periods:
    """Group requests by the shortest of days, weeks, months and years that fits in `max_periods`.

    With `daily`, the unit is always days. If the periods do not fit, the latest are kept.
    """
    units = ("day",) if daily else ("day", "week", "month", "year")
    for unit in units:
        first, last = _period_number(days[0].day, unit), _period_number(days[-1].day, unit)
        if last - first < max_periods:
            break
    requests: Counter[int] = Counter()
    for day in days:
        requests[_period_number(day.day, unit)] += day.requests
    first = min(first, last - min_periods + 1)
    first = max(first, last - max_periods + 1, _period_number(date.min, unit))
    periods = [(_period_label(number, unit), requests[number]) for number in range(first, last + 1)]
    return Periods(unit, periods)


def _period_number(day: date, unit: str) -> int:
    """Periods are numbered consecutively. Weeks start on Monday, as the calendar's first day is."""
    if unit == "day":
        return day.toordinal() - 1
    if unit == "week":
        return (day.toordinal() - 1) // 7
    if unit == "month":
        return day.year * 12 + day.month - 1
    return day.year


def _period_label(number: int, unit: str) -> str:
    if unit == "day":
        return date.fromordinal(number + 1).isoformat()
    if unit == "week":
        return date.fromordinal(number * 7 + 1).isoformat()
    if unit == "month":
        year, month_index = divmod(number, 12)
        return f"{year}-{month_index + 1:02}"
    return str(number)


def short_number(number: int) -> str:
    """A number in a few characters, such as `9,999`, `12.3k` or `4.5M`."""
    if number < 10_000:
        return f"{number:,}"
    for power, suffix in enumerate("kMB", 1):
        amount = round(number / 1000**power, 1)
        if amount < 1000:
            return f"{amount}{suffix}"
    return f"{number / 1000**4:.1f}T"


def text_bar(amount: int, largest: int, width: int) -> str:
    """A bar that is `width` cells long for `largest`. Any amount above 0 gets half a cell."""
    if amount <= 0:
        return ""
    half_cells = max(1, amount * width * 2 // largest)
    bar = "━" * (half_cells // 2)
    if half_cells % 2:
        bar += "╸"
    return bar
