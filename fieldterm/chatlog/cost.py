"""What chats cost. The archive stores only tokens, and prices are applied when a cost is shown."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.prices import rates_for
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import UsageTotal, count_nodes

NO_PRICE = "–"


class CostPart(Struct):
    tokens: int = 0
    cost: float | None = None
    """US dollars at list prices, or None if none of the tokens were priced that way."""

    def add(self, tokens: int, cost: float | None = None) -> None:
        self.tokens += tokens
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost


class Cost:
    """The cost of some responses, in US dollars."""

    def __init__(self, usage: Iterable[UsageTotal] = ()) -> None:
        self.input = CostPart()
        self.output = CostPart()
        self.cache_read = CostPart()
        self.cache_write = CostPart()
        self.recorded = 0.0
        """The costs that sources recorded themselves, which are not split into parts."""
        self.unpriced_tokens = 0
        for total in usage:
            self.add(total)

    @property
    def parts(self) -> dict[str, CostPart]:
        return {
            "input": self.input,
            "output": self.output,
            "cache_read": self.cache_read,
            "cache_write": self.cache_write,
        }

    @property
    def total(self) -> float | None:
        """The sum of all that has a price, or None if nothing has."""
        total = self.recorded + sum(part.cost or 0.0 for part in self.parts.values())
        return round(total, 8) if total else None

    @property
    def is_partial(self) -> bool:
        """Whether there is a total, but it leaves out tokens that have no price."""
        return self.unpriced_tokens > 0 and self.total is not None

    def add(self, usage: UsageTotal) -> None:
        rates = None if usage.recorded_cost else rates_for(usage.model, usage.min_prompt)
        if rates is None:
            self._add_without_rates(usage)
            return
        self.input.add(usage.input, usage.input * rates.input)
        self.output.add(usage.output, usage.output * rates.output)
        self.cache_read.add(usage.cache_read, usage.cache_read * rates.cache_read)
        short_writes = usage.cache_write - usage.cache_write_1h
        self.cache_write.add(short_writes, short_writes * rates.cache_write)
        self.cache_write.add(usage.cache_write_1h, usage.cache_write_1h * rates.cache_write_1h)

    def _add_without_rates(self, usage: UsageTotal) -> None:
        self.input.add(usage.input)
        self.output.add(usage.output)
        self.cache_read.add(usage.cache_read)
        self.cache_write.add(usage.cache_write)
        if usage.recorded_cost:
            self.recorded += usage.recorded_cost
        else:
            self.unpriced_tokens += usage.prompt_tokens + usage.output


def chat_cost(archive: Archive, chat: Chat) -> Cost:
    """The cost of a chat on all its branches, with its sub-agents.

    History that a fork copied counts only towards the original.
    """
    if not archive.get(chat.info.id):  # A lens or a series.
        return Cost(count_nodes(chat.nodes.values()).activity.usage)
    return stored_cost(archive, chat.info.id)


def stored_cost(archive: Archive, chat_id: str) -> Cost:
    """`chat_cost` for a stored chat, without loading it."""
    family = archive.store.chats.activity(chat_id)
    return Cost(usage for member in family for usage in member.activity.usage)


def cost_by_chat(archive: Archive) -> dict[str, Cost]:
    """`chat_cost` for every stored chat, by its id."""
    store = archive.store.chats
    parents = {chat.id: chat.parent for chat in store.all()}
    costs: dict[str, Cost] = defaultdict(Cost)
    for chat in store.activity():
        for chat_id in _with_ancestors(chat.id, parents):
            for usage in chat.activity.usage:
                costs[chat_id].add(usage)
    return costs


def _with_ancestors(chat_id: str, parents: dict[str, str]) -> set[str]:
    found = set()
    while chat_id and chat_id not in found:
        found.add(chat_id)
        chat_id = parents.get(chat_id, "")
    return found


def format_dollars(dollars: float | None) -> str:
    if dollars is None:
        return NO_PRICE
    if 0 < dollars < 0.005:
        return "<$0.01"
    return f"${dollars:,.2f}"


def format_cost(cost: Cost) -> str:
    """Such as `$4.20`. It is `$4.20+` if some tokens have no price, and a dash if none has."""
    if not cost.is_partial:
        return format_dollars(cost.total)
    return f"${cost.total:,.2f}+"
