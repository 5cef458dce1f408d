"""Works out what was done in a chunk, for the tables of edits, commits, evidence and links.

After a change to what is found here, raise the version of "work" in `indexing.derivations`.
"""

from collections.abc import Iterable

from fieldterm.chatlog.model import Node
from fieldterm.chatlog.sources.links import links_in
from fieldterm.chatlog.sources.work import whole_work_of
from fieldterm.chatlog.store.work_records import (
    ChunkWork,
    StoredCommit,
    StoredEdit,
    StoredLink,
    line_hash,
)
from fieldterm.chatlog.work.evidence import evidence_in
from fieldterm.chatlog.work.paths import absolute_path, display_path


def chunk_work(chat_id: str, folder: str, nodes: Iterable[Node]) -> ChunkWork:
    """The work in one chunk of a chat whose working folder is `folder`."""
    found = ChunkWork()
    blocks = ((node, index, block) for node in nodes for index, block in enumerate(node.blocks))
    for position, (node, index, block) in enumerate(blocks):
        for kind, key in links_in(block):
            found.links.append(StoredLink(chat_id, f"{node.id}.b{index}", kind, key))
        work = whole_work_of(block)
        found.evidence |= evidence_in(block, work, folder)
        if not (work.edits or work.commits):
            continue
        address = f"{node.id}.b{index}"
        for edit in work.edits:
            if edit.applied and edit.path and not edit.is_box:
                stored = StoredEdit(
                    chat_id,
                    address,
                    node.time,
                    path=display_path(edit.path, folder),
                    added=tuple(map(line_hash, edit.added_lines)),
                    removed=tuple(map(line_hash, edit.removed_lines)),
                    full_path=absolute_path(edit.path, folder),
                    position=position,
                )
                found.edits.append(stored)
        for commit in work.commits:
            found.commits.append(
                StoredCommit(chat_id, address, node.time, commit.hash, commit.subject, position)
            )
    return found
