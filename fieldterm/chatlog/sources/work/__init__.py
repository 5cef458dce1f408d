"""Saying what a tool call did, for every coding source.

This is worked out when it is asked for, from a stored block alone, so that it also serves a chat
whose log is gone. A call of an unexpected shape has no work, and stays an ordinary call.
"""

from collections.abc import Callable

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.work import (
    aider,
    cline,
    commands,
    copilot,
    cursor,
    edits,
    own,
    patches,
)
from fieldterm.chatlog.sources.work.call import StoredCall
from fieldterm.chatlog.sources.work.details import details_of
from fieldterm.chatlog.tool_text import has_result, split_tool_text
from fieldterm.chatlog.work.model import Edit, Work

_TOOLS: dict[Callable[[StoredCall], Work], str] = {
    edits.replace_in_file: "replace_string_in_file str_replace"
    " Edit MultiEdit edit multiedit replace",
    edits.write_file: "Write write write_file aider_write",
    edits.edit_notebook: "NotebookEdit",
    edits.new_box: "new_box",
    edits.set_box: "set_box",
    edits.patch_box: "patch_box",
    edits.delete_box: "delete_box",
    copilot.replace_in_files: "multi_replace_string_in_file",
    copilot.create_file: "create create_file",
    copilot.editor_command: "str_replace_editor",
    copilot.insert_code: "insert_edit_into_file edit_notebook_file textEditGroup",
    cursor.edit_file: "edit_file edit_file_v2 search_replace StrReplace reapply",
    cursor.delete_file: "delete_file Delete",
    own.patch_file: "repo.patch",
    own.write_file: "repo.write",
    own.recorded_edits: "repo.edit",
    commands.named_command: "repo.run",
    commands.job_output: "bash_job read_bash read_powershell get_terminal_output",
    patches.apply_patch: "ApplyPatch apply_patch patch",
    commands.claude_command: "Bash PowerShell",
    commands.plain_command: "Shell run_terminal_cmd run_terminal_command_v2"
    " bash powershell run_in_terminal",
    commands.gemini_command: "run_shell_command",
    commands.codex_command: "shell shell_command local_shell container.exec exec_command",
    commands.codex_script: "exec",
    commands.codex_later_output: "write_stdin",
    cline.session_edit: "editor",
    cline.task_edit: "editedExistingFile newFileCreated appliedDiff insertContent searchAndReplace"
    " fileDeleted deleteFile",
    aider.edit_file: "aider_edit",
    commands.reported_command: "execute_command run_commands aider_run",
    commands.aider_commit: "aider_commit",
}
_FUNCTIONS = {name: function for function, names in _TOOLS.items() for name in names.split()}
_MAY_RUN_PATCHES = (commands.codex_command, commands.codex_script)
_NO_WORK = Work()


def may_have_work(block: Block) -> bool:
    """Whether `work_of` could find anything in the block. Its text is not loaded."""
    return block.tool is not None and block.tool.name in _FUNCTIONS


def may_edit(block: Block) -> bool:
    """Whether `work_of` could find an edit in the block. Its text is not loaded."""
    if block.tool is None or block.tool.name not in _FUNCTIONS:
        return False
    function = _FUNCTIONS[block.tool.name]
    return function in _MAY_RUN_PATCHES or function.__module__ != commands.__name__


def side_edits(block: Block) -> tuple[Edit, ...]:
    """Return the edits that the log records for a call that is not itself one, as for a program."""
    if block.tool is None or may_have_work(block):
        return ()
    diffs = [diff for diff in details_of(block.tool).diffs if diff.path]
    return tuple(Edit(diff.path, diff.hunks, diff.action, is_box=diff.is_box) for diff in diffs)


def whole_work_of(block: Block) -> Work:
    """Return what a block did, including the edits and commits that it made on the side."""
    if work := work_of(block):
        return work
    edits = tuple(edit for edit in side_edits(block) if not edit.is_box)
    commits = details_of(block.tool).commits if block.tool else ()
    return Work(edits, commits=commits) if edits or commits else _NO_WORK


def work_of(block: Block) -> Work:
    """Return what a block did. The result is false if it did no work."""
    tool = block.tool
    if tool is None or tool.name not in _FUNCTIONS:
        return _NO_WORK
    arguments, result = split_tool_text(block)
    pending = not (result or has_result(block))
    call = StoredCall(tool, arguments, result, pending, details_of(tool))
    return _FUNCTIONS[tool.name](call)
