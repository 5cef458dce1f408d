"""What chats cost. The archive stores only tokens, and prices are applied when a cost is shown."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.prices import rates_for
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.counts import UsageTotal, count_nodes

NO_PRICE = "-"
PART_NAMES = ("input", "output", "cache read", "cache write")


class CostPart(Struct):
    tokens: int = 0
    cost: float | None = None
    """US dollars at list prices, or None if none of the tokens were priced that way."""

    def add(self, tokens: int, cost: float | None = None) -> None:
        self.tokens += tokens
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost


class Cost(Struct):
    """The cost of some responses, in US dollars. The fields are the keys of `cost_parts`."""

    input: CostPart = field(default_factory=CostPart)
    output: CostPart = field(default_factory=CostPart)
    cache_read: CostPart = field(default_factory=CostPart)
    cache_write: CostPart = field(default_factory=CostPart)
    recorded: float = 0.0
    """The costs that sources recorded themselves, which are not split into parts."""
    unpriced_tokens: int = 0

    @property
    def parts(self) -> tuple[CostPart, ...]:
        """The parts, in the order of `PART_NAMES`."""
        return self.input, self.output, self.cache_read, self.cache_write

    @property
    def total(self) -> float | None:
        """The sum of all that has a price, or None if nothing has."""
        total = self.recorded + sum(part.cost or 0.0 for part in self.parts)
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


def sum_cost(usage: Iterable[UsageTotal]) -> Cost:
    cost = Cost()
    for total in usage:
        cost.add(total)
    return cost


def chat_cost(archive: Archive, chat: Chat) -> Cost:
    """The cost of a chat on all its branches, with its sub-agents.

    History that a fork copied counts only towards the original.
    """
    if not archive.get(chat.info.id):  # A lens or a series.
        return sum_cost(count_nodes(chat.nodes.values()).activity.usage)
    return stored_cost(archive, chat.info.id)


def stored_cost(archive: Archive, chat_id: str) -> Cost:
    """`chat_cost` for a stored chat, without loading it."""
    family = archive.store.chats.activity(chat_id)
    return sum_cost(usage for member in family for usage in member.activity.usage)


def cost_by_chat(archive: Archive) -> dict[str, Cost]:
    """`chat_cost` for every stored chat, by its id."""
    chats = archive.store.chats.activity()
    parents = {chat.id: chat.parent for chat in chats}
    costs: dict[str, Cost] = defaultdict(Cost)
    for chat in chats:
        for chat_id in with_ancestors(chat.id, parents):
            for usage in chat.activity.usage:
                costs[chat_id].add(usage)
    return costs


def with_ancestors(chat_id: str, parents: Mapping[str, str]) -> list[str]:
    """A chat, then the chat that started it, and so on, for as long as they are in `parents`."""
    found = [chat_id]
    while (parent := parents[found[-1]]) in parents and parent not in found:
        found.append(parent)
    return found


def cost_keys(cost: Cost) -> dict[str, float | bool | None]:
    """The keys with which a cost appears in JSON."""
    return {"cost": cost.total, "cost_is_partial": cost.is_partial}


def format_dollars(dollars: float | None, *, is_partial: bool = False) -> str:
    if dollars is None:
        return NO_PRICE
    if is_partial:
        return f"${dollars:,.2f}+"
    if 0 < dollars < 0.005:
        return "<$0.01"
    return f"${dollars:,.2f}"


def format_cost(cost: Cost) -> str:
    """Such as `$4.20`. It is `$4.20+` if some tokens have no price, and a dash if none has."""
    return format_dollars(cost.total, is_partial=cost.is_partial)
