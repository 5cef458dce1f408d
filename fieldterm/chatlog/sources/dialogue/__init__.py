"""Recognising the tool calls that are really conversation, in every source.

This is done at display time, from a stored block's name, arguments and result, so that it also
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
_AFTER_REPLY = ("aider_edit", "aider_write", "aider_commit", "aider_run")


def awaits_person(block: Block) -> bool:
    """Whether the block puts a plan or a question to the user. Its text is not loaded."""
    return block.tool is not None and block.tool.name in decisions.TOOLS


def follows_reply(block: Block) -> bool:
    """Whether the call carries out a reply that is complete, so that a turn may end with it."""
    return block.tool is not None and block.tool.name in _AFTER_REPLY and not block.tool.failed


def with_dialogues(nodes: Sequence[Node]) -> Iterator[tuple[Block, Dialogue | None]]:
    """Yield each block of a branch with its dialogue, or with None if it is not one."""
    blocks = [block for node in nodes for block in node.blocks]
    dialogues = DialogueFinder(blocks)
    for index, block in enumerate(blocks):
        yield block, dialogues.at(index, index + 1)


class DialogueFinder:
    """Finds the dialogues in one branch. It loads only the text of the blocks that it needs."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._list_cache: dict[int, todos.Items] = {}

    def at(self, start: int, stop: int) -> Dialogue | None:
        """Return the dialogue of one block, or for a round the to-do list as the round left it."""
        is_one_block = stop - start == 1
        if is_one_block and awaits_person(self._blocks[start]):
            following = self._blocks[stop : stop + _FOLLOWING_BLOCKS]
            return decisions.read(self._blocks[start], following)

        indexes = self._todo_indexes
        first, end = bisect_left(indexes, start), bisect_left(indexes, stop)
        if all(todos.read(self._blocks[index]) is None for index in indexes[first:end]):
            return None
        is_unfinished = False
        if is_one_block:
            # A list that adjacent calls build up, one item each, is new at the last of them.
            while first and indexes[first - 1] == indexes[first] - 1:
                first -= 1
            is_unfinished = end < len(indexes) and indexes[end] == stop
        items = self._list_after(end)
        old_texts = {item.text for item in self._list_after(first)}
        has_new_items = any(item.text not in old_texts for item in items)
        return TodoList(items, is_new=has_new_items and not is_unfinished)

    @cached_property
    def _todo_indexes(self) -> list[int]:
        return [index for index, block in enumerate(self._blocks) if todos.changes_list(block)]

    def _list_after(self, count: int) -> todos.Items:
        """Return the list after that many to-do calls, replaying from the last whole list."""
        changes: list[tuple[int, todos.Change]] = []
        items: todos.Items = ()
        for number in range(count, 0, -1):
            if number in self._list_cache:
                items = self._list_cache[number]
                break
            change = todos.read(self._blocks[self._todo_indexes[number - 1]])
            if isinstance(change, tuple):
                items = change
                break
            if change:
                changes.append((number, change))
        for number, change in reversed(changes):
            items = self._list_cache[number] = todos.apply(items, change)
        return items
