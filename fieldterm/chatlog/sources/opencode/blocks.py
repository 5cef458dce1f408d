"""Turning a message's parts into blocks."""

from typing import Any

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Block, Family, Image, Kind, Tool
from fieldterm.chatlog.sources.opencode.detect import SOURCE
from fieldterm.chatlog.sources.opencode.records import Json, Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import PATCHED_FILE, families_by_name
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs, record_exit_status
from fieldterm.chatlog.sources.work.hunks import indented_like, unified_hunks
from fieldterm.chatlog.tool_text import add_result, call_block, gist_of

_TOOLS: dict[Family, str] = {
    "notes": "todowrite plan_enter plan_exit",
    "editing": "edit multiedit write patch apply_patch",
    "agents": "task subagent",
    "web": "webfetch websearch codesearch",
    "reading": "read grep glob list todoread lsp",
    "computing": "bash shell",
    "tooling": "skill",
}
_FAMILIES = families_by_name(_TOOLS)
# An `agent` part marks a mention that is also in the typed text.
_IGNORED_PARTS = {"step-start", "step-finish", "snapshot", "patch", "agent"}


def blocks_of(message: Message, from_user: bool, reading: Reading) -> list[Block]:
    role = as_text(message.info.get("role"))
    if role == "user":
        return _request(message.parts, from_user, reading)
    kind: Kind = "context"
    if role == "assistant":
        kind = "summary" if message.info.get("summary") is True else "reply"
    elif role != "idle" and not role.endswith("-switched"):
        reading.unknown[f"message {role or 'without a role'}"] += 1
    blocks = [block for part in message.parts if (block := _block(part, kind, reading))]
    while blocks and not (blocks[-1].body or blocks[-1].images):
        blocks.pop()
    if error := message.info.get("error"):
        was_stopped = "abort" in _error_name(error).lower()
        blocks.append(Block("status" if was_stopped else "failure", _error_text(error)))
    return blocks


def _request(parts: list[Json], from_user: bool, reading: Reading) -> list[Block]:
    """Build a user message's blocks. The request is first, so its address is always `.b0`."""
    kind: Kind = "user" if from_user else "context"
    typed, images, others = [], [], []
    for part in parts:
        if part.get("type") == "text" and not _is_injected(part):
            typed.append(as_text(part.get("text")).strip())
        elif part.get("type") == "file" and _is_image(part):
            images.append(_image(part, reading))
        elif block := _block(part, "context", reading):
            others.append(block)
    text = "\n\n".join(filter(None, typed))
    return [Block(kind, text, images=tuple(images)), *others] if text or images else others


def _block(part: Json, text_kind: Kind, reading: Reading) -> Block | None:
    match as_text(part.get("type")):
        case "text":
            return _text(part, "context" if _is_injected(part) else text_kind)
        case "reasoning":
            return _text(part, "thinking")
        case "tool":
            return _tool(part, reading)
        case "file" if _is_image(part):
            return Block(text_kind, images=(_image(part, reading),))
        case "file":
            return Block("context", f"[attached {_file_name(part) or 'file'}]")
        case "compaction":
            return Block("status", "The conversation was compacted.")
        case "subtask":
            heading = f"[task for {text_or_json(part.get('agent'))}]"
            texts = (as_text(part.get(key)) for key in ("description", "prompt"))
            return Block("context", "\n".join([heading, *texts]))
        case "retry":
            return Block("status", f"Retried after: {_error_text(part.get('error'))}")
        case other if other not in _IGNORED_PARTS:
            reading.unknown[f"part {other or 'without a type'}"] += 1
            return _text(part, "context")
    return None


def _text(part: Json, kind: Kind) -> Block | None:
    """Build a text block. One that is still streaming is kept empty, so that no address moves."""
    text = as_text(part.get("text")).strip()
    time = as_dict(part.get("time"))
    is_streaming = "start" in time and "end" not in time
    return Block(kind, text) if text or is_streaming else None


def _is_injected(part: Json) -> bool:
    return bool(part.get("synthetic") or part.get("ignored"))


def _tool(part: Json, reading: Reading) -> Block:
    name = as_text(part.get("tool")) or as_text(part.get("name")) or "unknown"
    state = as_dict(part.get("state"))
    arguments, details = as_dict(state.get("input")), as_dict(state.get("metadata"))
    block = call_block(name, _FAMILIES.get(name, "other"), state.get("input"))
    assert block.tool
    tool = block.tool
    items = [
        as_dict(item) for key in ("content", "attachments") for item in as_list(state.get(key))
    ]
    texts = [text_or_json(state.get("output")), *(as_text(item.get("text")) for item in items)]
    if state.get("status") == "error":
        if not any(texts):  # This is the only copy of what an interrupted command had printed.
            texts = [as_text(details.get("output"))]
        texts.append(_error_text(state.get("error")))
    if state.get("status") not in ("pending", "running"):
        add_result(block, "\n".join(filter(None, texts)))
    block.images = tuple(_image(item, reading) for item in items if _is_image(item))
    has_bad_exit = details.get("exit") not in (None, 0)
    tool.failed = state.get("status") == "error" or has_bad_exit or name == "invalid"
    time = as_dict(state.get("time"))
    if started := as_count(time.get("start")):
        tool.started = started / 1000
        tool.ms = max(0, as_count(time.get("end")) - started)
    child = as_text(details.get("sessionId")) or as_text(details.get("sessionID"))
    if child and tool.family == "agents":
        tool.child = chat_id(SOURCE, child)
    path = as_text(arguments.get("filePath"))
    if tool.family == "editing" and not tool.failed:
        paths = [path or as_text(arguments.get("path"))]
        paths += PATCHED_FILE.findall(as_text(arguments.get("patchText")))
        tool.changed = tuple(dict.fromkeys(filter(None, paths)))
        _add_diffs(tool, arguments, details)
    record_exit_status(tool, details.get("exit"))
    if path:
        tool.gist = gist_of({"path": path})
    return block


def _add_diffs(tool: Tool, arguments: Json, details: Json) -> None:
    old, new = as_text(arguments.get("oldString")), as_text(arguments.get("newString"))
    # A patch has all the lines that it changes, except those of the files that it deletes.
    deletions = [
        FileDiff(
            unified_hunks(as_text(file.get("patch") or file.get("diff"))),
            path=as_text(file.get("filePath")),
        )
        for file in map(as_dict, as_list(details.get("files")))
        if file.get("type") == "delete"
    ]
    if deletions:
        record_diffs(tool, deletions)
    elif details.get("exists") is False:
        record_diffs(tool, [FileDiff((), "create")])
    elif old and (hunks := unified_hunks(as_text(details.get("diff")))):
        record_diffs(tool, [FileDiff(indented_like(hunks, f"{old}\n{new}"))])


def _is_image(file: Json) -> bool:
    return as_text(file.get("mime")).startswith("image/")


def _file_name(file: Json) -> str:
    if name := as_text(file.get("filename")) or as_text(file.get("name")):
        return name
    link = as_text(file.get("url"))
    return as_text(file.get("mime")) if link.startswith("data:") else link


def _image(file: Json, reading: Reading) -> Image:
    """Decode an embedded image. A `file:` link is never followed, as a chat is untrusted."""
    link = as_text(file.get("url")) or as_text(file.get("uri"))
    encoded = link.partition(";base64,")[2] if link.startswith("data:") else file.get("data")
    return image_from_base64(as_text(encoded), file["mime"], reading, _file_name(file))


def _error_name(error: Any) -> str:
    return as_text(as_dict(error).get("name")) or as_text(as_dict(error).get("type"))


def _error_text(error: Any) -> str:
    """Return only an error's message. The rest can hold the provider's response headers."""
    fields = as_dict(error)
    message_text = as_text(as_dict(fields.get("data")).get("message")) or as_text(
        fields.get("message")
    )
    return as_text(error) or message_text or _error_name(error) or "unknown error"
