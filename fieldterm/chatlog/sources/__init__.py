"""One reader for each chat format. Nothing outside this package knows a format."""

import codecs
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Every search imports this package for `places`, and needs no reader.
    from fieldterm.chatlog.sources.reader import Reader

HEAD_BYTES = 64 << 10


@cache
def readers() -> "tuple[Reader, ...]":
    from fieldterm.chatlog.sources.chatgpt import ChatGptReader
    from fieldterm.chatlog.sources.claude_code import ClaudeCodeReader
    from fieldterm.chatlog.sources.field import FieldReader
    from fieldterm.chatlog.sources.own.reader import OwnReader

    return OwnReader(), ClaudeCodeReader(), FieldReader(), ChatGptReader()


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head.decode("utf-16", "replace").encode()
    return head.removeprefix(codecs.BOM_UTF8)


def reader_for(path: Path, head: bytes) -> "Reader | None":
    return next((reader for reader in readers() if reader.claims(path, head)), None)


def looks_meant_as_chats(path: Path, head: bytes) -> bool:
    """Whether a person would wonder why nothing came of this file."""
    start = head.lstrip()
    if not start or path.name == "journal.jsonl":
        return False
    if path.suffix == ".jsonl" and path.with_name("metadata.edn").exists():
        return False  # Part of a Field document, and read with it.
    beside = path.parent if path.parent.name in ("blobs", "states") else path
    is_ours = beside is not path or path.name in ("history.jsonl", "ledger.jsonl")
    if is_ours and beside.with_name("fieldterm.json").exists():
        return False  # One of the other files of a fieldterm document.
    if path.suffix == ".jsonl" and b"\n" not in head and len(head) < HEAD_BYTES:
        # A log's first line may be half written.
        return not start.startswith(b"{") or start.rstrip().endswith(b"}")
    if path.suffix == ".json":
        return path.stem.startswith("conversations") or not start.startswith((b"{", b"["))
    return path.suffix in (".jsonl", ".zip")
