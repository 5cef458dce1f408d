"""What Cline's sessions and tasks have in common."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_stream import stream_objects
from fieldterm.chatlog.sources.shared.tools import PATCHED_FILE, families_by_name
from fieldterm.chatlog.tool_text import call_block

Json = dict[str, Any]

_FAMILIES = families_by_name(
    {
        "editing": "editor apply_patch editedExistingFile newFileCreated appliedDiff insertContent"
        " searchAndReplace fileDeleted deleteFile",
        "reading": "read_files search_codebase readFile listFilesTopLevel listFilesRecursive"
        " listCodeDefinitionNames searchFiles codebaseSearch",
        "builds": "run_commands execute_command",
        "web": "fetch_web_content webFetch webSearch browser_action",
        "agents": "spawn_agent newTask use_subagents",
        "notes": "updateTodoList",
        "tooling": "skills useSkill switchMode fetchInstructions runSlashCommand",
    }
)


def id_of_chat(source_id: str) -> str:
    """A task has one id, whichever of the three programs holds it."""
    return chat_id("cline", source_id)


def chat_info(source: str, source_id: str, folder: str, parent: str) -> ChatInfo:
    project = project_of(folder, source)
    prefix = "agent-" if parent else ""
    return ChatInfo(
        id=id_of_chat(source_id),
        source=source,
        source_id=source_id,
        name=f"{project}/{prefix}{short_name(source_id)}",
        project=project,
        folder=folder,
        parent=id_of_chat(parent) if parent else "",
    )


def tool_block(name: str, arguments: Any) -> Block:
    block = call_block(name, _FAMILIES.get(name, "other"), arguments)
    assert block.tool
    if block.tool.family == "editing":
        path = arguments.get("path") if isinstance(arguments, dict) else None
        paths = [path] if isinstance(path, str) else PATCHED_FILE.findall(block.body)
        block.tool.changed = tuple(paths)
    return block


def stream_records(stream: IO[bytes], key: str, reading: Reading) -> Iterator[Json]:
    """Yield the messages of an array that have `key`, and report the damaged ones."""

    def report(problem: str) -> None:
        reading.skipped.append(problem.replace("conversation", "message", 1))

    for _, record in stream_objects(stream, key, report):
        yield record


def read_companion(path: Path, reading: Reading) -> Any:
    """Return the value in a JSON file that belongs to the chat, or None if there is none."""
    reading.companions.append(path)
    return InputFile.from_path(path).read_json(reading.skipped.append) if path.is_file() else None
