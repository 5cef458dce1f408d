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
_MAX_KEY_LENGTH = 100
_STRING_DECODER = json.JSONDecoder(strict=False)


class EdnError(FieldtermError):
    """Text that is not EDN."""


@dataclass(frozen=True, slots=True)
class Tagged:
    """A value with a tag, such as `#afield/file "notes.md"`."""

    tag: str
    value: Any


def parse_edn(text: str) -> Any:
    top_level: list[Any] = []
    # A stack of each open bracket with its items so far, and of each tag (with None for items)
    # that waits for its value.
    unfinished: list[tuple[str, list[Any] | None]] = [("", top_level)]
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or "end"
        word = token[kind]
        if kind == "end":
            break
        try:
            if top_level:
                raise ValueError("text after the one top value")
            if kind in ("open", "tag"):
                if len(unfinished) > MAX_NESTING:
                    raise ValueError(f"nested more than {MAX_NESTING} deep")
                unfinished.append((word, [] if kind == "open" else None))
                continue
            if kind == "close":
                opener, contents = unfinished.pop()
                value = _collection(opener, contents, word)
            else:
                value = _atom(kind, word)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            raise EdnError(f"{cause} (character {token.start(kind) + 1:,})") from None
        while (items := unfinished[-1][1]) is None:
            value = Tagged(unfinished.pop()[0], value)
        items.append(value)
    if not top_level:
        raise EdnError("it ends in the middle of a value" if len(unfinished) > 1 else "it is empty")
    return top_level[0]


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
    """Name a key that is not a string. A long name is hashed, as nested keys double in length."""
    name = repr(key)
    return name if len(name) <= _MAX_KEY_LENGTH else short_id(name)


def _atom(kind: str, word: str) -> Any:
    if kind == "string":
        if "\\" not in word:
            return word[1:-1]
        return clean_text(_STRING_DECODER.decode(word), REPLACEMENT_CHARACTER)
    if kind == "stray":
        raise ValueError("a string is never closed" if word == '"' else f"unexpected '{word}'")
    if number := _NUMBER.fullmatch(word):
        has_fraction_or_exponent = number.lastindex is not None
        return float(word) if has_fraction_or_exponent or len(word) > 100 else int(word)
    return _CONSTANTS.get(word, word.removeprefix(":"))
