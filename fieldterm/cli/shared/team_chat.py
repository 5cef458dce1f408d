"""Fetches all that a command needs of one of the team's chats, in three round trips."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.preloading import PreloadingArchive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.lenses import names
from fieldterm.lenses.library import Library

_Read = Callable[[], object]


@contextmanager
def team_chat(name: str, *, sub_agents: bool) -> Iterator[tuple[Archive, Chat]]:
    """Open a chat, a lens or a series. Within the block, what was fetched is not fetched again."""
    with open_team_archive() as team, team.store.snapshot():
        archive = PreloadingArchive(team.folder, team.store)
        store = archive.store
        root = names.root_chat_of(name)
        store.prefetch([*_reads_to_find(archive, name), *_reads_to_find(archive, root)])
        if root == name and not name.startswith(names.SERIES):
            chat_id = archive.find(name).id
            store.prefetch(
                [*_reads_to_load(archive, chat_id), partial(store.chats.activity, chat_id)]
            )
            chat = archive.load(chat_id)
            others = {member.id for member in store.chats.activity(chat_id)}
        else:
            chat = Library(archive).open_chat(name)
            others = set()
        others |= {block.tool.child for block in chat.blocks() if block.tool and block.tool.child}
        for other in others:
            store.prefetch([partial(store.chats.get, other)])
            if sub_agents:
                store.prefetch(_reads_to_load(archive, other))
        # The server must not be left holding the snapshot while a pager holds up the output.
        store.prefetch([], last=True)
        store.chats.is_empty()
        yield archive, chat


def _reads_to_find(archive: Archive, name: str) -> list[_Read]:
    chats = archive.store.chats
    reads: list[_Read] = [partial(chats.get, name), partial(chats.with_name_containing, name)]
    if "/" in name:  # The name may begin with another of its project's names.
        reads.append(partial(chats.with_name_containing, name[name.index("/") :]))
    return reads


def _reads_to_load(archive: Archive, chat_id: str) -> list[_Read]:
    chats = archive.store.chats
    reads = (
        chats.get, chats.dropped_nodes, chats.all_chunk_nodes, chats.all_chunk_tools,
        chats.children_of,
    )  # fmt: skip
    return [partial(read, chat_id) for read in reads]
