"""Cursor's tool calls, with their results and the changes that they made."""

from collections.abc import Callable
from typing import Any

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Block, Tool
from fieldterm.chatlog.sources.cursor.detect import SOURCE
from fieldterm.chatlog.sources.cursor.rows import Json
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, text_or_json
from fieldterm.chatlog.sources.shared.tools import PATCHED_FILE, families_by_name
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs, record_exit_status
from fieldterm.chatlog.sources.work.hunks import MARKS, file_hunks, lines_of
from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.chatlog.work.model import Action, Hunk

FileContent = Callable[[str], str | None]

_FAMILIES = families_by_name(
    {
        "editing": "edit_file edit_file_v2 search_replace write apply_patch delete_file reapply"
        " MultiEdit edit_notebook Write StrReplace Delete ApplyPatch EditNotebook",
        "reading": "read_file read_file_v2 list_dir list_dir_v2 grep grep_search file_search"
        " ripgrep_raw_search glob_file_search codebase_search semantic_search_full read_lints"
        " Read ReadFile LS Glob Grep rg SemanticSearch ReadLints",
        "computing": "run_terminal_cmd run_terminal_command_v2 Shell",
        "web": "web_search web_fetch WebSearch WebFetch",
        "agents": "task task_v2 Task",
        "notes": "todo_write create_plan update_memory TodoWrite CreatePlan",
    }
)
# These take the names that other programs use, so that their work is found in the same way.
_USUAL_NAMES = {
    "target_file": "file_path",
    "targetFile": "file_path",
    "relativeWorkspacePath": "file_path",
    "contents": "content",
    "cwd": "working_directory",
}
# The editor's own bookkeeping, which includes the id of the person's account.
_NOT_ARGUMENTS = ("repositoryInfo", "parsingResult", "requestedSandboxPolicy", "codeResults")


def cursor_call_block(name: str, arguments: Any) -> Block:
    if isinstance(arguments, dict):
        arguments = {
            _USUAL_NAMES.get(key, key): value
            for key, value in arguments.items()
            if key not in _NOT_ARGUMENTS
        }
    block = call_block(name, _FAMILIES.get(name, "other"), arguments)
    assert block.tool
    if block.tool.family == "editing":
        given = as_dict(arguments)
        path = as_text(given.get("file_path")) or as_text(given.get("path"))
        block.tool.changed = (path,) if path else tuple(PATCHED_FILE.findall(block.body))
    return block


def editor_call_block(call: Json, file_content: FileContent) -> Block:
    """Convert a bubble's `toolFormerData`, which is a call and its result together."""
    name = as_text(call.get("name")) or f"tool {as_count(call.get('tool'))}"
    written = _decoded(call.get("rawArgs"))
    params = as_dict(_decoded(call.get("params")))
    # The model's own arguments are missing in newer versions, and half written after a stop.
    arguments = as_dict(written) or params or written
    if name == "apply_patch" and as_text(written):
        arguments = written
    block = cursor_call_block(name, arguments)
    tool = block.tool
    assert tool
    result = _decoded(call.get("result"))
    fields, extra = as_dict(result), as_dict(call.get("additionalData"))
    _record_outcome(tool, call, fields)
    if child := as_text(extra.get("subagentComposerId")) or as_text(fields.get("agentId")):
        tool.child = chat_id(SOURCE, child)
    diff = _diff(fields, extra, file_content) if len(tool.changed) == 1 else None
    if diff:
        record_diffs(tool, [FileDiff(*diff, tool.changed[0])])

    if error := _error_text(call.get("error")):
        add_result(block, error)
    elif result or tool.failed or call.get("status") == "completed":
        add_result(block, _result_text(tool, result or extra.get("topFiles")))
    return block


def typed_answers(call: Json) -> str:
    """Return what the person wrote in answer to the model's questions."""
    if call.get("name") != "ask_question":
        return ""
    answers = as_list(as_dict(_decoded(call.get("result"))).get("answers"))
    return "\n".join(filter(None, (as_text(as_dict(each).get("freeformText")) for each in answers)))


def _decoded(value: object) -> Any:
    return decode_or_keep(value) if isinstance(value, str) and value else value


def _record_outcome(tool: Tool, call: Json, result: Json) -> None:
    status = result.get("exitCodeV2", result.get("exitCode"))
    record_exit_status(tool, status)
    states = (call.get("status"), as_dict(call.get("additionalData")).get("status"))
    if call.get("userDecision") == "rejected" or result.get("rejected") is True:
        tool.cancelled = "refused"
    elif "cancelled" in states:
        tool.cancelled = "stopped"
    has_bad_status = isinstance(status, int) and status != 0
    tool.failed = bool(tool.cancelled) or "error" in states or has_bad_status


def _error_text(error: object) -> str:
    fields = as_dict(_decoded(error))
    message = fields.get("modelVisibleErrorMessage") or fields.get("clientVisibleErrorMessage")
    return as_text(message) or text_or_json(error)


def _result_text(tool: Tool, result: Any) -> str:
    if not isinstance(result, dict):
        return text_or_json(result)
    for key in ("output", "contents", "resultForModel"):
        if isinstance(result.get(key), str):
            return as_text(result[key])
    if tool.family == "computing" or (tool.family == "editing" and tool.details):
        return ""  # A command printed nothing, or the edit's diff says it all.
    return text_or_json(result)


def _diff(
    result: Json, extra: Json, file_content: FileContent
) -> tuple[tuple[Hunk, ...], Action] | None:
    after = file_content(as_text(result.get("afterContentId")))
    before_key = as_text(result.get("beforeContentId"))
    before = file_content(before_key) if before_key else ""
    if after is not None and before is not None:
        return file_hunks(before, after), "modify" if before else "create"
    chunks = as_list(as_dict(result.get("diff")).get("chunks"))
    hunks = tuple(_chunk_hunk(as_dict(chunk)) for chunk in chunks)
    hunks = hunks or _shown_hunks(as_list(as_dict(extra.get("precomputedDiff")).get("lines")))
    return (hunks, "modify") if hunks else None


def _chunk_hunk(chunk: Json) -> Hunk:
    """Read a hunk in which a space follows each line's mark."""
    lines = [line or " " for line in lines_of(as_text(chunk.get("diffString")))]
    marked = tuple(line[0] + line[2:] for line in lines if line.startswith(MARKS))
    return Hunk(marked, as_count(chunk.get("oldStart")), as_count(chunk.get("newStart")))


def _shown_hunks(lines: list[Any]) -> tuple[Hunk, ...]:
    """Read the diff that the editor showed, for when the file's two texts are gone."""
    marks = {"added": "+", "removed": "-"}
    marked = tuple(
        marks.get(as_text(line.get("type")), " ") + as_text(line.get("content"))
        for line in map(as_dict, lines)
    )
    return (Hunk(marked),) if marked else ()
