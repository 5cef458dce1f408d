"""Turning messages into blocks, with each tool result shown once."""

import re
from collections.abc import Callable

from fieldterm.chatlog.model import Block, Family, Image, Kind
from fieldterm.chatlog.sources.gemini import wrappers
from fieldterm.chatlog.sources.gemini.message import Json, Message, parts_of, parts_under
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import families_by_name
from fieldterm.chatlog.sources.work.details import FileDiff, record_diffs
from fieldterm.chatlog.sources.work.hunks import unified_hunks
from fieldterm.chatlog.tool_text import add_result, call_block

_TOOLS: dict[Family, str] = {
    "notes": "write_todos save_memory update_topic enter_plan_mode exit_plan_mode",
    "editing": "replace write_file edit",
    "agents": "invoke_agent delegate_to_agent codebase_investigator cli_help generalist",
    "web": "web_fetch google_web_search",
    "reading": "read_file read_many_files list_directory glob grep_search search_file_content"
    " get_internal_docs",
    "computing": "run_shell_command",
    "tooling": "activate_skill",
}
_FAMILIES = families_by_name(_TOOLS)
_NOTICE_KINDS: dict[str, Kind] = {"info": "status", "warning": "status", "error": "failure"}
_KNOWN_PARTS = {"text", "inlineData", "functionCall", "functionResponse", "thoughtSignature"}
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)", re.MULTILINE)


class BlockBuilder:
    """Builds blocks from messages, which must be given in the order they were first written."""

    def __init__(
        self, reading: Reading, from_user: bool, child_of: Callable[[Message, Json], str]
    ) -> None:
        self._reading = reading
        self._from_user = from_user
        self._child_of = child_of
        self._pending_calls: dict[str, Block] = {}
        self._call_ids: set[str] = set()
        self._latest_calls: list[Json] = []

    def blocks(self, message: Message) -> list[Block]:
        images, others = self._attachments(message.parts)
        if message.is_summary:
            return [Block("summary", message.text)]
        if message.type == "user":
            request = self._request(message, images)
            split_off = _split_wrapper(request[0]) if request and self._from_user else []
            return request + self._add_responses(message) + others + split_off
        if message.type == "gemini":
            return self._reply(message, images) + others
        if message.type not in _NOTICE_KINDS:
            self._reading.unknown[f"message {message.type or 'without a type'}"] += 1
        kind = _NOTICE_KINDS.get(message.type, "context")
        if message.text or images:
            return [Block(kind, message.text, images=images)]
        return others

    def _request(self, message: Message, images: tuple[Image, ...]) -> list[Block]:
        if responses := parts_under(message.parts, "functionResponse"):
            # Text that is sent with a result is the tool's, or the CLI's note about it.
            if all(map(self._was_answered, responses)):
                images = ()
            text = message.text
            return [Block("context", text, images=images)] if text or images else []
        typed, injected = message.typed_and_injected()
        blocks = []
        if typed or images:
            blocks.append(Block("user" if self._from_user else "context", typed, images=images))
        if injected:
            blocks.append(Block("context", injected))
        return blocks

    def _reply(self, message: Message, images: tuple[Image, ...]) -> list[Block]:
        blocks = [Block("thinking", message.thinking)] if message.thinking else []
        if message.text or images:
            is_fixed = message.text in wrappers.FIXED_REPLIES and not message.tokens
            blocks.append(Block("context" if is_fixed else "reply", message.text, images=images))
        self._latest_calls = message.calls
        return blocks + [self._call(message, call) for call in message.calls]

    def _call(self, message: Message, call: Json) -> Block:
        name, call_id = as_text(call.get("name")) or "unknown", as_text(call.get("id"))
        block = call_block(name, _FAMILIES.get(name, "other"), call.get("args"))
        assert block.tool
        tool = block.tool
        tool.failed = call.get("status") in ("error", "cancelled")
        path = as_text(as_dict(call.get("args")).get("file_path"))
        if path and tool.family == "editing" and not tool.failed:
            tool.changed = (path,)
            hunks = unified_hunks(as_text(call.get("fileDiff")))
            if hunks and hunks[0].old_start:  # A new file is already whole in the call.
                record_diffs(tool, [FileDiff(hunks)])
        self._call_ids.add(call_id)
        parts = parts_of(call.get("result"))
        if response := _find_response(call, parts, message.calls):
            self._add_response(block, response, parts)
        elif text := "\n".join(filter(None, (as_text(part.get("text")) for part in parts))):
            add_result(block, text)
        elif result_display := as_text(call.get("resultDisplay")):
            add_result(block, result_display)
        else:
            self._pending_calls[call_id or name] = block
        if call.get("agentId") or "\n=> Subagent '" in block.body:
            tool.family = "agents"
        if tool.family == "agents":
            tool.child = self._child_of(message, call)
        return block

    def _add_response(self, block: Block, response: Json, other_parts: list[Json]) -> None:
        assert block.tool
        outcome = as_dict(response.get("response"))
        value = outcome.get("error") or outcome.get("output", outcome or response.get("response"))
        text = text_or_json(value)
        notes = [note for part in other_parts if (note := as_text(part.get("text")))]
        add_result(block, "\n".join([text, *notes]))
        block.images, _ = self._attachments(other_parts + parts_of(response.get("parts")))
        exit_codes = _EXIT_CODE.findall(text) if block.tool.family == "computing" else []
        if outcome.get("error") or (exit_codes and exit_codes[-1] != "0"):
            block.tool.failed = True

    def _was_answered(self, response: Json) -> bool:
        return self._has_call(response) and _response_key(response) not in self._pending_calls

    def _has_call(self, response: Json) -> bool:
        if (call_id := as_text(response.get("id"))) and "" not in self._call_ids:
            return call_id in self._call_ids
        return any(call.get("name") == response.get("name") for call in self._latest_calls)

    def _add_responses(self, message: Message) -> list[Block]:
        """Add a message's responses to their calls. Returns a block for each that has no call."""
        orphans = []
        for response in parts_under(message.parts, "functionResponse"):
            name = as_text(response.get("name")) or "unknown"
            if block := self._pending_calls.pop(_response_key(response), None):
                self._add_response(block, response, [])
            elif not self._has_call(response):
                orphans.append(call_block(name, _FAMILIES.get(name, "other"), None))
                self._add_response(orphans[-1], response, [])
        return orphans

    def _attachments(self, parts: list[Json]) -> tuple[tuple[Image, ...], list[Block]]:
        """Return the images among the parts, and a block for each other file or unknown part."""
        images, others = [], []
        for part in parts:
            if inline := as_dict(part.get("inlineData")):
                media_type = as_text(inline.get("mimeType"))
                if media_type.startswith("image/"):
                    data = as_text(inline.get("data"))
                    images.append(image_from_base64(data, media_type, self._reading))
                else:
                    others.append(Block("context", f"[attached {media_type or 'file'}]"))
            elif part and _KNOWN_PARTS.isdisjoint(part):
                self._reading.unknown[f"part {next(iter(part))[:40]}"] += 1
                others.append(Block("context", text_or_json(part)))
        return tuple(images), others


def _split_wrapper(block: Block) -> list[Block]:
    """Separate a person's words from the CLI's. Changes the block, and returns any extra one."""
    if block.kind != "user":  # A message that is typed during a turn is sent with the next results.
        steering = wrappers.split_steering(block.body)
        if steering is None:
            return []
        typed, _ = steering
        return [Block("user", typed)]
    typed, wrapper = wrappers.split_request(block.body)
    if not typed:
        if wrapper:
            block.kind = "context"
        return []
    block.body = typed
    return [Block("context", wrapper)] if wrapper else []


def _find_response(call: Json, parts: list[Json], siblings: list[Json]) -> Json:
    """Find a call's response. Its result may list its siblings' too, or theirs may list its."""
    call_id = call.get("id")
    own_responses = parts_under(parts, "functionResponse")
    for response in own_responses:
        if response.get("id") == call_id:
            return response
    if call_id:
        for sibling in siblings:
            for response in parts_under(parts_of(sibling.get("result")), "functionResponse"):
                if response.get("id") == call_id:
                    return response
    sibling_ids = [sibling["id"] for sibling in siblings if sibling.get("id")]
    return next(
        (response for response in own_responses if response.get("id") not in sibling_ids), {}
    )


def _response_key(response: Json) -> str:
    return as_text(response.get("id")) or as_text(response.get("name"))
