"""The calls that a person has allowed for good. They are kept outside documents and checkouts."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder, make_private
from fieldterm.locks import fast_file_lock
from fieldterm.versioned_json import CAN_BE_DELETED, read_versioned

VERSION = 1


class Grant(Struct, frozen=True, omit_defaults=True):
    folder: str
    """The checkout that it holds in, or else the document."""
    tool: str
    command: str = ""
    """For a tool that runs shell commands, the one command that is allowed."""


class _Stored(Struct):
    version: int = VERSION
    grants: list[Grant] = []


def grants_path() -> Path:
    return config_folder() / "approvals.json"


def load_grants() -> list[Grant]:
    path = grants_path()
    if not path.exists():
        return []
    return read_versioned(path, _Stored, VERSION, CAN_BE_DELETED).grants


def is_granted(grant: Grant) -> bool:
    """A damaged file allows nothing. `/approvals` reports it."""
    try:
        return grant in load_grants()
    except (FieldtermError, OSError):
        return False


def update_grants(add: Iterable[Grant] = (), remove: Iterable[Grant] = ()) -> None:
    removed = set(remove)
    with fast_file_lock(make_private(config_folder()) / "approvals.lock"):
        grants = [grant for grant in dict.fromkeys([*load_grants(), *add]) if grant not in removed]
        data = msgspec.json.encode(_Stored(grants=grants))
        write_atomically(grants_path(), msgspec.json.format(data))
