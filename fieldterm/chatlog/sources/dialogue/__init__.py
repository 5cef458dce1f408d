"""Recognising the tool calls that are really conversation, in every source.

It is done at display time, from a stored block's name, arguments and result, so that it also
works for a chat whose log is gone. A call of an unexpected shape stays an ordinary call.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property

from fieldterm.chatlog.dialogue import Dialogue, TodoList
from fieldterm.chatlog.model import Block, Node
from fieldterm.chatlog.sources.dialogue import decisions, todos

# An answer comes after the results of any calls that were made beside the question.
_FOLLOWING_BLOCKS = 8


def awaits_person(block: Block) -> bool:
    """Whether it puts a plan or a question to the person. This does not load its text."""
    return block.tool is not None and block.tool.name in decisions.TOOLS


def with_dialogues(nodes: Sequence[Node]) -> Iterator[tuple[Block, Dialogue | None]]:
    """Each block of a path, with what it says if it is such a call."""
    blocks = [block for node in nodes for block in node.blocks]
    dialogues = DialogueFinder(blocks)
    for place, block in enumerate(blocks):
        yield block, dialogues.at(place, place + 1)


class DialogueFinder:
    """Those of one branch. Only the blocks that are asked about, and their context, are read."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._lists: dict[int, todos.Items] = {}

    def at(self, start: int, stop: int) -> Dialogue | None:
        """What one block says; or for a round, the to-do list as the round left it."""
        if stop - start == 1 and awaits_person(self._blocks[start]):
            following = self._blocks[stop : stop + _FOLLOWING_BLOCKS]
            return decisions.read(self._blocks[start], following)
        places = self._todo_places
        first, end = bisect_left(places, start), bisect_left(places, stop)
        if all(todos.read(self._blocks[place]) is None for place in places[first:end]):
            return None
        # A list that adjacent calls build up, one item each, is new at the last of them.
        while first and places[first - 1] == places[first] - 1 and stop - start == 1:
            first -= 1
        is_unfinished = stop - start == 1 and stop in places[end : end + 1]
        items, known = self._list_after(end), {item.text for item in self._list_after(first)}
        return TodoList(items, not is_unfinished and any(item.text not in known for item in items))

    @cached_property
    def _todo_places(self) -> list[int]:
        return [place for place, block in enumerate(self._blocks) if todos.changes_list(block)]

    def _list_after(self, count: int) -> todos.Items:
        """The list after that many calls, replayed from the last that gave all of it."""
        changes: list[tuple[int, todos.Change]] = []
        items: todos.Items = ()
        for number in range(count, 0, -1):
            if number in self._lists:
                items = self._lists[number]
                break
            change = todos.read(self._blocks[self._todo_places[number - 1]])
            if isinstance(change, tuple):
                items = change
                break
            if change:
                changes.append((number, change))
        for number, change in reversed(changes):
            items = self._lists[number] = todos.apply(items, change)
        return items
