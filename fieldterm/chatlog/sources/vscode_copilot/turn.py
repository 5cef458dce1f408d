"""One turn: what the person sent, and all that Copilot did about it."""

from contextlib import suppress
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Image, Kind, Node, Usage
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.vscode import path_of_uri
from fieldterm.chatlog.sources.vscode_copilot.response import shown_items
from fieldterm.chatlog.sources.vscode_copilot.rounds import blocks_by_round

_CANCELLED = 2
_AUTOMATIC_ATTACHMENTS = ("vscode.implicit", "vscode.prompt", "vscode.customizations")


def metadata_of(request: dict[str, Any]) -> dict[str, Any]:
    return as_dict(as_dict(request.get("result")).get("metadata"))


def turn_nodes(
    turn_id: str, request: dict[str, Any], reading: Reading, *, is_last: bool
) -> list[Node]:
    """Return the turn as a chain of nodes. The first is the request, and has no parent yet."""
    time = parse_time(request.get("timestamp"))
    nodes = [Node(short_id(turn_id), None, _request_blocks(request, reading), time)]

    metadata = metadata_of(request)
    # Until a turn has a result, VS Code may replace any part of it, and saves it as cancelled.
    is_running = is_last and request.get("result") is None
    shown = shown_items(request.get("response"), reading)
    steps = blocks_by_round(metadata, shown, reading) or [[item.block for item in shown]]
    if not is_running:
        steps[-1] += _ending(request)
    model = as_text(metadata.get("resolvedModel")) or as_text(request.get("modelId"))
    usage = _usage(turn_id, request)
    for number, blocks in enumerate(steps):
        if blocks or usage:
            node = Node(short_id(f"{turn_id}:{number}"), nodes[-1].id, blocks, time)
            node.model, node.provisional = model.removeprefix("copilot/"), is_running
            nodes.append(node)
    if len(nodes) > 1 and not is_running:
        nodes[-1].usage = usage
        nodes[-1].time = _end_time(request, time)
    return nodes


def _request_blocks(request: dict[str, Any], reading: Reading) -> list[Block]:
    message = request.get("message")
    text = as_text(message) or as_text(as_dict(message).get("text"))
    is_from_program = request.get("confirmation") or request.get("isSystemInitiated")
    kind: Kind = "context" if is_from_program else "user"
    images, attachments = [], []
    for variable in map(as_dict, as_list(as_dict(request.get("variableData")).get("variables"))):
        if variable.get("kind") == "image" or variable.get("isImage"):
            images.append(_image(variable, reading))
        elif description := _attachment(variable):
            attachments.append(Block("context", description))
    if not (text.strip() or images):
        return attachments
    return [Block(kind, text.strip(), images=tuple(images)), *attachments]


def _attachment(variable: dict[str, Any]) -> str:
    """Describe what the person attached. What VS Code attaches by itself is left out."""
    if as_text(variable.get("id")).startswith(_AUTOMATIC_ATTACHMENTS):
        return ""
    if variable.get("kind") == "paste":
        return as_text(variable.get("code"))
    value = as_dict(variable.get("value"))
    path = path_of_uri(as_dict(value.get("uri")) or value)
    return f"Attached: {path}" if path else ""


def _image(variable: dict[str, Any], reading: Reading) -> Image:
    """The bytes are in base64, or are numbers in a list or in an object."""
    name, value = as_text(variable.get("name")), as_dict(variable.get("value"))
    media_type = as_text(variable.get("mimeType")) or "image/png"
    with suppress(TypeError, ValueError):
        if data := bytes(as_list(value.get("data")) or list(value.values())):
            return reading.keep_image(data, media_type, name)
    return image_from_base64(as_text(value.get("$base64")), media_type, reading, name)


def _ending(request: dict[str, Any]) -> list[Block]:
    error = as_dict(as_dict(request.get("result")).get("errorDetails"))
    message = as_text(error.get("message")).strip()
    state = as_dict(request.get("modelState")).get("value")
    if message and message != "Canceled":
        return [Block("failure", message)]
    if message or request.get("isCanceled") or state == _CANCELLED:
        return [Block("status", "Request cancelled.")]
    return []


def _end_time(request: dict[str, Any], start: float) -> float:
    timings = as_dict(as_dict(request.get("result")).get("timings"))
    elapsed = as_count(timings.get("totalElapsed")) / 1000
    completed = parse_time(as_dict(request.get("modelState")).get("completedAt"))
    return completed or (parse_time(start + elapsed) if start else 0.0)


def _usage(turn_id: str, request: dict[str, Any]) -> Usage | None:
    """Versions of VS Code keep the counts in different places, and some in two of them."""
    places = (as_dict(as_dict(request.get("result")).get("usage")), request, metadata_of(request))
    prompt = output = 0
    for place in places:
        prompt = prompt or as_count(place.get("promptTokens"))
        output = output or as_count(place.get("completionTokens") or place.get("outputTokens"))
    key = short_id(f"{turn_id}:{request.get('timestamp')}")
    return Usage(key, prompt, output) if prompt or output else None
