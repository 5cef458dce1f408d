"""A message's blocks. A reply is a list of items, or Markdown with `<details>` elements in it."""

import html
import re
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.model import Block, Image, Kind
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, text_or_json
from fieldterm.chatlog.sources.shared.tools import families_by_name, orphan_result_block
from fieldterm.chatlog.tool_text import add_result, call_block

Json = dict[str, Any]

_FAMILIES = families_by_name(
    {"web": "search_web web_search fetch_url", "computing": "code_interpreter execute_code"}
)
_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls|code_interpreter)"((?:\s++\w++="[^"]*+")*+)\s*>'
    r"(?:\s*<summary>[^<]*</summary>)?(.*?)(?:</details>|\Z)",
    re.DOTALL,
)
_THINK = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)", re.DOTALL)
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,")


def blocks_of(message: Json, reading: Reading) -> list[Block]:
    role, content = message.get("role"), message.get("content")
    text = _text_of(content)
    files = [as_dict(file) for file in as_list(message.get("files")) + as_list(content)]
    images = tuple(_image(file, reading) for file in files if _is_image(file))
    if role == "user":
        blocks = [Block("user", text, images=images)] if text.strip() or images else []
        return blocks + [_attachment(file) for file in files if _is_attachment(file)]
    if role != "assistant" and not (role is None and message.get("model")):
        if role != "system":
            reading.unknown[f"role {as_text(role) or 'missing'}"] += 1
        return _prose("context", text)

    blocks = list(_output_blocks(as_list(message.get("output")), reading))
    if not blocks:
        blocks = list(_content_blocks(text))
    elif not any(block.kind == "reply" for block in blocks):
        blocks += [block for block in _content_blocks(text) if block.kind == "reply"]
    if images:
        blocks.append(Block("reply", images=images))
    blocks += _prose("context", _sources(message))
    if error := message.get("error"):
        blocks.append(Block("failure", text_or_json(as_dict(error).get("content") or error)))
    return blocks


def _prose(kind: Kind, text: str) -> list[Block]:
    return [Block(kind, text.strip())] if text.strip() else []


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(
        filter(None, (as_text(as_dict(part).get("text")) for part in as_list(content)))
    )


def _output_blocks(items: list[Any], reading: Reading) -> Iterator[Block]:
    calls: dict[str, Block] = {}
    for item in map(as_dict, items):
        kind, call_id = as_text(item.get("type")), as_text(item.get("call_id"))
        if kind == "message":
            yield from _prose("reply", _text_of(item.get("content")))
        elif kind == "reasoning":
            yield from _prose("thinking", _text_of(item.get("content") or item.get("summary")))
        elif kind == "function_call":
            calls[call_id] = _call(as_text(item.get("name")), item.get("arguments"))
            yield calls[call_id]
        elif kind == "function_call_output":
            output = item.get("output")
            result = _text_of(output) if isinstance(output, list) else text_or_json(output)
            if block := calls.pop(call_id, None):
                add_result(block, result)
                parts = map(as_dict, as_list(output))
                block.images = tuple(_image(part, reading) for part in parts if _is_image(part))
            else:
                yield orphan_result_block("", result)
        elif kind == "open_webui:code_interpreter":
            block = _call("code_interpreter", {"code": as_text(item.get("code"))})
            add_result(block, text_or_json(item.get("output")))
            yield block
        else:
            reading.unknown[f"output {kind}"] += 1


def _content_blocks(text: str) -> Iterator[Block]:
    position = 0
    if thought := _THINK.match(text):
        yield from _prose("thinking", thought[1])
        position = thought.end()
    for details in _DETAILS.finditer(text, position):
        yield from _prose("reply", text[position : details.start()])
        position = details.end()
        kind, tag, body = details.groups()
        if kind == "reasoning":
            yield from _prose("thinking", _QUOTE_MARK.sub("", html.unescape(body)))
            continue
        attributes = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(tag)}
        if kind == "tool_calls":
            block = _call(attributes.get("name", ""), attributes.get("arguments"))
            result = attributes.get("result") or html.unescape(body).strip()
        else:
            block = _call(kind, {"code": body.strip()})
            result = attributes.get("output", "")
        if result or attributes.get("done") == "true":
            add_result(block, text_or_json(decode_or_keep(result)))
        yield block
    yield from _prose("reply", text[position:])


def _call(name: str, arguments: Any) -> Block:
    for _ in range(2):  # They may be encoded twice.
        if isinstance(arguments, str):
            arguments = decode_or_keep(arguments)
    return call_block(name or "unknown", _FAMILIES.get(name, "other"), arguments)


def _is_image(file: Json) -> bool:
    is_upload = as_text(file.get("content_type")).startswith("image/")
    return is_upload or file.get("type") in ("image", "image_url", "input_image")


def _is_attachment(file: Json) -> bool:
    return bool(file.get("name")) and not _is_image(file)


def _image(file: Json, reading: Reading) -> Image:
    """Copy a picture that is in the message. One that is a link to the server is only named."""
    url = file.get("url") or file.get("image_url")
    url = as_text(url) or as_text(as_dict(url).get("url"))
    opening = _DATA_URL.match(url)
    data, media_type = (url[opening.end() :], opening[1]) if opening else ("", "")
    return image_from_base64(data, media_type, reading, as_text(file.get("name")))


def _attachment(file: Json) -> Block:
    content = as_text(as_dict(as_dict(file.get("file")).get("data")).get("content"))
    return Block("context", f"Attached: {as_text(file.get('name'))}\n{content}".strip())


def _sources(message: Json) -> str:
    """Name the documents and pages that the reply was given."""
    names = []
    for source in map(as_dict, as_list(message.get("sources") or message.get("citations"))):
        names.append(as_text(as_dict(source.get("source")).get("name")))
        names += [as_text(as_dict(each).get("source")) for each in as_list(source.get("metadata"))]
    listed = "\n".join(dict.fromkeys(filter(None, names)))
    return f"Sources:\n{listed}" if listed else ""
