"""Turning messages into blocks, with each tool result shown once."""

import re
from collections.abc import Callable

from fieldterm.chatlog.model import Block, Family, Image, Kind
from fieldterm.chatlog.sources.gemini import wrappers
from fieldterm.chatlog.sources.gemini.message import Json, Message, inner, parts_of
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.tools import families_by_name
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
_NOTICES: dict[str, Kind] = {"info": "status", "warning": "status", "error": "failure"}
_KNOWN_PARTS = {"text", "inlineData", "functionCall", "functionResponse", "thoughtSignature"}
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)", re.MULTILINE)


class BlockMaker:
    """Give it the messages in the order in which they were first written."""

    def __init__(
        self, reading: Reading, by_person: bool, child_of: Callable[[Message, Json], str]
    ) -> None:
        self._reading, self._by_person, self._child_of = reading, by_person, child_of
        self._unanswered: dict[str, Block] = {}
        self._call_ids: set[str] = set()
        self._latest_calls: list[Json] = []

    def blocks(self, message: Message) -> list[Block]:
        images, others = self._attachments(message.parts)
        if message.is_summary:
            return [Block("summary", message.text)]
        if message.type == "user":
            request = self._request(message, images)
            split_off = _unwrap(request[0]) if request and self._by_person else []
            return request + self._stray_results(message) + others + split_off
        if message.type == "gemini":
            return self._reply(message, images) + others
        if message.type not in _NOTICES:
            self._reading.unknown[f"message {message.type or 'without a type'}"] += 1
        kind = _NOTICES.get(message.type, "context")
        return [Block(kind, message.text, images=images)] if message.text or images else others

    def _request(self, message: Message, images: tuple[Image, ...]) -> list[Block]:
        typed, injected = message.typed_and_injected()
        if responses := inner(message.parts, "functionResponse"):
            # What travels with a result is the tool's, or the CLI's note about it.
            if all(map(self._was_answered, responses)):
                images = ()
            typed, injected = "", message.text
            return [Block("context", injected, images=images)] if injected or images else []
        kind: Kind = "user" if self._by_person else "context"
        request = [Block(kind, typed, images=images)] if typed or images else []
        return request + ([Block("context", injected)] if injected else [])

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
        if path := as_text(as_dict(call.get("args")).get("file_path")):
            tool.changed = (path,) if tool.family == "editing" and not tool.failed else ()
        self._call_ids.add(call_id)
        parts = parts_of(call.get("result"))
        if response := _own_response(call, parts, message.calls):
            self._answer(block, response, parts)
        elif text := "\n".join(filter(None, (as_text(part.get("text")) for part in parts))):
            add_result(block, text)
        elif shown := as_text(call.get("resultDisplay")):
            add_result(block, shown)
        else:
            self._unanswered[call_id or name] = block
        if call.get("agentId") or "\n=> Subagent '" in block.body:
            tool.family = "agents"
        if tool.family == "agents":
            tool.child = self._child_of(message, call)
        return block

    def _answer(self, block: Block, response: Json, beside: list[Json]) -> None:
        assert block.tool
        outcome = as_dict(response.get("response"))
        value = outcome.get("error") or outcome.get("output", outcome or response.get("response"))
        text = text_or_json(value)
        notes = [note for part in beside if (note := as_text(part.get("text")))]
        add_result(block, "\n".join([text, *notes]))
        block.images = self._attachments(beside + parts_of(response.get("parts")))[0]
        codes = _EXIT_CODE.findall(text) if block.tool.family == "computing" else []
        block.tool.failed |= bool(outcome.get("error")) or codes[-1:] not in ([], ["0"])

    def _was_answered(self, response: Json) -> bool:
        return self._has_call(response) and _key(response) not in self._unanswered

    def _has_call(self, response: Json) -> bool:
        if (call_id := as_text(response.get("id"))) and "" not in self._call_ids:
            return call_id in self._call_ids
        return any(call.get("name") == response.get("name") for call in self._latest_calls)

    def _stray_results(self, message: Message) -> list[Block]:
        strays = []
        for response in inner(message.parts, "functionResponse"):
            name = as_text(response.get("name")) or "unknown"
            if block := self._unanswered.pop(_key(response), None):
                self._answer(block, response, [])
            elif not self._has_call(response):
                strays.append(call_block(name, _FAMILIES.get(name, "other"), None))
                self._answer(strays[-1], response, [])
        return strays

    def _attachments(self, parts: list[Json]) -> tuple[tuple[Image, ...], list[Block]]:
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


def _unwrap(block: Block) -> list[Block]:
    """Part a person's words from the CLI's. Returns a block for those that do not stay in this."""
    if block.kind != "user":  # A message that is typed during a turn travels with the next results.
        steering = wrappers.steering(block.body)
        return [Block("user", steering[0])] if steering else []
    typed, wrapper = wrappers.split_request(block.body)
    if not typed:
        if wrapper:
            block.kind = "context"
        return []
    block.body = typed
    return [Block("context", wrapper)] if wrapper else []


def _own_response(call: Json, parts: list[Json], siblings: list[Json]) -> Json:
    """A call's result may list the responses to its siblings too, or be listed in theirs."""
    own = inner(parts, "functionResponse")
    theirs = (r for c in siblings for r in inner(parts_of(c.get("result")), "functionResponse"))
    for responses in (own, theirs if call.get("id") else ()):
        if found := next((r for r in responses if r.get("id") == call.get("id")), None):
            return found
    taken = [sibling["id"] for sibling in siblings if sibling.get("id")]
    return next((response for response in own if response.get("id") not in taken), {})


def _key(response: Json) -> str:
    return as_text(response.get("id")) or as_text(response.get("name"))
