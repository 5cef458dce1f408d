"""Writing a chat of our own agent as an ATIF trajectory, from its log's records."""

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
    """Write the chat, or only the range `span`. Any `final_note` becomes its last step."""
    tree = LogTree(document)
    for record in lines:
        tree.apply(record)
    if final_note:
        tree.apply(Note("verdict", tree.head, tree.updated, "status", final_note))
    with Archive.open(archive) as opened_archive:
        exported = export(
            Library(opened_archive), Chat(tree.info(), tree.nodes()), "atif", span=span
        )
    exported.save(path)
    warn(f"Wrote {path}. {exported.redaction_note}")
