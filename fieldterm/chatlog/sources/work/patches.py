"""The patches of `apply_patch`, which Codex and OpenCode use. One can change several files."""

import re

from msgspec.structs import replace

from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.sources.work.details import FileDiff
from fieldterm.chatlog.sources.work.hunks import MARKS, lines_of
from fieldterm.chatlog.work.model import Action, Edit, Hunk, Work
from fieldterm.chatlog.work.paths import absolute_path, normal_path

PATCH_OPENING = "*** Begin Patch"
_PATCH_ENDING = "\n*** End Patch"
_FILE_HEADING = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_MOVE = "*** Move to: "
_ACTIONS: dict[str, Action] = {"Add": "create", "Update": "modify", "Delete": "delete"}
_SUCCESS = "Success. Updated the following files"
_FAILURE = re.compile(
    r"^(?:apply_patch verification failed|patch rejected|Invalid patch|Failed to |aborted)", re.M
)


def apply_patch(call: StoredCall) -> Work:
    return Work(patch_edits(text_under(call.arguments, "input", "patchText", "patch") or "", call))


def patch_edits(text: str, call: StoredCall, folder: str = "") -> tuple[Edit, ...]:
    """Return the edits of each patch in the text. Relative paths start from `folder`, if given."""
    # A command can fail after its patch was applied, or hide that its patch was not.
    failed = _SUCCESS not in call.result and (
        call.tool.failed or bool(_FAILURE.search(call.result))
    )
    diffs = call.details.diffs
    edits = []
    for patch in text.split(PATCH_OPENING)[1:]:
        parts = _FILE_HEADING.split(patch.partition(_PATCH_ENDING)[0] + "\n")
        for verb, path, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            edit = _edit(_ACTIONS[verb], path.strip(), lines_of(body), folder)
            edits.append(replace(edit, failed=failed, pending=call.pending))
    return tuple(_with_logged_diff(edit, edits, diffs) for edit in edits)


def _edit(action: Action, path: str, lines: list[str], folder: str) -> Edit:
    moved_from = ""
    if lines and lines[0].startswith(_MOVE):
        moved_from, path = absolute_path(path, folder), lines[0].removeprefix(_MOVE).strip()
    runs: list[list[str]] = [[]]
    for line in lines:
        if line.startswith("@@"):
            runs.append([])
        elif line.startswith(MARKS) or (not line and action == "modify"):
            runs[-1].append(line or " ")
    new_start = 1 if action == "create" else 0
    hunks = tuple(Hunk(tuple(run), 0, new_start) for run in runs if run)
    return Edit(absolute_path(path, folder), hunks, action, moved_from=moved_from)


def _with_logged_diff(edit: Edit, edits: list[Edit], diffs: list[FileDiff]) -> Edit:
    """Use the log's diff of the file, unless it is unclear which one belongs to this edit."""
    ending = "/" + (edit.moved_from or edit.path).removeprefix("/")
    matches = [diff for diff in diffs if f"/{normal_path(diff.path)}".endswith(ending)]
    if len(matches) == 1 and [other.path for other in edits].count(edit.path) == 1:
        return replace(edit, hunks=matches[0].hunks)
    return edit
