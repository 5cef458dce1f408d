"""A chat's whole change, as a unified diff for each file."""

from fieldterm.chatlog.diffs.branch import BlockWork, branch_work
from fieldterm.chatlog.diffs.files import FileDiff, chat_diff, file_diffs

__all__ = ["BlockWork", "FileDiff", "branch_work", "chat_diff", "file_diffs"]
