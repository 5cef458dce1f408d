"""Counting a chat: its shape, and the activity that statistics add up."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.model import Block, Node, Usage
from fieldterm.chatlog.text import one_line

TITLE_LENGTH = 80
QUARTER_HOUR = 900


class Activity(Struct):
    """What one chat adds to the archive's totals; history that it copied is left out."""

    requests: dict[int, int] = {}
    """By quarter of an hour since 1970, which falls within one day in every time zone."""
    tokens: dict[str, list[int]] = {}
    """By model: input (cached included) and output."""
    tools: dict[str, list[int]] = {}
    """By family: calls and failed calls."""

    @property
    def input_tokens(self) -> int:
        return min(MAX_COUNT, sum(amounts[0] for amounts in self.tokens.values()))

    @property
    def output_tokens(self) -> int:
        return min(MAX_COUNT, sum(amounts[1] for amounts in self.tokens.values()))


@dataclass(slots=True)
class ChatCounts:
    blocks: int = 0
    chars: int = 0
    user_turns: int = 0
    tool_calls: int = 0
    failures: int = 0
    branches: int = 0
    first_time: float = 0.0
    last_time: float = 0.0
    opening: str = ""
    """A title, for a chat whose source gives none."""
    activity: Activity = field(default_factory=Activity)
    anchors: list[str] = field(default_factory=list)
    """The first response of each turn. Chats that share one share history."""


def count_nodes(
    nodes: Iterable[Node],
    copied: Container[str] = (),
    best_outputs: Mapping[str, int] | None = None,
) -> ChatCounts:
    """`copied` has the node ids and usage keys that another chat answers for."""
    total = ChatCounts()
    activity, title_rank, turn_begins = total.activity, 0, True
    ids: list[str] = []
    parents: set[str | None] = set()
    outputs: dict[str, int] = {}
    for node in nodes:
        ids.append(node.id)
        parents.add(node.parent)
        own = node.id not in copied
        if node.time:
            total.first_time = min(total.first_time or node.time, node.time)
            total.last_time = max(total.last_time, node.time)
        total.blocks += len(node.blocks)
        for block in node.blocks:
            total.chars += block.size
            if block.tool:
                for call in block.tool.calls or (block.tool,):
                    total.tool_calls += 1
                    total.failures += call.failed
                    if own:
                        counts = activity.tools.setdefault(call.family, [0, 0])
                        counts[0] += 1
                        counts[1] += call.failed
            elif block.kind == "user":
                total.user_turns += 1
                turn_begins = True
                if own and node.time:
                    quarter = int(node.time // QUARTER_HOUR)
                    activity.requests[quarter] = activity.requests.get(quarter, 0) + 1
            elif block.kind == "failure":
                total.failures += 1
            if title_rank < 3 and (rank := _title_rank(block)) > title_rank:
                title_rank, total.opening = rank, one_line(block.text, TITLE_LENGTH)
        if usage := node.usage:
            if turn_begins and usage.key:
                total.anchors.append(usage.key)
                turn_begins = False
            if usage.key not in copied:
                _spend(activity, node.model, usage, outputs, best_outputs or {})
    for amounts in activity.tokens.values():
        amounts[:] = (min(MAX_COUNT, amount) for amount in amounts)
    total.branches = sum(node_id not in parents for node_id in ids)
    return total


def _spend(
    activity: Activity, model: str, usage: Usage, outputs: dict[str, int], best: Mapping[str, int]
) -> None:
    amounts = activity.tokens.setdefault(model, [0, 0])
    output = max(usage.output, best.get(usage.key, 0))
    earlier = outputs.get(usage.key)
    if earlier is None:
        amounts[0] += usage.input + usage.cache_read + usage.cache_write
    if earlier is None or output > earlier:
        amounts[1] += output - (earlier or 0)
        if usage.key:
            outputs[usage.key] = output


def _title_rank(block: Block) -> int:
    """A request in words makes the best title, then a command, then a reply."""
    if block.kind not in ("user", "reply") or not block.body.strip():
        return 0
    if block.kind == "reply":
        return 1
    first_word = block.body[:200].strip().partition(" ")[0]
    return 2 if first_word.startswith(("/", "!")) and "/" not in first_word[1:] else 3
