"""The names of lenses, and of the chats that are made of them."""

import re

from fieldterm.errors import FieldtermError

SERIES = "series:"
MAX_DEPTH = 100
_LENS_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def is_lens_name(name: str) -> bool:
    return _LENS_NAME.fullmatch(name) is not None


def checked_name(name: str) -> str:
    if not is_lens_name(name):
        raise FieldtermError(
            f"'{name}' cannot name a lens: use 1 to 64 letters, digits, _ and -, "
            "starting with a letter or a digit"
        )
    return name


def checked_chat_name(name: str) -> str:
    """With any bytes of a command line that were not UTF-8 replaced."""
    if name.count("#") > MAX_DEPTH:
        raise FieldtermError(f"'{name[:60]}…' is more than {MAX_DEPTH} lenses deep")
    return name.encode(errors="replace").decode()


def base_of(chat_name: str) -> tuple[str, str] | None:
    """`kites#story` as `("kites", "story")`; None if it does not name a lens."""
    below, _, lens = chat_name.rpartition("#")
    return (below, lens) if below and is_lens_name(lens) else None


def root_chat_of(chat_name: str) -> str:
    """The plain chat or series under all the lenses."""
    while base := base_of(chat_name):
        chat_name = base[0]
    return chat_name


def split_series(chat_name: str) -> tuple[str, str]:
    """The glob and the lens, which may be empty."""
    whole = chat_name.removeprefix(SERIES)
    glob, at, lens = whole.rpartition("@")
    return (glob, lens) if at and is_lens_name(lens) else (whole, "")
