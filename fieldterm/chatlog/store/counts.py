"""Counts a chat's blocks, turns and branches, and the activity that statistics add up."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct, field

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.model import Node, Tool, Usage

QUARTER_HOUR = 900
PRICE_TIERS = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""The lengths of prompt above which some models charge more."""


class UsageTotal(Struct, array_like=True, gc=False):
    """The sum of responses that have the same price and day, whatever the prices and time zone."""

    model: str
    quarter: int
    """The quarter of an hour since 1970, or 0 if the time is unknown."""
    min_prompt: int
    """Each prompt had at least this many tokens, which can put it in a dearer tier."""
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that was kept for an hour."""
    recorded_cost: float = 0.0
    """The cost in US dollars, if the source recorded one for each of the responses."""

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Activity(Struct):
    """One chat's share of the archive's totals. History that it copied is left out."""

    requests: dict[int, int] = {}
    """Requests by quarter of an hour since 1970. A quarter is within one day in any time zone."""
    usage: list[UsageTotal] = []
    tools: dict[str, list[int]] = {}
    """Calls and failed calls, by tool family."""

    @property
    def input_tokens(self) -> int:
        # A long chat has thousands of totals, and `prompt_tokens` would slow each new line.
        prompts = [total.input + total.cache_read + total.cache_write for total in self.usage]
        return min(MAX_COUNT, sum(prompts))

    @property
    def output_tokens(self) -> int:
        return min(MAX_COUNT, sum(total.output for total in self.usage))


class ChatCounts(Struct):
    """Everything that is worked out from a chat's nodes, over all its branches."""

    blocks: int = 0
    chars: int = 0
    user_turns: int = 0
    tool_calls: int = 0
    failures: int = 0
    branches: int = 0
    first_time: float = 0.0
    last_time: float = 0.0
    opening: str = ""
    """The chat's opening words, which are its title if the source gives none."""
    activity: Activity = field(default_factory=Activity)
    turn_keys: list[str] = []
    """The usage key of each turn's first response. Chats that share a key share history."""


def count_nodes(
    nodes: Iterable[Node],
    copied: Container[str] = (),
    largest_outputs: Mapping[str, int] | None = None,
) -> ChatCounts:
    """Count one chat.

    `copied` holds the node ids and usage keys that count towards another chat's activity.
    `largest_outputs` has, by usage key, the most output tokens that any copy of a response reports.
    """
    from fieldterm.chatlog.titles import TitleFinder  # Late, to keep a search quick to start.

    counts = ChatCounts()
    tokens = _TokenCounter(largest_outputs or {})
    requests = counts.activity.requests
    titles = TitleFinder()
    is_start_of_turn = True
    leaves = _Leaves()
    for node in nodes:
        leaves.add(node)
        is_copy = node.id in copied
        if node.time:
            counts.first_time = min(counts.first_time or node.time, node.time)
            counts.last_time = max(counts.last_time, node.time)
        counts.blocks += len(node.blocks)
        for block in node.blocks:
            counts.chars += block.size
            if block.tool:
                _count_calls(counts, block.tool, is_copy)
            elif block.kind == "user":
                counts.user_turns += 1
                is_start_of_turn = True
                if node.time and not is_copy:
                    quarter = int(node.time // QUARTER_HOUR)
                    requests[quarter] = requests.get(quarter, 0) + 1
            elif block.kind == "failure":
                counts.failures += 1
            titles.add(block)
        if usage := node.usage:
            if is_start_of_turn and usage.key:
                counts.turn_keys.append(usage.key)
                is_start_of_turn = False
            if usage.key not in copied:
                tokens.add(node, usage)
    counts.opening = titles.title
    counts.activity.usage = tokens.totals()
    counts.branches = len(leaves.ids)
    return counts


def _count_calls(counts: ChatCounts, tool: Tool, is_copy: bool) -> None:
    """A tool program counts as the calls that it made."""
    for call in tool.calls or (tool,):
        counts.tool_calls += 1
        if call.failed:
            counts.failures += 1
        if not is_copy:
            calls_and_failures = counts.activity.tools.setdefault(call.family, [0, 0])
            calls_and_failures[0] += 1
            if call.failed:
                calls_and_failures[1] += 1


class _Leaves:
    """Finds the nodes that have no child, in any order, without keeping the id of every node."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self._other_parents: set[str] = set()
        """The parents of a second child, and those that come after their child."""

    def add(self, node: Node) -> None:
        if node.id not in self._other_parents:
            self.ids.add(node.id)
        if node.parent in self.ids:
            self.ids.remove(node.parent)
        elif node.parent is not None:
            self._other_parents.add(node.parent)


class _TokenCounter:
    """Adds up tokens. A response that is recorded several times counts once, at its largest."""

    def __init__(self, largest_outputs: Mapping[str, int]) -> None:
        self._largest_outputs = largest_outputs
        self._counted: dict[str, tuple[UsageTotal, int]] = {}
        """For each usage key, the total that has it and the output tokens counted so far."""
        self._totals: dict[tuple[str, int, int, bool], UsageTotal] = {}

    def add(self, node: Node, usage: Usage) -> None:
        if usage.key in self._counted:
            total, counted_output = self._counted[usage.key]
        else:
            total, counted_output = self._total_for(node, usage), 0
            total.input = min(MAX_COUNT, total.input + usage.input)
            total.cache_read = min(MAX_COUNT, total.cache_read + usage.cache_read)
            total.cache_write = min(MAX_COUNT, total.cache_write + usage.cache_write)
            total.cache_write_1h = min(
                total.cache_write, total.cache_write_1h + usage.cache_write_1h
            )
            total.recorded_cost += usage.cost
        output = max(usage.output, self._largest_outputs.get(usage.key, 0), counted_output)
        total.output = min(MAX_COUNT, total.output + output - counted_output)
        if usage.key:
            self._counted[usage.key] = total, output

    def totals(self) -> list[UsageTotal]:
        return list(self._totals.values())

    def _total_for(self, node: Node, usage: Usage) -> UsageTotal:
        quarter = int(node.time // QUARTER_HOUR)
        min_prompt = _min_prompt(usage)
        key = node.model, quarter, min_prompt, usage.cost > 0
        if key not in self._totals:
            self._totals[key] = UsageTotal(node.model, quarter, min_prompt)
        return self._totals[key]


def _min_prompt(usage: Usage) -> int:
    if not usage.key:  # It may be the sum of a whole run, which says nothing of one prompt.
        return 0
    prompt = usage.input + usage.cache_read + usage.cache_write
    return next((tier + 1 for tier in reversed(PRICE_TIERS) if prompt > tier), 0)
