"""Cursor's tools whose change is known only from the log's diff."""

from fieldterm.chatlog.sources.work import edits
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.work.model import Edit, Work


def edit_file(call: StoredCall) -> Work:
    """Other programs have a tool of this name too, which is given the old and the new text."""
    if work := edits.replace_in_file(call):
        return work
    if not (call.details.diffs and call.tool.changed):
        return Work()
    diff = call.details.diffs[0]
    return Work((Edit(call.tool.changed[0], diff.hunks, diff.action, call.tool.failed),))


def delete_file(call: StoredCall) -> Work:
    path = text_under(call.arguments, "file_path", "path")
    return Work((Edit(path, (), "delete", call.tool.failed, call.pending),)) if path else Work()
