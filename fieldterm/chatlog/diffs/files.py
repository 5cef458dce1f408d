"""The net diff of each file that a chat changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.diffs.branch import BlockWork, branch_work
from fieldterm.chatlog.diffs.compose import compose
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.work.model import Edit
from fieldterm.chatlog.work.paths import absolute_path, normal_path, repository_path
from fieldterm.chatlog.work_text import file_header, hunk_lines


class EditPlace(Struct, frozen=True):
    chat: str
    address: str


class FileDiff(Struct, frozen=True):
    """What a chat did to one file. The fields are the keys of `diff --json`."""

    path: str
    added: int
    removed: int
    text: str
    """The unified diff, with its headers. It is empty if the edits undid each other."""
    is_net: bool
    """True if the edits made one diff with line numbers. Otherwise the text has them in order."""
    in_repository: bool
    edits: list[EditPlace]


@dataclass
class _FileHistory:
    first_path: str
    """The file's path before the chat moved it, if it did."""
    in_repository: bool
    edits: list[Edit] = field(default_factory=list)
    places: list[EditPlace] = field(default_factory=list)


def chat_diff(
    archive: Archive, chat: Chat, path: str | None = None, redactor: Redactor | None = None
) -> list[FileDiff]:
    """Return the diffs of a chat's current branch. `path` may be a folder, or the end of a path."""
    diffs = list(file_diffs(branch_work(archive, chat, redactor)))
    if path is None or normal_path(path) == ".":
        return diffs
    path = normal_path(path)
    for wanted in (path, _locate(path, chat.info)[0]):
        if within := [diff for diff in diffs if f"{diff.path}/".startswith(f"{wanted}/")]:
            return within
    return [diff for diff in diffs if diff.path.endswith(f"/{path}")]


def file_diffs(work: list[BlockWork]) -> Iterator[FileDiff]:
    """Yield a diff for each file or box that the work changed, in order of path."""
    for path, history in sorted(_histories(work).items()):
        patches = compose(history.edits)
        lines: list[str] = []
        added = removed = 0
        old_path = history.first_path
        for patch in patches:
            hunks = list(patch.hunks())
            if hunks or old_path != path or patch.action != "modify":
                lines += [*file_header(old_path, path, patch.action, hunks), *hunk_lines(hunks)]
            old_path = path
            added += sum(1 for hunk in hunks for line in hunk.lines if line.startswith("+"))
            removed += sum(1 for hunk in hunks for line in hunk.lines if line.startswith("-"))
        text = "".join(f"{line}\n" for line in lines)
        is_net = len(patches) == 1 and patches[0].is_placed and patches[0].action != "overwrite"
        yield FileDiff(path, added, removed, text, is_net, history.in_repository, history.places)


def _histories(work: list[BlockWork]) -> dict[str, _FileHistory]:
    """Group the edits that were applied by each file's last path."""
    histories: dict[str, _FileHistory] = {}
    for done in work:
        for edit in done.work.edits:
            if not (edit.applied and edit.path):
                continue
            path, in_repository = edit.path, True
            if not edit.is_box:
                path, in_repository = _locate(edit.path, done.chat)
            if edit.moved_from:
                source, _ = _locate(edit.moved_from, done.chat)
                histories[path] = histories.pop(source, _FileHistory(source, in_repository))
            history = histories.setdefault(path, _FileHistory(path, in_repository))
            history.edits.append(edit)
            history.places.append(EditPlace(done.chat.id, done.address))
    return histories


def _locate(path: str, chat: ChatInfo) -> tuple[str, bool]:
    """Return the path to show for a file, and whether the file is in the repository."""
    if within := repository_path(path, chat.folder, [chat.root]):
        return within, True
    return absolute_path(path, chat.folder), False
