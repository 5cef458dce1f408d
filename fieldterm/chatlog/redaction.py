"""Taking secrets out of text. Every way out of the archive goes through a `Redactor`."""

import os
import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.chatlog.tool_text import RESULT_MARK, add_result, call_block, split_tool_text
from fieldterm.provider_keys import provider_keys

MARK = "[REDACTED]"
_SHORTEST = 8
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Only the group that matched is replaced. A key inside JSON has `\n` for its line breaks.
_RECOGNISABLE = re.compile(
    r"""
      ( -----BEGIN[ A-Z0-9]{0,30}PRIVATE\ KEY[ A-Z]{0,10}-----
        (?: (?=(?:(?!-----)[\s\S]){0,300}?[A-Za-z0-9+/]{16})
            (?:(?!-----)[\s\S]){0,20000}+ -----END[ A-Z0-9]{0,50}-----
          | (?:(?:\s|\\[nr])++[A-Za-z0-9+/=]{16,}+)++ ) )
    | (?:(?<![\w-])|(?<=\\[nrt]))
      ( sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,} | sk-[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{30,}
      | glpat-[\w-]{20,} | xox[abeprs]-[A-Za-z0-9-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | AIza[\w-]{30,} | ya29\.[\w-]{30,} | (?:hf_|gsk_|npm_|xai-|pplx-)[A-Za-z0-9]{30,}
      | pypi-AgE[\w-]{30,} | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,} )
    | ://[^\s:/@"]{0,100}:(?![$\{<\[]|%[s(])([^\s/"?\#]{1,200})@
    | \b(?i:bearer)\ +((?=[\w.~+/-]{0,200}?\d|[A-Za-z]{20})[\w.~+/-]{15,}[\w~+/-]=*)
    """,
    re.VERBOSE | re.ASCII,
)
_CLIPPED_WORD = re.compile(r"(?<!\S)\S{12,}(?=…\Z)")


def secrets_in_environment() -> list[str]:
    named = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return [value.encode(errors="replace").decode() for value in named]


class KnownSecrets:
    """Replaces exact values and nothing else."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self.add(*values)

    def add(self, *values: str) -> None:
        long_enough = {value for value in map(str.strip, values) if len(value) >= _SHORTEST}
        self.values = sorted({*self.values, *long_enough}, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, MARK)
        return text


class Redactor:
    """Replaces known values, and what looks like a key, a token or a password. It counts them."""

    def __init__(self, also: Iterable[str] = ()) -> None:
        self._known = KnownSecrets([*secrets_in_environment(), *provider_keys(), *also])
        self.count = 0

    def text(self, text: str) -> str:
        if "\x1b" in text:  # grep colours the part that it matched, which splits a key in two.
            text = without_colour_codes(text)
        for value in self._known.values:
            if found := text.count(value):
                text, self.count = text.replace(value, MARK), self.count + found
        text, found = _RECOGNISABLE.subn(_without_its_secret, text)
        self.count += found
        return text

    def value(self, value: Any) -> Any:
        """Of JSON, whose shape is kept."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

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
            tool = tool and replace(tool, gist=self._clipped(tool.gist))
        if tool and tool.calls:
            tool.calls = tuple(replace(call, gist=self._clipped(call.gist)) for call in tool.calls)
        return Block(block.kind, text, tool, images, block.dropped, block.address)

    def node(self, node: Node) -> Node:
        return replace(node, blocks=list(map(self.block, node.blocks)), label=self.text(node.label))

    def info(self, info: ChatInfo) -> ChatInfo:
        """A title that is the first request repeats it, and is not counted again."""
        words = {
            field: self._clipped(getattr(info, field)) for field in ("title", "name", "project")
        }
        return replace(info, **words, tags=tuple(map(self.text, info.tags)))

    def _clipped(self, words: str) -> str:
        """Of words that repeat others, and may have been cut off in the middle of a secret."""
        count, text = self.count, self.text(_CLIPPED_WORD.sub("", words))
        self.count = count
        return text


def _without_its_secret(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return f"{found.string[found.start() : start]}{MARK}{found.string[end : found.end()]}"
