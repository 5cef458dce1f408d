"""The dialect of EDN that Field saves: no character literals, no `#_`, JSON's string escapes.

Keywords and symbols become strings, so `:boxes` and `"boxes"` are one key. Sets become lists.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.limits import MAX_NESTING
from fieldterm.errors import FieldtermError
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_TOKEN = re.compile(
    r"""(?:[\s,]++|;[^\n]*+)*+
    (?: (?P<string>"(?:[^"\\]++|\\.)*+")
      | (?P<open>[(\[{]|\#\{)
      | (?P<close>[)\]}])
      | \#(?P<tag>[^\s()\[\]{}";\#,]++)
      | (?P<word>[^\s()\[\]{}";\#,]++)
      | (?P<stray>.)
      | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CONSTANTS = {"nil": None, "true": True, "false": False}
_CLOSER = {"(": ")", "[": "]", "{": "}", "#{": "}"}
_LONGEST_KEY = 100
_STRINGS = json.JSONDecoder(strict=False)


class EdnError(FieldtermError):
    """Text that is not EDN."""


@dataclass(frozen=True, slots=True)
class Tagged:
    tag: str
    value: Any


def parse_edn(text: str) -> Any:
    top: list[Any] = []
    # Each open bracket with its items so far, and each tag (items None) that awaits its value.
    unfinished: list[tuple[str, list[Any] | None]] = [("", top)]
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or "end"
        word = token[kind]
        if kind == "end":
            break
        try:
            if top:
                raise ValueError("text after the one top value")
            if kind in ("open", "tag"):
                if len(unfinished) > MAX_NESTING:
                    raise ValueError(f"nested more than {MAX_NESTING} deep")
                unfinished.append((word, [] if kind == "open" else None))
                continue
            value = _collection(*unfinished.pop(), word) if kind == "close" else _atom(kind, word)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise EdnError(f"{cause} (character {token.start(kind) + 1:,})") from None
        while (items := unfinished[-1][1]) is None:
            value = Tagged(unfinished.pop()[0], value)
        items.append(value)
    if not top:
        raise EdnError("it ends in the middle of a value" if unfinished[1:] else "it is empty")
    return top[0]


def _collection(opener: str, items: list[Any] | None, closer: str) -> Any:
    if items is None or _CLOSER.get(opener) != closer:
        raise ValueError(f"unexpected '{closer}'")
    if opener != "{":
        return items
    if len(items) % 2:
        raise ValueError("a map has a key with no value")
    keys = (key if isinstance(key, str) else _name_of(key) for key in items[::2])
    return dict(zip(keys, items[1::2], strict=True))


def _name_of(key: Any) -> str:
    """Kept short: as the key of a key of a key, its escapes would double at each level."""
    return name if len(name := repr(key)) <= _LONGEST_KEY else short_id(name)


def _atom(kind: str, word: str) -> Any:
    if kind == "string":
        return (
            clean_text(_STRINGS.decode(word), REPLACEMENT_CHARACTER) if "\\" in word else word[1:-1]
        )
    if kind == "stray":
        raise ValueError("a string is never closed" if word == '"' else f"unexpected '{word}'")
    if number := _NUMBER.fullmatch(word):
        return float(word) if number.lastindex or len(word) > 100 else int(word)
    return _CONSTANTS.get(word, word.removeprefix(":"))
