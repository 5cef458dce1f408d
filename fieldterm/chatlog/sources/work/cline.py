"""The edits of Cline, Roo Code and Kilo Code."""

import re
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.work import edits
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.sources.work.hunks import (
    lines_of,
    replacement_hunks,
    unified_hunks,
    whole_file_hunks,
)
from fieldterm.chatlog.sources.work.patches import PATCH_OPENING, patch_edits
from fieldterm.chatlog.sources.work.search_replace import replacements_in
from fieldterm.chatlog.work.model import Action, Edit, Hunk, Work

_UNIFIED_OPENING = re.compile(r"@@ -\d|--- \S|Index: |={20}|diff --git ")
_ACTIONS: dict[str, Action] = {
    "newFileCreated": "create",
    "fileDeleted": "delete",
    "deleteFile": "delete",
}


def session_edit(call: StoredCall) -> Work:
    """Read `editor`, which replaces text, inserts it at a line, or writes a new file."""
    if call.arguments.get("old_text"):
        return edits.replace_in_file(call)
    path, text = text_under(call.arguments, "path"), text_under(call.arguments, "new_text")
    if not path or text is None:
        return Work()
    if call.arguments.get("insert_line") is None:
        return Work((Edit(path, whole_file_hunks(text), "create", call.tool.failed, call.pending),))
    hunks = replacement_hunks("", text)
    return Work((Edit(path, hunks, "modify", call.tool.failed, call.pending),))


def task_edit(call: StoredCall) -> Work:
    """Read an edit as the extension showed it, of one file or of several."""
    content = as_text(call.arguments.get("content"))
    if PATCH_OPENING in content[:100]:
        # A patch of several files is shown once for each of them.
        patched = patch_edits(content, call)
        own = tuple(edit for edit in patched if edit.path == call.arguments.get("path"))
        return Work(own or patched)
    files = [as_dict(file) for file in as_list(call.arguments.get("batchDiffs"))]
    found = []
    for file in files or [call.arguments]:
        if path := as_text(file.get("path")):
            hunks, action = _change(file)
            action = _ACTIONS.get(call.tool.name, action)
            found.append(Edit(path, hunks, action, call.tool.failed, call.pending))
    return Work(tuple(found))


def _change(file: dict[str, Any]) -> tuple[tuple[Hunk, ...], Action]:
    """Either of `content` and `diff` may hold either kind of diff, depending on the version."""
    content, diff = as_text(file.get("content")), as_text(file.get("diff"))
    for text in (content, diff):
        if _UNIFIED_OPENING.match(text) and (hunks := unified_hunks(text)):
            return hunks, "modify"
    pieces = [as_text(as_dict(piece).get("content")) for piece in as_list(file.get("diffs"))]
    if blocks := list(replacements_in(lines_of("\n".join(pieces) or diff or content))):
        changes = [hunk for block in blocks for hunk in replacement_hunks(block.old, block.new)]
        return tuple(changes), "modify"
    if content and not diff:
        return whole_file_hunks(content), "overwrite"
    return (), "modify"
