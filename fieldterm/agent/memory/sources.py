"""Finds the block that a new fact cites, and reads the blocks that a fact has cited."""

from collections.abc import Callable

import msgspec

from fieldterm.agent.archive.view import ArchiveView
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError

OpenArchive = Callable[[], ArchiveView]


def source_of_quote(tree: LogTree, quote: str) -> str:
    """Cite the first block of this branch that has these words, since later ones repeat it."""
    words = " ".join(quote.split())
    as_json = msgspec.json.encode(quote.strip()).decode()[1:-1]  # A result is logged as JSON.
    for entry in tree.path_to(tree.head):
        unanswered = [block for call, block in entry.calls.items() if call not in entry.results]
        for index, block in enumerate(entry.node.blocks):
            if block in unanswered or block.kind == "thinking":
                continue
            if words in " ".join(block.text.split()) or as_json in block.text:
                return f"{tree.info().id} {entry.step.id}.b{index}"
    raise FieldtermError("No earlier message or result has that quote. Copy it exactly.")


def source_of_running_call(tree: LogTree) -> str:
    for entry in reversed(tree.path_to(tree.head)):
        for call, block in entry.calls.items():
            if call not in entry.results:
                return f"{tree.info().id} {entry.step.id}.b{entry.node.blocks.index(block)}"
    raise FieldtermError("There is no block to cite. Give `quote` or `source`.")


def cited_blocks(source: str, own: Chat, open_archive: OpenArchive) -> tuple[Chat, list[Block]]:
    """Resolve `CHAT ADDRESS`. Raises FieldtermError if either is unknown. This blocks."""
    name, _, address = source.strip().rpartition(" ")
    if not name:
        raise FieldtermError("A source is a chat, a space, and the address of a block.")
    chat = own if name == own.info.id else open_archive().open(name)
    return chat, chat.resolve(address)
