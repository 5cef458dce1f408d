"""One of Cline's sessions as a chat."""

import io
import re
from collections.abc import Iterator

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Usage
from fieldterm.chatlog.sources.cline.common import (
    Json,
    chat_info,
    read_companion,
    stream_records,
    tool_block,
)
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import (
    as_amount,
    as_count,
    as_dict,
    as_list,
    as_text,
    as_time,
)
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, decode_values, text_or_json
from fieldterm.chatlog.sources.shared.node_list import NodeList
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.work.commands import command_line
from fieldterm.chatlog.sources.work.details import record_reported_status
from fieldterm.chatlog.tool_text import add_result, split_tool_text

_MESSAGES = re.compile(rb'"messages"\s*:\s*(?=\[)')
_TYPED = re.compile(r"<(user_input|user_command)\b[^>]*>(.*)</\1>", re.DOTALL)
_FOLDER = re.compile(r"Working Directory: (.+)")
_NOTICES = ("<mode_notice", "<environment_details", "<system-reminder", "[SYSTEM]")
_EXIT_STATUS = re.compile(r"exit(?:ed with)? code:? (\d{1,5})", re.IGNORECASE)


def read_session(reading: Reading) -> Iterator[Part]:
    document = _load(reading)
    file_id = reading.path.name.partition(".")[0]
    session_id = as_text(document.get("sessionId")) or file_id
    parent = ""
    if document.get("agent") in ("subagent", "teammate"):
        parent = reading.path.parent.name  # It is kept in the folder of the lead's session.
        if session_id == parent:
            session_id = f"{parent}__{file_id}"
    manifest_path = reading.path.with_name(f"{parent or file_id}.json")
    manifest = {}
    if manifest_path != reading.path:
        manifest = as_dict(read_companion(manifest_path, reading))

    session = _Session(session_id, reading, is_sub_agent=bool(parent))
    for number, message in enumerate(as_list(document.get("messages")), 1):
        if isinstance(message, dict):
            session.add(message)
        else:
            reading.skipped.append(f"message {number}: not a JSON object")
    folder = as_text(manifest.get("cwd"))
    if not folder and (stated := _FOLDER.search(as_text(document.get("system_prompt")))):
        folder = stated[1].strip()
    info = chat_info("cline", session_id, folder, parent)
    if not parent:
        info.title = as_text(as_dict(manifest.get("metadata")).get("title"))
    yield from session.nodes.as_chat(info)


def _load(reading: Reading) -> Json:
    """Return the document, or of a damaged one its opening and the messages that are whole."""
    data = as_utf8(InputFile.from_path(reading.path).read(reading.skipped.append))
    values, problem = decode_values(data)
    if values:
        return as_dict(values[0])
    start = _MESSAGES.search(data)
    openings = decode_values(data[: start.end()] + b"[]}")[0] if start else []
    if not (start and openings):
        reading.skipped += [problem] if problem else []
        return {}
    messages = list(stream_records(io.BytesIO(data[start.end() :]), "role", reading))
    return as_dict(openings[0]) | {"messages": messages}


class _Session:
    def __init__(self, session_id: str, reading: Reading, is_sub_agent: bool) -> None:
        self.nodes = NodeList(session_id)
        self._reading = reading
        self._is_sub_agent = is_sub_agent
        self._open_calls: dict[str, list[Block]] = {}

    def add(self, message: Json) -> None:
        content = message.get("content")
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks = [
            block for part in as_list(parts) for block in self._blocks(as_dict(part), message)
        ]
        time = as_time(message.get("ts"))
        key = as_text(message.get("id")) or str(time)
        usage = _usage(as_dict(message.get("metrics")), f"cline:{key}:{time}")
        if blocks or usage:
            model = as_text(as_dict(message.get("modelInfo")).get("id"))
            self.nodes.add(key, blocks, time, model).usage = usage

    def _blocks(self, part: Json, message: Json) -> list[Block]:
        match kind := as_text(part.get("type")):
            case "text":
                return self._text_blocks(as_text(part.get("text")), message)
            case "thinking":
                text = as_text(part.get("thinking") or part.get("text"))
                return [Block("thinking", text)] if text.strip() else []
            case "redacted_thinking":
                return []
            case "file":
                text = f"{as_text(part.get('path'))}\n{as_text(part.get('content'))}"
                return [Block("context", text)]
            case "image":
                source = as_dict(part.get("source")) or part
                media_type = as_text(source.get("mediaType") or source.get("media_type"))
                image = image_from_base64(as_text(source.get("data")), media_type, self._reading)
                return [Block("context", "[image]", images=(image,))]
            case "tool_use":
                calls = _call_blocks(as_text(part.get("name")) or "unknown", part.get("input"))
                self._open_calls[as_text(part.get("id"))] = calls
                return calls
            case "tool_result":
                return self._take_result(part)
        self._reading.unknown[kind or "block without a type"] += 1
        return []

    def _text_blocks(self, text: str, message: Json) -> list[Block]:
        if not text.strip():
            return []
        if message.get("role") == "assistant":
            return [Block("reply", text)]
        metadata = as_dict(message.get("metadata"))
        if metadata.get("kind") == "compaction_summary":
            return [Block("summary", text)]
        is_from_program = message.get("role") != "user" or metadata.get("displayRole") == "system"
        if self._is_sub_agent or is_from_program:
            return [Block("context", text)]
        typed = _TYPED.match(text, max(0, text.find("<user_")))
        if typed and text.startswith(("<user_", *_NOTICES)):
            notice, has_notice, words = typed[2].rpartition("</mode_notice>")
            around = f"{text[: typed.start()]}{notice}{has_notice}{text[typed.end() :]}".strip()
            blocks = [Block("user", words.strip()), Block("context", around)]
            return [block for block in blocks if block.body]
        return [Block("context" if text.startswith(_NOTICES) else "user", text)]

    def _take_result(self, part: Json) -> list[Block]:
        """Add a result to its call. Return any blocks that the result's own message needs."""
        content = part.get("content")
        if isinstance(content, str) and content.startswith(('{"query"', '[{"query"')):
            content = decode_or_keep(content)
        outcomes = content if isinstance(content, list) else [content]
        calls = self._open_calls.pop(as_text(part.get("tool_use_id")), [])
        if not calls:
            result = "\n".join(map(_outcome_text, outcomes))
            return [orphan_result_block(as_text(part.get("name")), result)]
        for index, call in enumerate(calls):
            own = [outcomes[index]] if len(outcomes) == len(calls) else outcomes
            self._finish(call, own, is_error=part.get("is_error") is True)
        assert calls[0].tool
        if calls[0].tool.name == "ask_question" and not calls[0].failed:
            _, answer = split_tool_text(calls[0])
            return [Block("user", answer)] if answer.strip() else []
        return []

    def _finish(self, call: Block, outcomes: list[object], is_error: bool) -> None:
        assert call.tool
        fields = [as_dict(outcome) for outcome in outcomes]
        add_result(call, "\n".join(filter(None, map(_outcome_text, outcomes))))
        call.tool.failed = is_error or any(each.get("success") is False for each in fields)
        call.images = tuple(
            image_from_base64(
                as_text(each.get("data")), as_text(each.get("mediaType")), self._reading
            )
            for each in fields
            if each.get("type") == "image"
        )
        if call.tool.name == "run_commands" and len(fields) == 1:
            if fields[0].get("success") is True:
                record_reported_status(call.tool, 0)
            elif status := _EXIT_STATUS.search(as_text(fields[0].get("error"))):
                record_reported_status(call.tool, int(status[1]))


def _call_blocks(name: str, arguments: object) -> list[Block]:
    """Each command of a call has a block of its own, because each has its own outcome."""
    commands = as_dict(arguments).get("commands") if name == "run_commands" else None
    if isinstance(commands, str):
        commands = [commands]
    blocks = []
    for command in as_list(commands):
        if isinstance(command, dict):
            program, words = command.get("command"), as_list(command.get("args"))
            command = [program, *words] if words else program
        blocks.append(tool_block(name, {"command": command_line(command)}))
    return blocks or [tool_block(name, arguments)]


def _outcome_text(outcome: object) -> str:
    fields = as_dict(outcome)
    if "query" in fields:
        texts = (text_or_json(fields.get(key)) for key in ("result", "error"))
        return "\n".join(filter(None, texts))
    if fields.get("type") in ("text", "image"):
        return as_text(fields.get("text"))
    return text_or_json(outcome)


def _usage(metrics: Json, key: str) -> Usage | None:
    sent, output, cache_read, cache_write = (
        as_count(metrics.get(f"{name}Tokens"))
        for name in ("input", "output", "cacheRead", "cacheWrite")
    )
    if not (sent or output):
        return None
    if sent >= cache_read + cache_write:
        sent -= cache_read + cache_write
    cost = as_amount(metrics.get("cost"))
    return Usage(short_id(key), sent, output, cache_read, cache_write, cost)
