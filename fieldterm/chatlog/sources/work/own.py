"""The tools with which our own agent edits the files of a checkout."""

from fieldterm.chatlog.sources.work import edits
from fieldterm.chatlog.sources.work.call import StoredCall
from fieldterm.chatlog.work.model import Edit, Work


def patch_file(call: StoredCall) -> Work:
    return recorded_edits(call) or edits.replace_in_file(call)


def write_file(call: StoredCall) -> Work:
    return recorded_edits(call) or edits.write_file(call)


def recorded_edits(call: StoredCall) -> Work:
    """An edit that has a diff was made, even if the turn was stopped just afterwards."""
    return Work(tuple(Edit(diff.path, diff.hunks, diff.action) for diff in call.details.diffs))
