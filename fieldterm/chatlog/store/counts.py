"""Counts a chat's blocks, turns and branches, and the activity that statistics add up."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct, field

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.model import Node, Tool, Usage
from fieldterm.chatlog.titles import TitleFinder

QUARTER_HOUR = 900


class Activity(Struct):
    """One chat's share of the archive's totals. History that it copied is left out."""

    requests: dict[int, int] = {}
    """Requests by quarter of an hour since 1970. A quarter is within one day in any time zone."""
    tokens: dict[str, list[int]] = {}
    """Input tokens (cached included) and output tokens, by model."""
    tools: dict[str, list[int]] = {}
    """Calls and failed calls, by tool family."""

    @property
    def input_tokens(self) -> int:
        return min(MAX_COUNT, sum(inputs for inputs, _ in self.tokens.values()))

    @property
    def output_tokens(self) -> int:
        return min(MAX_COUNT, sum(outputs for _, outputs in self.tokens.values()))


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
    counts = ChatCounts()
    tokens = _TokenCounter(largest_outputs or {})
    requests = counts.activity.requests
    titles = TitleFinder()
    is_start_of_turn = True
    node_ids: list[str] = []
    parent_ids: set[str | None] = set()
    for node in nodes:
        node_ids.append(node.id)
        parent_ids.add(node.parent)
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
                tokens.add(node.model, usage)
    counts.opening = titles.title
    counts.activity.tokens = tokens.by_model()
    counts.branches = len([node_id for node_id in node_ids if node_id not in parent_ids])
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


class _TokenCounter:
    """Adds up tokens. A response that is recorded several times counts once, at its largest."""

    def __init__(self, largest_outputs: Mapping[str, int]) -> None:
        self._largest_outputs = largest_outputs
        self._counted_outputs: dict[str, int] = {}
        self._totals: dict[str, list[int]] = {}

    def add(self, model: str, usage: Usage) -> None:
        totals = self._totals.setdefault(model, [0, 0])
        output = max(usage.output, self._largest_outputs.get(usage.key, 0))
        counted = self._counted_outputs.get(usage.key)
        if counted is None:
            totals[0] += usage.input + usage.cache_read + usage.cache_write
            totals[1] += output
        elif output > counted:
            totals[1] += output - counted
        else:
            return
        if usage.key:
            self._counted_outputs[usage.key] = output

    def by_model(self) -> dict[str, list[int]]:
        return {
            model: [min(MAX_COUNT, inputs), min(MAX_COUNT, outputs)]
            for model, (inputs, outputs) in self._totals.items()
        }
