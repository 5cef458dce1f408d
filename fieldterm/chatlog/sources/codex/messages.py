"""The text of messages, and separating what a person typed from what Codex added to it."""

import re
from typing import Any

from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.codex import wrappers
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.images import image_from_base64

_INJECTED_OPENINGS = (
    "<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<INSTRUCTIONS>",
    "<turn_aborted>", "<skill>", "<subagent_notification>", "<recommended_plugins>",
    "<goal_context>", "<codex_internal_context", "<user_shell_command>",
)  # fmt: skip
_WHOLLY_TAGGED = re.compile(r"<([a-z]+_[a-z_]+)[ >].*</\1>", re.S)
_IMAGE_TAG = re.compile(r"<image(?: name=[^>]*)?>|</image>")
_IDE_REQUEST = re.compile(r"(# Context from my IDE setup:.*?)## My request for Codex:(.*)", re.S)
_SHELL = re.compile(r"<user_shell_command>\s*<command>(.*?)</command>(.*)", re.S)
_SHELL_END = "</user_shell_command>"
_DATA_URL = re.compile(r"data:([\w/+.-]*);base64,")


def texts_and_images(content: Any, reading: Reading) -> tuple[list[str], tuple[Image, ...]]:
    texts, images = [], []
    for item in [content] if isinstance(content, str) else as_list(content):
        part = {"text": item} if isinstance(item, str) else as_dict(item)
        if isinstance(text := part.get("text", part.get("refusal")), str):
            texts.append(text)
        elif part.get("type") == "input_image":
            images.append(_image(as_text(part.get("image_url")), reading))
        elif part.get("type") != "encrypted_content":
            reading.unknown[f"block {as_text(part.get('type')) or '(no type)'}"] += 1
    return texts, tuple(images)


def join_texts(texts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))


def split_injected(
    texts: list[str], images: tuple[Image, ...], has_events: bool
) -> tuple[list[str], list[str]]:
    """Return the texts that were sent as a request, and those that Codex added to it.

    `has_events` says that an event confirms each typed request in this log. Text in an unknown tag
    is then taken as injected until it is confirmed.
    """
    sent, injected = [], []
    for text in map(str.strip, texts):
        if images and _IMAGE_TAG.fullmatch(text):
            continue
        if text.startswith(wrappers.QUESTION_REPLY):
            sent.append(text)
        elif text.startswith(_INJECTED_OPENINGS) or (has_events and _WHOLLY_TAGGED.fullmatch(text)):
            injected.append(text)
        elif from_ide := _IDE_REQUEST.fullmatch(text):
            injected.append(from_ide[1].strip())
            sent.append(from_ide[2].strip())
        else:
            sent.append(text)
    return sent, injected


def user_blocks(sent: list[str], injected: list[str], images: tuple[Image, ...]) -> list[Block]:
    """Build a user message's blocks. The request is always `.b0`, and its wrapper comes last."""
    pieces = [wrappers.split_request(text) for text in sent]
    typed = join_texts([typed for typed, _ in pieces])
    blocks = [Block("context", text) for text in injected]
    if typed or images:
        blocks.insert(0, Block("user", typed, images=images))
        if wrapper := join_texts([wrapper for _, wrapper in pieces]):
            blocks.append(Block("context", wrapper))
    elif notice := join_texts(sent):
        blocks.insert(0, Block("context", notice))
    return blocks


def reply_block(text: str, images: tuple[Image, ...]) -> Block:
    words = wrappers.without_markup(text)
    return Block("reply", words, images=images) if words or images else Block("context", text)


def shell_blocks(texts: list[str]) -> list[Block]:
    """Return a command that the person ran, and its output, or [] for any other message."""
    text = texts[0].strip() if len(texts) == 1 else ""
    if not text.endswith(_SHELL_END):
        return []
    match = _SHELL.match(text.removesuffix(_SHELL_END))
    if not match:
        return []
    command, rest = match.groups()
    blocks = [Block("user", f"!{command.strip()}")]
    if output := rest.strip().removeprefix("<result>").removesuffix("</result>").strip():
        blocks.append(Block("context", output))
    return blocks


def _image(url: str, reading: Reading) -> Image:
    if prefix := _DATA_URL.match(url):
        return image_from_base64(url[prefix.end() :], prefix[1], reading)
    return Image(caption="not in the log")
