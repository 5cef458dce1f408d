"""Other machines' chats. Their logs are copied here over ssh, and then read like any others."""

import re

FOLDER = "ssh-hosts"
_HOST = r"[\w][\w.@-]*"
_GIVEN = re.compile(rf"({_HOST}):(.*)", re.DOTALL)
_IN_PATH = re.compile(rf"/{FOLDER}/({_HOST})/files/")


def host_of(path: str) -> str:
    """The machine that a file was pulled from; empty for this one's."""
    return found[1] if (found := _IN_PATH.search(path)) else ""


def split_remote(given: str) -> tuple[str, str] | None:
    """`HOST:` or `HOST:PATH`."""
    return (found[1], found[2]) if (found := _GIVEN.fullmatch(given)) else None
