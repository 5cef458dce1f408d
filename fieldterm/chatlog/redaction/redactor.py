"""Making redacted copies of text, JSON, blocks and chats.

Always redact text before shortening it, since half a secret cannot be recognised.
"""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.redaction.known_secrets import KnownSecrets, secrets_in_environment
from fieldterm.chatlog.redaction.names import classify_name, is_secret
from fieldterm.chatlog.redaction.values import (
    MIN_SECRET_LENGTH,
    REDACTED,
    looks_like_words,
    looks_random,
)
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.chatlog.tool_text import RESULT_MARK, add_result, call_block, split_tool_text
from fieldterm.provider_keys import provider_keys

_LAST_WORD = re.compile(rf"(?<!\S)\S{{{MIN_SECRET_LENGTH},}}+(?<=…)\Z")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]*[,.]?…")
_NOT_A_HASH = re.compile(r"(?<![\w+/-])(?![0-9a-f-]++(?![\w+/]))[\w+/-]+")
_SECRET_HEADERS = ("authorization", "cookie")
_ARGUMENTS_OF_CONTEXT = 8
_MAX_NAME_LENGTH = 100
_MAX_REMEMBERED_LENGTH = 200


class Redactor:
    """Replaces known secrets, and whatever looks like a key, a token or a password."""

    def __init__(self, also: Iterable[str] = ()) -> None:
        self._known = KnownSecrets([*secrets_in_environment(), *provider_keys(), *also])
        self._seen: set[str] = set()
        """The secrets found so far. A reply may repeat one with no context to recognise it by."""
        self.count = 0
        """The number of secrets that have been replaced."""

    @property
    def remembered(self) -> int:
        """How many secrets it has learnt to recognise wherever they are repeated."""
        return len(self._seen)

    def has_remembered_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._seen)

    def text(self, text: str) -> str:
        return self._redact_in_context("", text)

    def value(self, value: Any, name: str = "") -> Any:
        """Redact a JSON value and keep its shape. `name` is the key that it is stored under."""
        if isinstance(value, dict):
            return self._object(value, name)
        if isinstance(value, list):
            return self._array(value, name)
        if isinstance(value, bool) or not isinstance(value, str | int):
            return value
        kind = classify_name(name[-_MAX_NAME_LENGTH:])
        first_line = str(value).strip()[:200].partition("\n")[0]
        if kind and is_secret(kind, first_line, is_literal=True):
            return self._mask(first_line)
        if isinstance(value, int):
            return value
        context = f"{name}: " if name.lower().endswith(_SECRET_HEADERS) else ""
        return self._redact_in_context(context, value)

    def block(self, block: Block) -> Block:
        """Return a redacted copy. A call's gist is made again, as it may end in half a key."""
        images = tuple(replace(image, caption=self.text(image.caption)) for image in block.images)
        tool = block.tool
        if tool and tool.layout:
            arguments, result = split_tool_text(block)
            rebuilt = call_block(tool.name, tool.family, self.value(arguments))
            if result or block.text.endswith(RESULT_MARK):
                add_result(rebuilt, self.text(result))
            assert rebuilt.tool
            text = rebuilt.body
            tool = replace(tool, gist=rebuilt.tool.gist, layout=rebuilt.tool.layout)
        else:
            text = self.text(block.text)
            if tool:
                tool = replace(tool, gist=self.excerpt(tool.gist))
        if tool:
            tool.calls = tuple(replace(call, gist=self.excerpt(call.gist)) for call in tool.calls)
            tool.changed = tuple(map(self.excerpt, tool.changed))
            tool.details = b""  # It has lines of the file, cut where a secret may go unrecognised.
        return replace(block, body=text, tool=tool, images=images, fetch=None)

    def node(self, node: Node) -> Node:
        return replace(node, blocks=list(map(self.block, node.blocks)), label=self.text(node.label))

    def info(self, info: ChatInfo) -> ChatInfo:
        return replace(
            info,
            title=self.title(info.title),
            name=self.excerpt(info.name),
            project=self.excerpt(info.project),
            tags=tuple(map(self.text, info.tags)),
        )

    def title(self, title: str) -> str:
        """Redact a title, which may be several lines that were joined with spaces.

        Rules that depend on line breaks cannot work there, so it loses every random-looking word.
        """
        count_before = self.count
        title = self.excerpt(title) if title.endswith("…") else title
        title = self.text(title.replace(" ", "\n")).replace("\n", " ")
        title = _without_random_words(self.text(title))
        self.count = count_before
        return title

    def excerpt(self, line: str) -> str:
        """Redact a line that repeats other text, such as a gist. Its secrets are not counted.

        The archive stores such lines shortened, perhaps through a secret that can then no longer
        be recognised. So a shortened line also loses whatever could be a piece of one.
        """
        count_before = self.count
        line = self.text(line)
        self.count = count_before
        if not line.endswith("…"):
            return line
        last = _LAST_WORD.search(line)
        if last and not (_PLAIN_WORD.fullmatch(last[0]) and looks_like_words(last[0])):
            line = f"{line[: last.start()]}…"
        return _without_random_words(line)

    def _redact_in_context(self, context: str, text: str) -> str:
        """Redact the text as if it followed the context, which is left out of the result."""
        from fieldterm.chatlog.redaction.detect import secret_spans  # Slow to import.

        text = without_colour_codes(text)  # grep colours a match, which splits a key in two.
        text = context + text
        parts = []
        position = len(context)
        for start, end in secret_spans(text, self._known, self._seen):
            if end > position:
                parts += [text[position:start], self._mask(text[start:end])]
                position = end
        return "".join(parts) + text[position:]

    def _mask(self, secret: str) -> str:
        self.count += 1
        if len(secret) <= _MAX_REMEMBERED_LENGTH and looks_random(secret):
            self._seen.add(secret)
        return REDACTED

    def _object(self, members: dict[str, Any], name: str) -> dict[str, Any]:
        """Redact an object. In `{"name": "DB_PASSWORD", "value": …}`, one member names another."""
        labels = (item for key, item in members.items() if key.lower() in ("name", "key"))
        label = next((item for item in labels if isinstance(item, str)), name)
        return {
            self.text(key): self.value(item, label if key.lower() == "value" else key)
            for key, item in members.items()
        }

    def _array(self, items: list[Any], name: str) -> list[Any]:
        """Redact a list, which may be a command line such as `["mysql", "--password", …]`."""
        if classify_name(name[-_MAX_NAME_LENGTH:]) or not all(
            isinstance(item, str) for item in items
        ):
            return [self.value(item, name) for item in items]
        redacted = []
        for index, item in enumerate(items):
            earlier = items[max(0, index - _ARGUMENTS_OF_CONTEXT) : index]
            context = "".join(f"{argument[-_MAX_NAME_LENGTH:]} " for argument in earlier)
            redacted.append(self._redact_in_context(context, item))
        return redacted


def _without_random_words(line: str) -> str:
    return _NOT_A_HASH.sub(lambda word: REDACTED if looks_random(word[0]) else word[0], line)
