"""One message's text, citations and pictures as blocks."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.grok.steps import TOOL_CARD, step_blocks
from fieldterm.chatlog.sources.shared.attachments import attachment_note
from fieldterm.chatlog.sources.shared.chat_names import UUID
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object, text_or_json
from fieldterm.chatlog.sources.shared.web_links import citation_link

_RENDER = re.compile(
    r"<grok:render\b(?P<attributes>[^<>]*)>"
    r"(?:\s*<argument\b[^<>]*>(?:(?!</?argument\b).)*+</argument>)*+(?:\s*</grok:render>)?",
    re.DOTALL,
)
_CARD_ID = re.compile(r'card_id="([^"]*)"')

FindPicture = Callable[[str], Image | None]


def sender_of(response: dict[str, Any]) -> str:
    sender = as_text(response.get("sender")).lower()
    return "human" if sender == "user" else sender


def blocks_of(
    response: dict[str, Any], find_picture: FindPicture, unknown: Counter[str]
) -> list[Block]:
    sender, text = sender_of(response), as_text(response.get("message"))
    cards = [
        json_object(card) if isinstance(card, str) else as_dict(card)
        for card in as_list(response.get("card_attachments_json"))
    ]
    pictures = _pictures(response, cards, find_picture)
    notes = []
    for upload in as_list(response.get("file_attachments")):
        asset = as_text(upload) or as_text(as_dict(upload).get("id"))
        if picture := find_picture(asset):
            pictures.append(picture)
        else:
            notes.append(attachment_note(asset or text_or_json(upload)))

    if sender == "human":
        blocks, main = [], Block("user", text)
    elif sender == "assistant" or sender.startswith("grok"):
        blocks, main = step_blocks(response), Block("reply", _without_markup(text, cards))
    else:
        unknown[f"sender {sender}"] += 1
        blocks, main = [], Block("context", text)
    main.images = tuple(pictures)
    if main.text.strip() or pictures or (notes and sender == "human"):
        blocks.append(main)
    blocks += notes
    if error := response.get("error"):
        blocks.append(Block("failure", text_or_json(error)))
    elif response.get("partial") is True:
        blocks.append(Block("status", "The reply was not finished."))
    return blocks


def _without_markup(text: str, cards: list[dict[str, Any]]) -> str:
    """Turn each citation into a link, and remove the other elements that the web page draws."""
    links = {as_text(card.get("id")): citation_link(card) for card in cards}

    def replace(element: re.Match[str]) -> str:
        card_id = _CARD_ID.search(element["attributes"])
        link = links.get(card_id[1]) if card_id else ""
        return f" {link}" if link else ""

    return _RENDER.sub(replace, TOOL_CARD.sub("", text))


def _pictures(
    response: dict[str, Any], cards: list[dict[str, Any]], find_picture: FindPicture
) -> list[Image]:
    """Return the pictures that a message has by address. One not in the export keeps only that."""
    addresses = [*as_list(response.get("generated_image_urls"))]
    for image in as_list(response.get("image_attachments")):
        addresses.append(as_dict(image).get("url", image))
    for card in cards:
        addresses.append(as_dict(card.get("image_chunk")).get("imageUrl"))
        addresses.append(as_dict(card.get("image")).get("original"))
    pictures = []
    for address in dict.fromkeys(filter(None, map(as_text, addresses))):
        ids = UUID.findall(address) or [address]
        pictures.append(find_picture(ids[-1]) or Image(caption=address[:300]))
    return pictures
