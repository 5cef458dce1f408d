"""A chat's chunks as a line of messages.

A message's key is a hash of what it says and of its parent's key. So an edit makes a branch instead
of changing cited text, and the copies in a `Branch of` file have the keys of their originals.
"""

import binascii
from collections import deque
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Block, Image, Kind, Usage
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.attachments import attachment_note
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import text_or_json
from fieldterm.chatlog.sources.shared.message_tree import Message
from fieldterm.chatlog.sources.shared.tools import orphan_result_block
from fieldterm.chatlog.sources.shared.web_links import describe_pages
from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.files import decode_bytes

Chunk = dict[str, Any]
_LINKED_FILES = {
    "driveDocument": "Google Drive document",
    "driveAudio": "Google Drive audio",
    "driveVideo": "Google Drive video",
    "youtubeVideo": "YouTube video",
}
_INLINE_FILES = ("inlineImage", "inlineFile", "inlineAudio")
_TOOL_FIELDS = ("executableCode", "codeExecutionResult", "functionCall", "functionResponse")
_CONTENT_FIELDS = (*_LINKED_FILES, "driveImage", *_INLINE_FILES, *_TOOL_FIELDS, "errorMessage")
_KNOWN_FIELDS = frozenset({
    *_CONTENT_FIELDS, "role", "text", "parts", "isThought", "tokenCount", "createTime", "isEdited",
    "finishReason", "grounding", "branchParent", "branchChildren", "thinkingBudget",
    "thoughtSignature", "thoughtSignatures",
})  # fmt: skip


def messages_of(chunks: list[Chunk], model: str, reading: Reading) -> list[Message]:
    messages = []
    parent = ""
    open_calls: deque[Block] = deque()
    for group in _with_uploads(chunks):
        last = group[-1]
        content = [
            [chunk.get("role"), _text(chunk), *filter(None, map(chunk.get, _CONTENT_FIELDS))]
            for chunk in group
        ]
        key = short_id(parent + to_json(content))
        message = Message(key, parent, [], parse_time(last.get("createTime")))
        if last.get("role") == "model":
            message.blocks = _model_blocks(last, open_calls, reading)
            message.model = model
            if tokens := as_count(last.get("tokenCount")):
                message.usage = Usage(f"ai-studio:{key}:{message.time}", output=tokens)
        elif last.get("role") == "user":
            open_calls.clear()
            pictures, notes = _uploads(group, reading)
            if _text(last).strip() or pictures or notes:
                message.blocks = [Block("user", _text(last), images=pictures), *notes]
        else:
            reading.unknown[f"role {as_text(last.get('role'))}"] += 1
            message.blocks = [Block("context", _text(last))] if _text(last) else []
        for chunk in group:
            reading.unknown.update(f"field {name}" for name in chunk.keys() - _KNOWN_FIELDS)
        messages.append(message)
        parent = key
    return messages


def _with_uploads(chunks: list[Chunk]) -> Iterator[list[Chunk]]:
    """Yield each chunk alone, except that a prompt comes with the uploads just before it."""
    uploads: list[Chunk] = []
    for chunk in chunks:
        if chunk.get("role") != "user":
            if uploads:
                yield uploads
            yield [chunk]
            uploads = []
        elif _text(chunk):
            yield [*uploads, chunk]
            uploads = []
        else:
            uploads.append(chunk)
    if uploads:
        yield uploads


def _text(chunk: Chunk) -> str:
    parts = map(as_dict, as_list(chunk.get("parts")))
    return as_text(chunk.get("text")) or "".join(as_text(part.get("text")) for part in parts)


def _uploads(chunks: list[Chunk], reading: Reading) -> tuple[tuple[Image, ...], list[Block]]:
    """Return the chunks' pictures, and a block for each of their other files."""
    pictures, notes = [], []
    for chunk in chunks:
        if image := as_dict(chunk.get("driveImage")):
            pictures.append(Image(caption=f"Google Drive image {as_text(image.get('id'))}"))
        for field, description in _LINKED_FILES.items():
            if linked := as_dict(chunk.get(field)):
                notes.append(attachment_note(f"{description} {as_text(linked.get('id'))}"))
        inline_files = [as_dict(chunk.get(field)) for field in _INLINE_FILES]
        if not any(inline_files):
            parts = map(as_dict, as_list(chunk.get("parts")))
            inline_files = [as_dict(part.get("inlineData")) for part in parts]
        for file in filter(None, inline_files):
            media_type, data = as_text(file.get("mimeType")), as_text(file.get("data"))
            if media_type.startswith("image/"):
                pictures.append(image_from_base64(data, media_type, reading))
            else:
                notes.append(_inline_file(media_type, data))
    return tuple(pictures), notes


def _inline_file(media_type: str, data: str) -> Block:
    """A long paste is stored as a text file, so its text is kept."""
    if not media_type.startswith("text/"):
        return attachment_note(media_type)
    try:
        text, _ = decode_bytes(binascii.a2b_base64(data))
    except ValueError:
        return attachment_note(f"{media_type} (damaged)")
    return attachment_note(f"{media_type}\n\n{text}")


def _model_blocks(chunk: Chunk, open_calls: deque[Block], reading: Reading) -> list[Block]:
    blocks = []
    grounding = as_dict(chunk.get("grounding"))
    query = "\n".join(map(as_text, as_list(grounding.get("webSearchQueries"))))
    pages = describe_pages(grounding.get("groundingSources"))
    if query or pages:
        blocks.append(call_block("search", "web", {"query": query}))
        add_result(blocks[-1], pages)
    pictures, notes = _uploads([chunk], reading)
    if _text(chunk).strip() or pictures:
        kind: Kind = "thinking" if chunk.get("isThought") else "reply"
        blocks.append(Block(kind, _text(chunk), images=pictures))
    # The parts repeat the chunk's own fields, so only one of the two is read.
    has_tool = any(map(chunk.get, _TOOL_FIELDS))
    for holder in [chunk] if has_tool else map(as_dict, as_list(chunk.get("parts"))):
        blocks += _tool_blocks(holder, open_calls)
    blocks += notes
    if error := chunk.get("errorMessage"):
        blocks.append(Block("failure", text_or_json(error)))
    elif (reason := as_text(chunk.get("finishReason"))) not in ("", "STOP"):
        blocks.append(Block("status", f"The reply ended early: {reason}"))
    if chunk.get("isEdited") and blocks:
        blocks.append(Block("status", "This was edited by hand."))
    return blocks


def _tool_blocks(holder: Chunk, open_calls: deque[Block]) -> list[Block]:
    """Return the new calls. Calls have no ids, so a result goes to the oldest that lacks one."""
    blocks = []
    if code := as_dict(holder.get("executableCode")):
        blocks.append(call_block("code_execution", "computing", code))
    if call := as_dict(holder.get("functionCall")):
        blocks.append(call_block(as_text(call.get("name")) or "unknown", "other", call.get("args")))
    open_calls += blocks
    if result := as_dict(holder.get("codeExecutionResult") or holder.get("functionResponse")):
        output = text_or_json(result.get("output", result.get("response")))
        if open_calls:
            block = open_calls.popleft()
            add_result(block, output)
        else:
            block = orphan_result_block("code_execution", output)
            blocks.append(block)
        assert block.tool
        block.tool.failed = result.get("outcome") not in (None, "OUTCOME_OK", 1)
    return blocks
