"""The names of lenses, and of the chats made from them: `CHAT#LENS` and `series:GLOB[@LENS]`."""

import re
from typing import NamedTuple

from fieldterm.errors import FieldtermError
from fieldterm.text import clean_text

SERIES = "series:"
MAX_DEPTH = 100
_LENS_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class LensReference(NamedTuple):
    """The two parts of `CHAT#LENS`."""

    chat: str
    lens: str


def is_lens_name(name: str) -> bool:
    return _LENS_NAME.fullmatch(name) is not None


def checked_name(name: str) -> str:
    """Return the name, or raise if a lens cannot have it."""
    if not is_lens_name(name):
        raise FieldtermError(
            f"'{name}' cannot name a lens: use 1 to 64 letters, digits, _ and -, "
            "starting with a letter or a digit"
        )
    return name


def checked_chat_name(name: str) -> str:
    """Return the name as valid Unicode, or raise if it stacks too many lenses."""
    if name.count("#") > MAX_DEPTH:
        raise FieldtermError(f"'{name[:60]}…' is more than {MAX_DEPTH} lenses deep")
    return clean_text(name)


def base_of(chat_name: str) -> LensReference | None:
    """Split `kites#story` into `kites` and `story`. Returns None if the name is not a lens's."""
    chat, _, lens = chat_name.rpartition("#")
    if chat and is_lens_name(lens):
        return LensReference(chat, lens)
    return None


def root_chat_of(chat_name: str) -> str:
    """Return the name of the plain chat or series that is under all the lenses."""
    while base := base_of(chat_name):
        chat_name = base.chat
    return chat_name


def split_series(chat_name: str) -> tuple[str, str]:
    """Split `series:GLOB[@LENS]` into the glob and the lens's name, which may be empty."""
    rest = chat_name.removeprefix(SERIES)
    glob, at_sign, lens = rest.rpartition("@")
    if at_sign and is_lens_name(lens):
        return glob, lens
    return rest, ""
