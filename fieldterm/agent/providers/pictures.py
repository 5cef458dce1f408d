"""Puts a branch's pictures into a request: each once, labelled, and elsewhere only as its label.

A picture's number is its place in the whole branch, whichever turns are sent. So after a
compaction an old label reads as gone, and can never name another picture.
"""

import base64
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fieldterm.agent.providers.messages import HistoryMessage, Turns, user_message
from fieldterm.agent.providers.responses import Message
from fieldterm.agent.templates import prompt
from fieldterm.blobs import read_blob
from fieldterm.chatlog.sources.own.tree import LogEntry

MAX_PICTURES = 20
_TOKENS_PER_PICTURE = 1600
_LABEL = re.compile(r"\[Image (\d{1,9})\]")


@dataclass(frozen=True, slots=True)
class PictureLimits:
    total: int = MAX_PICTURES
    earlier: int = MAX_PICTURES
    """How many of them may be from before the current turn."""


@dataclass(frozen=True, slots=True)
class PlacedPictures:
    turns: Turns
    sent: int = 0
    dropped: int = 0
    """How many were left out to keep within the limits."""


def earlier_pictures_for(context_tokens: int) -> int:
    """Return how many pictures of earlier turns fit in a quarter of the window."""
    return context_tokens // 4 // _TOKENS_PER_PICTURE


def message_pictures(entry: LogEntry) -> list[str]:
    """Return the blobs of the pictures that a person attached."""
    return [file.blob for file in entry.attachments if file.is_picture]


def number_pictures(path: list[LogEntry]) -> dict[str, int]:
    """Number a branch's pictures by their blobs, which are named by their content."""
    numbers: dict[str, int] = {}
    for entry in path:
        if entry.attachments:
            for blob in message_pictures(entry):
                numbers.setdefault(blob, len(numbers) + 1)
        for result in entry.results.values():
            for blob in result.images:
                numbers.setdefault(blob, len(numbers) + 1)
    return numbers


class Pictures:
    def __init__(self, document: Path) -> None:
        self._document = document
        self._urls: dict[str, str] = {}
        """The pictures of the last request, since the next one sends most of them again."""

    def place(self, turns: Turns, numbers: dict[str, int], limits: PictureLimits) -> PlacedPictures:
        if not numbers:
            return PlacedPictures(turns)
        urls, dropped = self._choose(turns, limits)
        self._urls = urls
        layout = _LabelledLayout(turns, numbers, urls)
        return PlacedPictures([layout.turn(turn) for turn in turns], len(urls), dropped)

    def place_unlabelled(self, turns: Turns, limits: PictureLimits) -> PlacedPictures:
        """Send only the current turn's pictures, each where it occurs."""
        *past_turns, current = turns
        urls = {blob: self._url(blob) for blob in _newest_first([current]) if limits.total}
        urls = self._urls = {blob: url for blob, url in urls.items() if url}
        past = [_Layout({}).turn(turn) for turn in past_turns]
        return PlacedPictures([*past, _Layout(urls).turn(current)], len(urls))

    def _choose(self, turns: Turns, limits: PictureLimits) -> tuple[dict[str, str], int]:
        """Return the URLs of the newest pictures by their blobs, and how many did not fit."""
        current = set(_newest_first(turns[-1:]))
        urls: dict[str, str] = {}
        dropped = 0
        for blob in _newest_first(turns):
            is_full = len(urls) >= limits.total
            if is_full or (blob not in current and len(urls.keys() - current) >= limits.earlier):
                dropped += 1
            elif url := self._url(blob):
                urls[blob] = url
        return urls, dropped

    def _url(self, blob: str) -> str:
        """Return the picture as a data URL, or nothing if its file has gone."""
        if url := self._urls.get(blob):
            return url
        data = read_blob(self._document, blob)
        if data is None:
            return ""
        media_type, _ = mimetypes.guess_type(blob)
        return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _newest_first(turns: Turns) -> list[str]:
    blobs = [blob for turn in turns for item in turn for blob in item.pictures]
    return list(dict.fromkeys(reversed(blobs)))


class _Layout:
    """A person's pictures go in their message, and those of a run of results go after it.

    OpenAI's format has no place for a picture in a result, and nothing may precede a result.
    """

    def __init__(self, urls: dict[str, str]) -> None:
        self._urls = urls

    def turn(self, turn: list[HistoryMessage]) -> list[HistoryMessage]:
        return list(self._messages(turn))

    def _messages(self, turn: list[HistoryMessage]) -> Iterator[HistoryMessage]:
        from_results: list[Message] = []
        for item in turn:
            is_result = item.message["role"] == "tool"
            if from_results and not is_result:
                yield user_message([_text(prompt("pictures")), *from_results])
                from_results = []
            text = self._text(item)
            parts = self._parts(item)
            if is_result:
                from_results += parts
            if parts and not is_result:
                yield _with_content(item, [*parts, _text(text)])
            elif text != (item.message["content"] or ""):
                yield _with_content(item, text)
            else:
                yield item
        if from_results:
            yield user_message([_text(prompt("pictures")), *from_results])

    def _text(self, item: HistoryMessage) -> str:
        text: str = item.message["content"] or ""
        if any(blob not in self._urls for blob in item.pictures):
            return f"{text}\n{prompt('unseen')}"
        return text

    def _parts(self, item: HistoryMessage) -> list[Message]:
        return [_picture(self._urls[blob]) for blob in item.pictures if blob in self._urls]


class _LabelledLayout(_Layout):
    def __init__(self, turns: Turns, numbers: dict[str, int], urls: dict[str, str]) -> None:
        super().__init__(urls)
        self._numbers = numbers
        self._gone = {number for blob, number in numbers.items() if blob not in urls}
        self._unsent = set(urls)
        from_person = [item for turn in turns for item in turn if item.message["role"] == "user"]
        self._newest = from_person[-1] if from_person else user_message("")

    def _text(self, item: HistoryMessage) -> str:
        text: str = item.message["content"] or ""
        # A result may quote a file, which the model must see exactly as it is.
        if item.message["role"] != "tool":
            text = _LABEL.sub(lambda match: self._label(int(match[1]), item.is_foreign), text)
        labels = [self._label(self._numbers[blob]) for blob in dict.fromkeys(item.pictures)]
        return "\n".join([text, *labels])

    def _label(self, number: int, is_foreign: bool = False) -> str:
        if is_foreign or number in self._gone:
            return prompt("picture_gone", number=number)
        return f"[Image {number}]"

    def _parts(self, item: HistoryMessage) -> list[Message]:
        parts = []
        for blob in item.pictures:
            belongs_later = blob in self._newest.pictures and item is not self._newest
            if blob in self._unsent and not belongs_later:
                self._unsent.remove(blob)
                parts += [_text(self._label(self._numbers[blob])), _picture(self._urls[blob])]
        return parts


def _with_content(item: HistoryMessage, content: str | list[Message]) -> HistoryMessage:
    return replace(item, message=item.message | {"content": content})


def _text(text: str) -> Message:
    return {"type": "text", "text": text}


def _picture(url: str) -> Message:
    return {"type": "image_url", "image_url": {"url": url}}
