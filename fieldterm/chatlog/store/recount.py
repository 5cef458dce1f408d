"""Counts and outlines a chat: all of it, or only the last chunks of a long one that has grown."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Self

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.store import outline
from fieldterm.chatlog.store.counts import Activity, ChatCounts, UsageTotal, count_nodes
from fieldterm.chatlog.store.interface import ChatStore
from fieldterm.chatlog.store.outline import NodeLinks, NumberedChunk, Outline, OutlineChange
from fieldterm.chatlog.titles import TitleFinder

_SUMS = ("blocks", "chars", "user_turns", "tool_calls", "failures", "branches")
_TOKEN_SUMS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


def count_whole(
    read_chunks: Callable[[], Iterable[NumberedChunk]], head: str | None
) -> tuple[ChatCounts, OutlineChange | None]:
    """The counts of a chat, and its outline if it is long enough to have one."""
    counts = count_nodes(_nodes(read_chunks()))
    if counts.blocks < outline.MIN_BLOCKS:
        return counts, None
    links = NodeLinks()
    titles = TitleFinder()
    title_chunk = None
    last_chunk = 0
    for last_chunk, nodes in read_chunks():
        links.add(last_chunk, nodes)
        if title_chunk is None:
            for node in nodes:
                for block in node.blocks:
                    titles.add(block)
            title_chunk = last_chunk if titles.is_final else None
    runs = links.runs_to(head)
    if runs is None:
        return counts, None
    whole = Outline(
        runs=runs,
        last_chunk=last_chunk,
        is_ordered=links.is_ordered,
        title_chunk=title_chunk,
        opening=counts.opening,
        first_time=counts.first_time,
        last_time=counts.last_time,
    )
    return counts, OutlineChange(whole, links.node_chunks)


class Tail:
    """The last chunks of a long chat, which hold all that some incoming nodes change.

    The chat's new counts are its stored ones, plus the difference between two counts of the tail.
    The tail starts a chunk early, so that it holds every child of a node that gets a new one.
    """

    def __init__(self, store: ChatStore, chat: ChatInfo, stored: Outline, first_chunk: int) -> None:
        self._store = store
        self._chat = chat
        self._outline = stored
        self.chunk_numbers = range(first_chunk, stored.last_chunk + 1)

    @classmethod
    def holding(
        cls, store: ChatStore, chat: ChatInfo, incoming: Sequence[Node], head: str | None
    ) -> Self | None:
        """The tail with these nodes, their parents and the head. None if all must be read."""
        stored = store.outline(chat.id) if chat.blocks >= outline.MIN_BLOCKS else None
        if stored is None or not stored.is_ordered:
            return None
        named = {head, *(node.id for node in incoming), *(node.parent for node in incoming)}
        found = store.node_chunks(chat.id, [node_id for node_id in named if node_id])
        known = {None, *found}
        for node in incoming:
            if node.parent not in known:
                return None
            known.add(node.id)
        first_chunk = min([stored.last_chunk, *found.values()]) - 1
        is_title_final = stored.title_chunk is not None and stored.title_chunk <= first_chunk
        if first_chunk <= 0 or (not is_title_final and _may_change_title(incoming, stored)):
            return None
        return cls(store, chat, stored, first_chunk)

    def count(
        self, before: Sequence[NumberedChunk], after: Sequence[NumberedChunk], head: str | None
    ) -> tuple[ChatCounts, OutlineChange] | None:
        """The whole chat's counts and outline, or None if the tail does not determine them."""
        links = NodeLinks()
        for number, nodes in after:
            links.add(number, nodes)
        node_chunks = links.node_chunks
        runs = links.runs_to(head, self._outline.runs)
        if runs is None or not self._keeps_order(before, after, node_chunks):
            return None
        old, new = count_nodes(_nodes(before)), count_nodes(_nodes(after))
        stored = self._outline
        times = [time for time in (stored.first_time, new.first_time) if time]
        counts = ChatCounts(
            first_time=min(times, default=0.0),
            last_time=max(stored.last_time, new.last_time),
            opening=stored.opening,
            activity=self._stored_activity(),
            turn_keys=[key for key in new.turn_keys if key not in old.turn_keys],
        )
        for name in _SUMS:
            difference = getattr(new, name) - getattr(old, name)
            setattr(counts, name, getattr(self._chat, name) + difference)
        _add_difference(counts.activity, old.activity, new.activity)
        grown = Outline(
            runs=runs,
            last_chunk=after[-1][0],
            is_ordered=True,
            title_chunk=stored.title_chunk,
            opening=stored.opening,
            first_time=counts.first_time,
            last_time=counts.last_time,
        )
        return counts, OutlineChange(grown, node_chunks, new.turn_keys)

    def _keeps_order(
        self,
        before: Sequence[NumberedChunk],
        after: Sequence[NumberedChunk],
        node_chunks: dict[str, int],
    ) -> bool:
        """Whether each node that has moved did so within the tail, and not too far ahead."""
        old_parents = {node.id: node.parent for node in _nodes(before)}
        for node in _nodes(after):
            old_parent = old_parents.get(node.id, node.parent)
            if old_parent == node.parent:
                continue
            if node_chunks.get(old_parent or "", 0) <= self.chunk_numbers.start:
                return False
            if node_chunks.get(node.parent or "", 0) > node_chunks[node.id] + 1:
                return False
        return True

    def _stored_activity(self) -> Activity:
        with_sub_agents = self._store.activity(self._chat.id)
        return next(chat.activity for chat in with_sub_agents if chat.id == self._chat.id)


def _nodes(numbered_chunks: Iterable[NumberedChunk]) -> Iterator[Node]:
    return chain.from_iterable(nodes for _, nodes in numbered_chunks)


def _may_change_title(incoming: Sequence[Node], stored: Outline) -> bool:
    titles = TitleFinder()
    for node in incoming:
        for block in node.blocks:
            if block.kind != "reply" or not stored.opening:  # A reply never replaces a title.
                titles.add(block)
    return bool(titles.title)


def _add_difference(total: Activity, old: Activity, new: Activity) -> None:
    for quarter in old.requests | new.requests:
        added = new.requests.get(quarter, 0) - old.requests.get(quarter, 0)
        total.requests[quarter] = total.requests.get(quarter, 0) + added
        if total.requests[quarter] <= 0:
            del total.requests[quarter]
    for family in old.tools | new.tools:
        calls_and_failures = (activity.tools.get(family, [0, 0]) for activity in (total, old, new))
        total.tools[family] = [
            stored + after - before
            for stored, before, after in zip(*calls_and_failures, strict=True)
        ]
        if total.tools[family][0] <= 0:
            del total.tools[family]

    changes = [(usage, 1) for usage in new.usage if usage not in old.usage]
    changes += [(usage, -1) for usage in old.usage if usage not in new.usage]
    quarters = {usage.quarter for usage, _ in changes}
    by_key = {_usage_key(usage): usage for usage in total.usage if usage.quarter in quarters}
    for usage, sign in changes:
        key = _usage_key(usage)
        if key not in by_key:
            by_key[key] = UsageTotal(usage.model, usage.quarter, usage.min_prompt)
            total.usage.append(by_key[key])
        for name in _TOKEN_SUMS:
            tokens = getattr(by_key[key], name) + sign * getattr(usage, name)
            setattr(by_key[key], name, max(0, min(MAX_COUNT, tokens)))
        by_key[key].recorded_cost += sign * usage.recorded_cost
    for key in {_usage_key(usage) for usage in old.usage} - set(map(_usage_key, new.usage)):
        if not (by_key[key].prompt_tokens or by_key[key].output):
            total.usage.remove(by_key[key])


def _usage_key(usage: UsageTotal) -> tuple[str, int, int, bool]:
    return usage.model, usage.quarter, usage.min_prompt, usage.recorded_cost > 0
