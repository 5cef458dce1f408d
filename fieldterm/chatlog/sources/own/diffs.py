"""An edit by our own agent, as its log records it and as an approval shows it."""

from msgspec import Struct

from fieldterm.chatlog.sources.work.hunks import file_hunks, unified_hunks
from fieldterm.chatlog.work.model import Action, Edit


class Diff(Struct, frozen=True, omit_defaults=True):
    """A change to one box or file. Its field names are a stored format."""

    path: str
    """The name of the box, or the path of the file."""
    text: str = ""
    """The hunks of a unified diff."""
    action: Action = "modify"
    is_box: bool = False

    def as_edit(self) -> Edit:
        """Return it in the form that is drawn and indexed, for every source of chats."""
        return Edit(self.path, unified_hunks(self.text), self.action, is_box=self.is_box)


def diff_between(path: str, old: str | None, new: str | None, *, is_box: bool = False) -> Diff:
    """Compare two texts of a box or a file. None means that it does not exist."""
    action: Action = "modify"
    if old is None:
        action = "create"
    elif new is None:
        action = "delete"
    hunks = file_hunks(old or "", new or "")
    text = "".join(f"{line}\n" for hunk in hunks for line in (hunk.header, *hunk.lines))
    return Diff(path, text, action, is_box)
