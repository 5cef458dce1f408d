"""`log`, which every box has: events with tags. It is public: see docs/box-log.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .json_values import Record
from .registration import SendMessage

Sink = Callable[[Record], object]

_MAX_MESSAGE_CHARS = 100_000
_MAX_TAGS_CHARS = 500
_sinks: ContextVar[tuple[tuple[frozenset[str], Sink], ...]] = ContextVar("sinks", default=())


def parse_tags(text: str) -> frozenset[str]:
    if not isinstance(text, str) or len(text) > _MAX_TAGS_CHARS:
        raise ValueError(f"tags are one string of up to {_MAX_TAGS_CHARS} characters: 'net,retry'")
    return frozenset(tag.strip() for tag in text.split(",")) - {""}


class Log:
    """Call it with a message and comma-separated tags. The tag `notice` tells the person."""

    def __init__(self, send: SendMessage) -> None:
        self._send = send
        self._muted: list[frozenset[str]] = []

    def __call__(self, message: object, tags: str = "") -> None:
        text = str(message)
        tag_set = parse_tags(tags)
        tag_list = sorted(tag_set)
        if not any(selector <= tag_set for selector in self._muted):
            print(f"[{','.join(tag_list)}] {text}" if tag_list else text)
        self._send({"log": text[:_MAX_MESSAGE_CHARS], "tags": tag_list})
        sinks = _sinks.get()
        token = _sinks.set(())  # A sink that logs must not be called again.
        try:
            for selector, sink in sinks:
                if selector <= tag_set:
                    sink(Record(message=text, tags=tag_list))
        finally:
            _sinks.reset(token)

    def mute(self, selectors: str = "") -> None:
        """Stop printing the events that match any of these selectors, which `;` separates."""
        self._muted = [tags for tags in map(parse_tags, selectors.split(";")) if tags]

    @contextmanager
    def sink(self, function: Sink, selector: str = "") -> Iterator[None]:
        """Inside the `with` block, call a function with each event that has all these tags."""
        token = _sinks.set((*_sinks.get(), (parse_tags(selector), function)))
        try:
            yield
        finally:
            _sinks.reset(token)
