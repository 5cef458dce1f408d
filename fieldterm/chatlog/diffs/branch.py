"""Gathering the work of a chat's current branch, and that of the sub-agents that it started."""

from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.work import whole_work_of
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.work.model import Work

_MAX_SUB_AGENT_DEPTH = 20


class BlockWork(NamedTuple):
    """The edits and commits of one block, and where the block is."""

    chat: ChatInfo
    address: str
    time: float
    work: Work


def branch_work(archive: Archive, chat: Chat, redactor: Redactor | None = None) -> list[BlockWork]:
    """Return the blocks that edited or committed, in the order in which they did."""
    found = list(_walk(archive, chat, redactor, {chat.info.id}, 0))
    has_sub_agents = any(done.chat is not chat.info for done in found)
    if has_sub_agents and all(done.time for done in found):
        found.sort(key=lambda done: done.time)  # Sub-agents can work side by side.
    return found


def _walk(
    archive: Archive, chat: Chat, redactor: Redactor | None, seen: set[str], depth: int
) -> Iterator[BlockWork]:
    def sub_agent_work(chat_id: str) -> Iterator[BlockWork]:
        if chat_id not in seen and depth < _MAX_SUB_AGENT_DEPTH and archive.get(chat_id):
            seen.add(chat_id)
            yield from _walk(archive, archive.load(chat_id), redactor, seen, depth + 1)

    for node in chat.path_to(chat.head):
        for block in node.blocks:
            work = whole_work_of(redactor.block(block) if redactor else block)
            if work.edits or work.commits:
                yield BlockWork(chat.info, block.address, node.time, work)
            if block.tool and block.tool.child:
                yield from sub_agent_work(block.tool.child)

    # A call that never returned does not name its sub-agent.
    named = {block.tool.child for block in chat.blocks() if block.tool}
    for child in archive.children_of(chat.info.id):
        if child.id not in named:
            yield from sub_agent_work(child.id)
