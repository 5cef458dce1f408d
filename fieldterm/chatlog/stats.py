"""Totals for the archive or one chat, added up from what the indexer counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import QUARTER_HOUR, Activity, count_nodes
from fieldterm.chatlog.store.reconcile import kin_of

_SELECT = "SELECT id, project, parent != '', user_turns, activity FROM chats WHERE blocks > 0"
_WITH_ITS_SUB_AGENTS = (
    " AND id IN (WITH RECURSIVE family(id) AS ("
    " SELECT ? UNION SELECT below.id FROM chats below JOIN family ON below.parent = family.id"
    ") SELECT id FROM family)"
)


class Day(Struct):
    day: date
    requests: int


class TokenUse(Struct):
    name: str
    """Of a model or a project; empty when the source gives none."""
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


class _Counted(NamedTuple):
    project: str
    is_sub_agent: bool
    requests: int
    activity: Activity


def archive_stats(archive: Archive) -> Stats:
    """Loads no chat."""
    return _add_up(_stored(archive, _SELECT))


def chat_stats(archive: Archive, chat: Chat) -> Stats:
    """A stored chat with its sub-agents; or a lens or a series, which is counted as it reads."""
    if archive.get(chat.info.id):
        return _add_up(_stored(archive, _SELECT + _WITH_ITS_SUB_AGENTS, chat.info.id))
    total = count_nodes(chat.nodes.values())
    return _add_up([_Counted(chat.info.project, False, total.user_turns, total.activity)])


def _stored(archive: Archive, query: str, *values: str) -> Iterable[_Counted]:
    decode = msgspec.msgpack.Decoder(Activity).decode
    rows = archive.db.execute(query, values).fetchall()
    for chat_id, project, is_sub_agent, user_turns, packed in rows:
        activity = decode(packed)
        # `user_turns` includes copied requests, while the activity lacks those with no time.
        requests = sum(activity.requests.values())
        if requests < user_turns and kin_of(archive.db, chat_id)[:1] == [chat_id]:
            requests = user_turns
        yield _Counted(project, is_sub_agent, requests, activity)


def _add_up(chats: Iterable[_Counted]) -> Stats:
    quarters: dict[int, int] = defaultdict(int)
    models: dict[str, list[int]] = {}
    projects: dict[str, list[int]] = {}
    tools: dict[str, list[int]] = {}
    count = sub_agents = requests = without_tokens = 0
    for chat in chats:
        count += 1
        sub_agents += chat.is_sub_agent
        requests += chat.requests
        without_tokens += not any(map(any, chat.activity.tokens.values()))
        for quarter, number in chat.activity.requests.items():
            quarters[quarter] += number
        for model, amounts in chat.activity.tokens.items():
            _add(models, model, amounts)
            _add(projects, chat.project, amounts)
        for family, amounts in chat.activity.tools.items():
            _add(tools, family, amounts)
    days = _local_days(quarters)
    return Stats(
        chats=count - sub_agents,
        sub_agents=sub_agents,
        requests=requests,
        tool_calls=sum(calls for calls, _ in tools.values()),
        failures=sum(failed for _, failed in tools.values()),
        input_tokens=sum(amounts[0] for amounts in models.values()),
        output_tokens=sum(amounts[1] for amounts in models.values()),
        undated_requests=requests - sum(day.requests for day in days),
        chats_without_tokens=without_tokens,
        days=days,
        models=_largest_first(models),
        projects=_largest_first(projects),
        tools=sorted(
            (ToolUse(name, calls, bad, bad / calls) for name, (calls, bad) in tools.items()),
            key=lambda use: (-use.calls, use.family),
        ),
    )


def _add(sums: dict[str, list[int]], name: str, amounts: list[int]) -> None:
    pair = sums.setdefault(name, [0, 0])
    pair[0] += amounts[0]
    pair[1] += amounts[1]


def _largest_first(sums: Mapping[str, list[int]]) -> list[TokenUse]:
    spent = (TokenUse(name, *amounts) for name, amounts in sums.items() if any(amounts))
    return sorted(spent, key=lambda tokens: (-tokens.total, tokens.name))


def _local_days(quarters: Mapping[int, int]) -> list[Day]:
    days: Counter[date] = Counter()
    for quarter, number in quarters.items():
        try:
            days[date.fromtimestamp(quarter * QUARTER_HOUR)] += number
        except (ValueError, OverflowError, OSError):
            continue  # A time that no calendar has counts as undated.
    return [Day(*pair) for pair in sorted(days.items())]


class Periods(NamedTuple):
    unit: str
    requests: list[tuple[str, int]]
    """A label and a count for each period, oldest first, the quiet ones included."""


def by_period(days: list[Day], most: int, *, daily: bool = False, min_periods: int = 1) -> Periods:
    """Days, or else the shortest of weeks, months and years of which `most` cover all the days.

    When they do not fit, the latest are kept.
    """
    for unit in ("day",) if daily else ("day", "week", "month", "year"):
        first, last = _period_of(days[0].day, unit), _period_of(days[-1].day, unit)
        if last - first < most:
            break
    counts: Counter[int] = Counter()
    for day in days:
        counts[_period_of(day.day, unit)] += day.requests
    first = max(min(first, last - min_periods + 1), last - most + 1, _period_of(date.min, unit))
    return Periods(unit, [(_label(n, unit), counts[n]) for n in range(first, last + 1)])


def _period_of(day: date, unit: str) -> int:
    if unit in ("day", "week"):
        return (day.toordinal() - 1) // (7 if unit == "week" else 1)
    return day.year * 12 + day.month - 1 if unit == "month" else day.year


def _label(period: int, unit: str) -> str:
    if unit in ("day", "week"):
        return date.fromordinal(period * (7 if unit == "week" else 1) + 1).isoformat()
    return f"{period // 12}-{period % 12 + 1:02}" if unit == "month" else str(period)


def short_number(number: int) -> str:
    """`9,999`, `12.3k`, `4.5M`."""
    if number < 10_000:
        return f"{number:,}"
    for power, suffix in enumerate("kMB", 1):
        if (amount := round(number / 1000**power, 1)) < 1000:
            return f"{amount}{suffix}"
    return f"{number / 1000**4:.1f}T"


def text_bar(amount: int, largest: int, width: int) -> str:
    """Any amount above nothing shows."""
    whole, part = divmod(max(1, amount * width * 2 // largest) if amount > 0 else 0, 2)
    return "━" * whole + "╸" * part
