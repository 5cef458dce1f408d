"""The editor's bubbles as nodes. One reply is many bubbles: thoughts, text and calls."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.model import Block, ChatInfo, Image, Node, Usage
from fieldterm.chatlog.sources.cursor.chats import model_name
from fieldterm.chatlog.sources.cursor.rows import Json, Rows
from fieldterm.chatlog.sources.cursor.tools import editor_call_block, typed_answers
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.sources.shared.vscode import path_of_uri

_FROM_USER = (1, "1", "user")
_FROM_MODEL = (2, "2", "ai")


def time_of(bubble: Json) -> float:
    sent = as_dict(bubble.get("timingInfo")).get("clientRpcSendTime")
    return parse_time(bubble.get("createdAt") or bubble.get("timestamp") or sent)


class Bubbles:
    """Converts the bubbles of one chat, in order."""

    def __init__(
        self, info: ChatInfo, model: str, rows: Rows, storage: Path, reading: Reading
    ) -> None:
        self._chat = info.source_id
        # A sub-agent's first request is from its parent, even if nothing says which chat that is.
        self._awaits_task = bool(info.parent) or info.source_id.startswith("task-")
        self._model = model
        self._rows = rows
        self._storage = storage
        self._reading = reading

    def nodes(self, bubble_id: str, bubble: Json, parent: str | None) -> Iterator[Node]:
        if not bubble:
            return
        # Usually only a request names the model, for all the bubbles that answer it.
        named = as_dict(bubble.get("modelInfo")).get("modelName") or bubble.get("modelType")
        if named:
            self._model = model_name(named)
        node = Node(short_id(f"{self._chat}:{bubble_id}"), parent, [], time_of(bubble))
        if bubble.get("type") in _FROM_USER:
            node.blocks = self._request_blocks(bubble)
        elif bubble.get("type") in _FROM_MODEL:
            node.blocks = self._reply_blocks(bubble)
            node.model = self._model
        else:
            self._reading.unknown[f"bubble of type {str(bubble.get('type'))[:40]}"] += 1
        node.usage = _usage(bubble_id, bubble)
        if node.blocks or node.usage:
            yield node
            if answers := typed_answers(as_dict(bubble.get("toolFormerData"))):
                yield Node(
                    short_id(f"{node.id}:answer"), node.id, [Block("user", answers)], node.time
                )

    def _request_blocks(self, bubble: Json) -> list[Block]:
        is_typed = not (self._awaits_task or bubble.get("isSimulatedMsg"))
        self._awaits_task = False
        context = as_dict(bubble.get("context")) or bubble
        text = as_text(bubble.get("text")) or _plain_text(bubble.get("richText"))
        images = tuple(map(self._image, as_list(context.get("selectedImages"))))
        images = images or tuple(map(self._inline_image, as_list(bubble.get("images"))))
        blocks = []
        if text.strip() or images:
            blocks.append(Block("user" if is_typed else "context", text, images=images))
        for key in ("selections", "terminalSelections"):
            for selection in map(as_dict, as_list(context.get(key))):
                if selected := as_text(selection.get("text")):
                    path = path_of_uri(selection.get("uri"))
                    blocks.append(Block("context", f"{path}\n{selected}".lstrip("\n")))
        return blocks

    def _reply_blocks(self, bubble: Json) -> list[Block]:
        thinking = bubble.get("thinking")
        thought = as_text(thinking) or as_text(as_dict(thinking).get("text"))
        text = as_text(bubble.get("text")) or as_text(bubble.get("rawText"))
        blocks = []
        if thought.strip():
            blocks.append(Block("thinking", thought))
        if text.strip():
            blocks.append(Block("thinking" if bubble.get("isThought") else "reply", text))
        call = as_dict(bubble.get("toolFormerData"))
        if call.get("name") or call.get("tool"):
            blocks.append(editor_call_block(call, self._rows.file_content))
        if error := as_text(as_dict(bubble.get("errorDetails")).get("message")):
            blocks.append(Block("failure", error))
        return blocks

    def _image(self, selected: object) -> Image:
        """Copy a picture from `workspaceStorage/<hash>/images`. No other path is followed."""
        named = PureWindowsPath(as_text(as_dict(selected).get("path")))
        parts = named.parts[-3:]
        if named.parent.name == "images" and ".." not in parts:
            path = self._storage.joinpath(*parts)
            if path.is_relative_to(self._storage) and path.is_file() and not path.is_symlink():
                data = InputFile.from_path(path).read(self._reading.skipped.append)
                if media_type := image_type(data):
                    return self._reading.keep_image(data, media_type, named.name)
        return Image(caption=f"{named.name} (not in the log)".lstrip())

    def _inline_image(self, image: object) -> Image:
        """Read a picture whose bytes are written as an object, `{"0": 137, "1": 80, …}`."""
        try:
            data = bytes(as_dict(as_dict(image).get("data")).values())
        except (TypeError, ValueError):
            data = b""
        if not data:
            return Image(caption="not in the log")
        return self._reading.keep_image(data, image_type(data))


def _plain_text(rich_text: object) -> str:
    """Return the text of the input box's document, which some requests have in place of `text`."""
    document = json_object(as_text(rich_text))
    pieces = []
    stack = [document.get("root")]
    while stack:
        element = as_dict(stack.pop())
        is_break = element.get("type") in ("paragraph", "linebreak")
        pieces.append("\n" if is_break else as_text(element.get("text")))
        stack += reversed(as_list(element.get("children")))
    return "".join(pieces).strip()


def _usage(bubble_id: str, bubble: Json) -> Usage | None:
    counts = as_dict(bubble.get("tokenCount"))
    sent, output = as_count(counts.get("inputTokens")), as_count(counts.get("outputTokens"))
    if not (sent or output):
        return None
    # A duplicated chat has the same bubbles under another chat's id.
    return Usage(short_id(f"cursor:{bubble_id}:{sent}:{output}"), sent, output)
