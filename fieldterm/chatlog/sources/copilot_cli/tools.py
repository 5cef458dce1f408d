"""The tools of Copilot, in the CLI and in VS Code."""

import re

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.sources.shared.tools import PATCHED_FILE, families_by_name
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs, record_exit_status
from fieldterm.chatlog.sources.work.hunks import unified_hunks
from fieldterm.chatlog.tool_text import call_block, shorten_gist

_FAMILIES = families_by_name(
    {
        "editing": "edit create str_replace str_replace_editor apply_patch create_file"
        " replace_string_in_file multi_replace_string_in_file insert_edit_into_file"
        " edit_notebook_file create_directory textEditGroup",
        "reading": "view read_file copilot_readFile",
        "looking": "grep rg glob grep_search file_search semantic_search list_dir get_errors"
        " list_code_usages get_changed_files copilot_findTextInFiles copilot_findFiles"
        " copilot_listDirectory copilot_searchCodebase copilot_getErrors",
        "computing": "bash powershell read_bash write_bash stop_bash list_bash read_powershell"
        " run_in_terminal get_terminal_output run_task runTests run_notebook_cell sql",
        "agents": "task read_agent list_agents write_agent runSubagent",
        "web": "web_fetch web_search fetch_webpage github_repo",
        "notes": "update_todo manage_todo_list report_intent store_memory memory",
        "recipes": "skill",
    }
)
_SHELLS = ("bash", "powershell", "read_bash", "read_powershell", "run_in_terminal")
_EXIT_STATUS = re.compile(
    r"(?:<[^<>\n]*with exit code (-?\d{1,10})>|Command exited with code (-?\d{1,10}))\s*\Z"
)
_REFUSALS = ("The user rejected", "The user chose to skip", "The user cancelled")
# VS Code has no field that says whether a call failed.
_FAILURES = (
    "ERROR while calling tool",
    "ERROR: Your input to the tool",
    "String replacement failed",
    "Applying patch failed",
)


def tool_block(name: str, arguments: object) -> Block:
    """Make the block of a call. Its arguments may be an object, JSON text or a patch."""
    if isinstance(arguments, str) and arguments.strip() != "{}":
        arguments = json_object(arguments) or arguments
    fields = as_dict(arguments)
    family = _FAMILIES.get(name, "other")
    if name == "str_replace_editor" and fields.get("command") == "view":
        family = "reading"
    block = call_block(name or "unknown", family, None if arguments == "{}" else arguments)
    assert block.tool
    if family == "editing":
        block.tool.changed = _changed_files(arguments)
    if path := next(iter(block.tool.changed), as_text(fields.get("filePath"))):
        block.tool.gist = shorten_gist(path.partition("\n")[0])
    return block


def _changed_files(arguments: object) -> tuple[str, ...]:
    fields = as_dict(arguments)
    paths = PATCHED_FILE.findall(as_text(arguments) or as_text(fields.get("input")))
    for item in [fields, *map(as_dict, as_list(fields.get("replacements")))]:
        paths.append(as_text(item.get("filePath") or item.get("path")))
    return tuple(dict.fromkeys(path.strip() for path in paths if path))


def record_outcome(block: Block, result: str, *, failed: bool = False, diff: str = "") -> None:
    """Note on a call how it ended, as far as its result tells."""
    tool = block.tool
    assert tool
    if tool.name in _SHELLS and (status := _EXIT_STATUS.search(result[-200:])):
        record_status(block, int(status[1] or status[2]))
    if result.startswith(_REFUSALS):
        tool.failed, tool.cancelled = True, "refused"
    elif failed or result.lstrip().startswith(_FAILURES):
        tool.failed = True
    elif tool.name in ("edit", "create") and (hunks := unified_hunks(diff)):
        record_diffs(tool, [FileDiff(hunks, "create" if tool.name == "create" else "modify")])


def record_status(block: Block, exit_status: object) -> None:
    assert block.tool
    if type(exit_status) is int and exit_status:
        block.tool.failed = True
        record_exit_status(block.tool, exit_status)
