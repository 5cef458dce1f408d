"""Redacted copies of text, JSON, blocks and chats. Redact first, and cut the copy."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.redaction.known_secrets import KnownSecrets, secrets_in_environment
from fieldterm.chatlog.redaction.names import is_secret, kind_of
from fieldterm.chatlog.redaction.values import REDACTED, SHORTEST_SECRET, is_random, is_words
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.chatlog.tool_text import RESULT_MARK, add_result, call_block, split_tool_text
from fieldterm.provider_keys import provider_keys

_LAST_WORD = re.compile(rf"(?<!\S)\S{{{SHORTEST_SECRET},}}+(?<=…)\Z")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]*[,.]?…")
_NOT_A_HASH = re.compile(r"(?<![\w+/-])(?![0-9a-f-]++(?![\w+/]))[\w+/-]+")
_HEADERS = ("authorization", "cookie")
_ARGUMENTS_LOOKED_BACK, _LONGEST_NAME, _LONGEST_REMEMBERED = 8, 100, 200


class Redactor:
    """Replaces known values, and what looks like a key, a token or a password. It counts them."""

    def __init__(self, also: Iterable[str] = ()) -> None:
        self._known = KnownSecrets([*secrets_in_environment(), *provider_keys(), *also])
        self._found: set[str] = set()
        """Secrets seen so far, which a reply may repeat with nothing to tell them by."""
        self.count = 0

    def text(self, text: str) -> str:
        return self._after("", text)

    def value(self, value: Any, name: str = "") -> Any:
        """Of JSON, whose shape is kept. `name` is the key that it stands under."""
        if isinstance(value, dict):
            return self._object(value, name)
        if isinstance(value, list):
            return self._array(value, name)
        if isinstance(value, bool) or not isinstance(value, str | int):
            return value
        kind, line = kind_of(name[-_LONGEST_NAME:]), str(value).strip()[:200].partition("\n")[0]
        if kind and is_secret(kind, line, is_literal=True):
            return self._masked(line)
        if isinstance(value, int):
            return value
        return self._after(f"{name}: " if name.lower().endswith(_HEADERS) else "", value)

    def block(self, block: Block) -> Block:
        """A copy. A call's gist is made again, since the old one may end in half a key."""
        images = tuple(replace(image, caption=self.text(image.caption)) for image in block.images)
        tool = block.tool
        if tool and tool.layout:
            arguments, result = split_tool_text(block)
            made = call_block(tool.name, tool.family, self.value(arguments))
            if result or block.text.endswith(RESULT_MARK):
                add_result(made, self.text(result))
            assert made.tool
            text, tool = made.body, replace(tool, gist=made.tool.gist, layout=made.tool.layout)
        else:
            text = self.text(block.text)
            tool = tool and replace(tool, gist=self.excerpt(tool.gist))
        if tool:
            tool.calls = tuple(replace(call, gist=self.excerpt(call.gist)) for call in tool.calls)
            tool.changed = tuple(map(self.excerpt, tool.changed))
        return replace(block, body=text, tool=tool, images=images, fetch=None)

    def node(self, node: Node) -> Node:
        return replace(node, blocks=list(map(self.block, node.blocks)), label=self.text(node.label))

    def info(self, info: ChatInfo) -> ChatInfo:
        words = {
            field: self.excerpt(getattr(info, field)) for field in ("title", "name", "project")
        }
        return replace(info, **words, tags=tuple(map(self.text, info.tags)))

    def excerpt(self, line: str) -> str:
        """Of a title or a gist. It repeats other text, so its secrets are not counted.

        The archive stores these already cut, perhaps through a secret that is then past
        recognising. So a cut line also loses whatever could be a piece of one.
        """
        count, line = self.count, self.text(line)
        self.count = count
        if not line.endswith("…"):
            return line
        last = _LAST_WORD.search(line)
        if last and not (_PLAIN_WORD.fullmatch(last[0]) and is_words(last[0])):
            line = f"{line[: last.start()]}…"
        return _NOT_A_HASH.sub(lambda word: REDACTED if is_random(word[0]) else word[0], line)

    def _after(self, context: str, text: str) -> str:
        """The text, redacted as it would be if it followed the context."""
        from fieldterm.chatlog.redaction.detect import secret_spans  # Slow to import.

        text = without_colour_codes(text)  # grep colours a match, which splits a key in two.
        text, parts, at = context + text, [], len(context)
        for start, end in secret_spans(text, self._known, self._found):
            if end > at:
                parts += [text[at:start], self._masked(text[start:end])]
                at = end
        return "".join(parts) + text[at:]

    def _masked(self, secret: str) -> str:
        self.count += 1
        if len(secret) <= _LONGEST_REMEMBERED and is_random(secret):
            self._found.add(secret)
        return REDACTED

    def _object(self, members: dict[str, Any], name: str) -> dict[str, Any]:
        """In `{"name": "DB_PASSWORD", "value": …}`, one member names another."""
        labels = (item for key, item in members.items() if key.lower() in ("name", "key"))
        label = next((item for item in labels if isinstance(item, str)), name)
        return {
            self.text(key): self.value(item, label if key.lower() == "value" else key)
            for key, item in members.items()
        }

    def _array(self, items: list[Any], name: str) -> list[Any]:
        """Strings may be a command's arguments, as in `["mysql", "--password", …]`."""
        if kind_of(name[-_LONGEST_NAME:]) or not all(isinstance(item, str) for item in items):
            return [self.value(item, name) for item in items]
        redacted = []
        for index, item in enumerate(items):
            earlier = items[max(0, index - _ARGUMENTS_LOOKED_BACK) : index]
            redacted.append(self._after("".join(f"{e[-_LONGEST_NAME:]} " for e in earlier), item))
        return redacted
