"""Other machines' chats. Their logs are copied here over ssh, and then read like any others."""

import re

from fieldterm.chatlog.host_paths import HOST_PATTERN

_REMOTE_PATH = re.compile(rf"({HOST_PATTERN}):(.*)", re.DOTALL)


def split_remote(argument: str) -> tuple[str, str] | None:
    """Split `HOST:` or `HOST:PATH` into the host and the path. Returns None for anything else."""
    match = _REMOTE_PATH.fullmatch(argument)
    return (match[1], match[2]) if match else None
