"""Writing one of our own chats as ATIF, from the lines of its log."""

from pathlib import Path

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own.records import Note, Record
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.store import Archive
from fieldterm.cli.shared.command import warn
from fieldterm.lenses.export import export
from fieldterm.lenses.library import Library


def write_trajectory(
    path: Path,
    document: Path,
    lines: list[Record],
    *,
    span: str | None = None,
    archive: Path | None = None,
    final_note: str = "",
) -> None:
    tree = LogTree(document)
    for line in lines:
        tree.apply(line)
    if final_note:
        tree.apply(Note("verdict", tree.head, tree.updated, "status", final_note))
    with Archive.open(archive) as opened:
        made = export(Library(opened), Chat(tree.info(), tree.nodes()), "atif", span=span)
    warn(f"Wrote {made.save(path)[0]}. {made.redaction_note}")
