"""Statistics for the archive or for one chat, added up from what the indexer counted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.cost import Cost, with_ancestors
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import QUARTER_HOUR, Activity, count_nodes

_MAX_COSTLIEST_CHATS = 50


class Priced(Struct, kw_only=True):
    """Anything that has a cost. Only `cost_parts` is given, and the rest follows from it."""

    cost: float | None = None
    cost_is_partial: bool = False
    cost_parts: Cost

    def __post_init__(self) -> None:
        self.cost = self.cost_parts.total
        self.cost_is_partial = self.cost_parts.is_partial


class Day(Struct):
    day: date
    requests: int


class DayCost(Priced):
    day: date


class ChatCost(Priced):
    """The cost of a chat with its sub-agents."""

    chat: str
    name: str
    title: str
    person: str = ""


class TokenUse(Priced):
    name: str
    """The name of a model or a project. It is empty when the source gives none."""
    input_tokens: int
    output_tokens: int

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


class PersonUse(Priced):
    """One person's part of a team's archive. The requests and the cost include sub-agents."""

    name: str
    chats: int
    requests: int


class ToolUse(Struct):
    family: str
    calls: int
    failures: int
    failure_rate: float


class Stats(Priced, kw_only=True):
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
    cost_by_day: list[DayCost]
    costliest_chats: list[ChatCost]
    people: list[PersonUse] = []
    """Empty except in a team's archive."""


class Periods(NamedTuple):
    unit: str
    amounts: list[tuple[str, float]]
    """A label and a sum for each period, oldest first, including those with nothing in them."""


class _CountedChat(NamedTuple):
    id: str
    project: str
    parent: str
    requests: int
    activity: Activity
    person: str = ""


def archive_stats(archive: Archive) -> Stats:
    """The statistics of the whole archive. No chat is loaded for them."""
    return _add_up(archive, list(_stored_counts(archive)))


def chat_stats(archive: Archive, chat: Chat) -> Stats:
    """The statistics of a stored chat with its sub-agents, or of a lens or a series."""
    if archive.get(chat.info.id):
        return _add_up(archive, list(_stored_counts(archive, chat.info.id)))
    counts = count_nodes(chat.nodes.values())
    counted = _CountedChat(chat.info.id, chat.info.project, "", counts.user_turns, counts.activity)
    return _add_up(archive, [counted])


def _stored_counts(archive: Archive, chat_id: str | None = None) -> Iterator[_CountedChat]:
    store = archive.store.chats
    for chat in store.activity(chat_id):
        # The activity lacks requests that have no time. `user_turns` has them, but also has those
        # copied from another chat, so it is right only for an original.
        requests = sum(chat.activity.requests.values())
        if requests < chat.user_turns and store.sharing_history_with(chat.id)[:1] == [chat.id]:
            requests = chat.user_turns
        yield _CountedChat(chat.id, chat.project, chat.parent, requests, chat.activity, chat.person)


class _CostTotals:
    """The cost of some chats, added up in each of the ways that the statistics show."""

    def __init__(self, chats: Sequence[_CountedChat]) -> None:
        self.overall = Cost()
        self.by_model: dict[str, Cost] = defaultdict(Cost)
        self.by_project: dict[str, Cost] = defaultdict(Cost)
        self.by_person: dict[str, Cost] = defaultdict(Cost)
        self.by_day: dict[date, Cost] = defaultdict(Cost)
        self.by_chat: dict[str, Cost] = defaultdict(Cost)
        parents = {chat.id: chat.parent for chat in chats}
        for chat in chats:
            top_chat = with_ancestors(chat.id, parents)[-1]
            for usage in chat.activity.usage:
                self.overall.add(usage)
                self.by_model[usage.model].add(usage)
                self.by_project[chat.project].add(usage)
                if chat.person:
                    self.by_person[chat.person].add(usage)
                self.by_chat[top_chat].add(usage)
                if day := _local_day(usage.quarter):
                    self.by_day[day].add(usage)


def _add_up(archive: Archive, chats: Sequence[_CountedChat]) -> Stats:
    costs = _CostTotals(chats)
    models = _token_uses(costs.by_model)
    tools = _tool_uses(chats)
    days = _requests_by_day(chats)
    requests = sum(chat.requests for chat in chats)
    sub_agents = len([chat for chat in chats if chat.parent])
    with_tokens = [c for c in chats if c.activity.input_tokens or c.activity.output_tokens]
    return Stats(
        chats=len(chats) - sub_agents,
        sub_agents=sub_agents,
        requests=requests,
        tool_calls=sum(use.calls for use in tools),
        failures=sum(use.failures for use in tools),
        input_tokens=sum(use.input_tokens for use in models),
        output_tokens=sum(use.output_tokens for use in models),
        undated_requests=requests - sum(day.requests for day in days),
        chats_without_tokens=len(chats) - len(with_tokens),
        days=days,
        models=models,
        projects=_token_uses(costs.by_project),
        tools=tools,
        cost_parts=costs.overall,
        cost_by_day=[DayCost(day, cost_parts=costs.by_day[day]) for day in sorted(costs.by_day)],
        costliest_chats=_costliest_chats(archive, costs.by_chat),
        people=_person_uses(chats, costs),
    )


def _token_uses(costs: Mapping[str, Cost]) -> list[TokenUse]:
    uses = []
    for name, cost in costs.items():
        input_tokens = cost.input.tokens + cost.cache_read.tokens + cost.cache_write.tokens
        if input_tokens or cost.output.tokens or cost.total:
            uses.append(TokenUse(name, input_tokens, cost.output.tokens, cost_parts=cost))
    return sorted(uses, key=lambda use: (-use.total, use.name))


def _person_uses(chats: Sequence[_CountedChat], costs: _CostTotals) -> list[PersonUse]:
    people: dict[str, PersonUse] = {}
    for chat in chats:
        if not chat.person:
            continue
        if chat.person not in people:
            cost = costs.by_person[chat.person]
            people[chat.person] = PersonUse(chat.person, 0, 0, cost_parts=cost)
        people[chat.person].requests += chat.requests
        if not chat.parent:
            people[chat.person].chats += 1
    return sorted(people.values(), key=lambda use: (-use.chats, use.name))


def by_cost(uses: Sequence[TokenUse]) -> list[TokenUse]:
    """The costliest first, and those with no price last."""
    return sorted(uses, key=lambda use: -(use.cost or 0))


def _costliest_chats(archive: Archive, costs: Mapping[str, Cost]) -> list[ChatCost]:
    totals = {chat_id: total for chat_id, cost in costs.items() if (total := cost.total)}
    chats = []
    for chat_id, _ in Counter(totals).most_common(_MAX_COSTLIEST_CHATS):
        if info := archive.get(chat_id):
            chats.append(
                ChatCost(chat_id, info.name, info.title, info.person, cost_parts=costs[chat_id])
            )
    return chats


def _tool_uses(chats: Sequence[_CountedChat]) -> list[ToolUse]:
    calls: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for chat in chats:
        for family, (called, failed) in chat.activity.tools.items():
            calls[family] += called
            failures[family] += failed
    uses = [
        ToolUse(family, called, failures[family], failures[family] / called)
        for family, called in calls.items()
    ]
    return sorted(uses, key=lambda use: (-use.calls, use.family))


def _requests_by_day(chats: Sequence[_CountedChat]) -> list[Day]:
    requests_by_day: Counter[date] = Counter()
    for chat in chats:
        for quarter, requests in chat.activity.requests.items():
            if day := _local_day(quarter):
                requests_by_day[day] += requests
    return [Day(day, requests) for day, requests in sorted(requests_by_day.items())]


def _local_day(quarter: int) -> date | None:
    """None if the time is unknown, or outside the calendar."""
    try:
        return date.fromtimestamp(quarter * QUARTER_HOUR) if quarter else None
    except (ValueError, OverflowError, OSError):
        return None


def daily_requests(days: Sequence[Day]) -> dict[date, float]:
    return {day.day: day.requests for day in days}


def daily_dollars(days: Sequence[DayCost]) -> dict[date, float]:
    """The cost of each day that has a known one."""
    return {day.day: day.cost for day in days if day.cost}


def by_period(
    days: Mapping[date, float], max_periods: int, *, daily: bool = False, min_periods: int = 1
) -> Periods:
    """Add amounts up by the shortest of days, weeks, months and years that fits in `max_periods`.

    With `daily`, the unit is always days. If the periods do not fit, the latest are kept.
    """
    units = ("day",) if daily else ("day", "week", "month", "year")
    for unit in units:
        first, last = _period_number(min(days), unit), _period_number(max(days), unit)
        if last - first < max_periods:
            break
    sums: dict[int, float] = defaultdict(int)
    for day, amount in days.items():
        sums[_period_number(day, unit)] += amount
    first = min(first, last - min_periods + 1)
    first = max(first, last - max_periods + 1, _period_number(date.min, unit))
    periods = [(_period_label(number, unit), sums[number]) for number in range(first, last + 1)]
    return Periods(unit, periods)


def period_of(day: date, unit: str) -> str:
    """The label that `by_period` gives to the period in which a day falls."""
    return _period_label(_period_number(day, unit), unit)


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


def text_bar(amount: float, largest: float, width: int) -> str:
    """A bar that is `width` cells long for `largest`. Any amount above 0 gets half a cell."""
    if amount <= 0:
        return ""
    half_cells = max(1, int(amount / largest * width * 2))
    bar = "━" * (half_cells // 2)
    if half_cells % 2:
        bar += "╸"
    return bar
