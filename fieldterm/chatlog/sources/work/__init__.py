"""Saying what a tool call did, for every coding source."""

import re

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.shared.coerce import as_text
from fieldterm.chatlog.sources.work.git_output import commits_made, evidence_in
from fieldterm.chatlog.sources.work.hunks import replacement_hunks, whole_file_hunks
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.work.model import Command, Edit, GitEvidence, Work

_NO_WORK = Work()


def may_edit(block: Block) -> bool:
    """Whether the block is a call of a tool that edits. Its text is not loaded."""
    return block.tool is not None and block.tool.name in ("Edit", "Write")


def may_have_work(block: Block) -> bool:
    """Whether `work_of` could find anything in the block. Its text is not loaded."""
    return block.tool is not None and block.tool.name in ("Edit", "Write", "Bash")


def work_of(block: Block) -> Work:
    """Return what a block did. The result is false if it did no work."""
    tool = block.tool
    if tool is None or not may_have_work(block):
        return _NO_WORK
    arguments, result = split_tool_text(block)
    if tool.name == "Bash":
        status = re.match(r"Exit code (\d+)\n?", result) if tool.failed else None
        exit_status = int(status[1]) if status else None if tool.failed else 0
        output = result[status.end() :] if status else result
        command = Command(as_text(arguments.get("command")), output, exit_status, tool.failed)
        return Work(commands=(command,), commits=commits_made(command))
    path = as_text(arguments.get("file_path"))
    if tool.name == "Write":
        hunks = whole_file_hunks(as_text(arguments.get("content")))
        is_new = result.startswith("File created")
        return Work((Edit(path, hunks, "create" if is_new else "overwrite", tool.failed),))
    old, new = as_text(arguments.get("old_string")), as_text(arguments.get("new_string"))
    return Work((Edit(path, replacement_hunks(old, new), failed=tool.failed),))


def git_evidence(work: Work) -> GitEvidence:
    """Return the branches, remotes and commits that git's output shows in a block's commands."""
    return evidence_in(work.commands[0]) if work.commands else GitEvidence()
