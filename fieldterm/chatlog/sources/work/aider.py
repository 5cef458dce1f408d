"""What Aider did after a reply. It has no tools, so its reader makes these calls."""

from fieldterm.chatlog.sources.work import edits
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.work.model import Edit, Work


def edit_file(call: StoredCall) -> Work:
    """A file counts as edited even if the change could not be found in the reply."""
    path = text_under(call.arguments, "path") or ""
    return edits.replace_in_file(call) or Work((Edit(path, failed=call.tool.failed),))
