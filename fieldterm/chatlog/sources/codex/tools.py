"""Tool calls and their outputs. Codex has no error flag, so failure is read from the output."""

import re
from typing import Any, NamedTuple

from fieldterm.chatlog.model import Block, Family, Image, Tool
from fieldterm.chatlog.sources.codex.messages import texts_and_images
from fieldterm.chatlog.sources.codex.records import Record
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, text_or_json
from fieldterm.chatlog.sources.shared.tools import PATCHED_FILE, families_by_name
from fieldterm.chatlog.sources.work.commands import command_line
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs, record_exit_status
from fieldterm.chatlog.sources.work.hunks import unified_hunks, whole_file_hunks
from fieldterm.chatlog.tool_text import call_block, gist_of

CALLS = {
    "function_call", "custom_tool_call", "local_shell_call", "web_search_call",
    "tool_search_call", "image_generation_call",
}  # fmt: skip
OUTPUTS = {
    "function_call_output", "custom_tool_call_output", "local_shell_call_output",
    "tool_search_output",
}  # fmt: skip
_TOOLS: dict[Family, str] = {
    "notes": "update_plan create_goal update_goal",
    "editing": "apply_patch",
    "looking": "view_image",
    "agents": "spawn_agent send_input send_message wait_agent close_agent resume_agent"
    " followup_task",
    "web": "web_search",
    "reading": "read_file list_dir grep_files read_mcp_resource",
    "computing": "shell shell_command local_shell container.exec exec_command write_stdin exec"
    " js_repl",
    "tooling": "tool_search list_mcp_resources list_mcp_resource_templates",
}
_FAMILIES = families_by_name(_TOOLS)
_ENCRYPTED_TEXT = re.compile(r"gAAAAA[\w-]{40,}=*")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_REPORT_OPENINGS = ("Command: ", "Chunk ID: ", "Wall time: ", "Exit code: ", "Process exited ")
_FAILED_OPENINGS = (
    "Script failed", "apply_patch verification failed", "failed to parse function arguments",
    "exec_command failed", "write_stdin failed", "execution error", "unsupported call",
    "failed in sandbox", "exec command rejected", "patch rejected",
)  # fmt: skip


class Output(NamedTuple):
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()
    agent: str = ""
    """The id of the thread that the call started, if the output gives it."""
    task: str = ""
    """The name of that thread's task, which some outputs give instead."""


def call_block_of(item: Record, reading: Reading) -> Block:
    name = as_text(item.name) or item.type.removesuffix("_call")
    arguments = _decode_object(item.arguments) or item.input or item.action
    if item.revised_prompt:
        arguments = {"prompt": item.revised_prompt}
    given = as_dict(arguments)
    family = _FAMILIES.get(name, "other")
    if family == "agents" and _ENCRYPTED_TEXT.fullmatch(as_text(given.get("message"))):
        arguments = given | {"message": "(encrypted)"}
    command = command_line(given.get("command") or given.get("cmd"))
    if family == "computing" and command.startswith("apply_patch"):
        family = "editing"
    block = call_block(name, family, arguments)
    if tool := block.tool:
        tool.failed = item.status == "failed"
        if family == "editing":
            patch = as_text(arguments) or as_text(given.get("input")) or command
            tool.changed = tuple(dict.fromkeys(map(str.strip, PATCHED_FILE.findall(patch))))
        if gist := ", ".join(tool.changed) or command:
            tool.gist = gist_of({"command": gist})
    if item.type == "image_generation_call" and as_text(item.result):
        block.images = (image_from_base64(item.result, "image/png", reading),)
    return block


def output_of(item: Record, reading: Reading) -> Output:
    given = item.tools if item.output is None else item.output
    if isinstance(item.output, list):
        texts, images = texts_and_images(given, reading)
        text = "\n".join(texts)
        return Output(text, _reports_failure(text), images)
    text = text_or_json(given) if given else ""
    fields = as_dict(_decode_object(given))
    if isinstance(fields.get("output"), str) and "metadata" in fields:
        code = as_dict(fields["metadata"]).get("exit_code")
        ending = f"\nExit code: {text_or_json(code)}" if code else ""
        return Output(fields["output"] + ending, bool(code))
    if isinstance(given, dict) and isinstance(given.get("content"), str):
        return Output(given["content"], given.get("success") is False)
    agent, task = as_text(fields.get("agent_id")), as_text(fields.get("task_name"))
    return Output(text, _reports_failure(text), agent=agent, task=task)


def add_ending(tool: Tool, end: Record) -> None:
    """Add what the event that ends a call says: its failure, its exit status, or its diffs."""
    if end.exit_code or end.success is False or end.status in ("failed", "declined"):
        tool.failed = True
        record_exit_status(tool, end.exit_code)
        return
    diffs = []
    for path, change in as_dict(end.changes).items():
        fields = as_dict(change)
        if fields.get("type") == "delete":
            hunks = whole_file_hunks(as_text(fields.get("content")), "-")
        else:  # An added file has no diff, and is already whole in the call.
            hunks = unified_hunks(as_text(fields.get("unified_diff")))
        if hunks:
            diffs.append(FileDiff(hunks, path=path))
    if diffs:
        record_diffs(tool, diffs)


def goal_set_by(call: Record) -> str:
    """Return the objective that the model gives itself with this call, or ""."""
    arguments = as_dict(_decode_object(call.arguments)) if call.name == "create_goal" else {}
    return as_text(arguments.get("objective")).strip()


def _decode_object(value: Any) -> Any:
    """Decode a string that holds a JSON object. Any other value is returned as it is."""
    looks_like_object = isinstance(value, str) and value.lstrip().startswith("{")
    return decode_or_keep(value) if looks_like_object else value


def _reports_failure(text: str) -> bool:
    """Whether Codex's heading reports a failure. The output below it may quote anything."""
    if not text.startswith(_REPORT_OPENINGS):
        return text.startswith(_FAILED_OPENINGS)
    code = _EXIT_CODE.search(text.partition("\nOutput:")[0])
    return code is not None and code[1] != "0"
