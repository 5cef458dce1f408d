"""Pi's session logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading

_HEADER = re.compile(
    rb'^[ \t]*\{(?=.*"type"\s*:\s*"session")(?=.*"id"\s*:).*"cwd"\s*:.*', re.MULTILINE
)
_ENTRY = re.compile(
    rb'^\{\s*"type"\s*:\s*"\w+",\s*"id"\s*:\s*"\w+",\s*"parentId"\s*:[^,]+,\s*"timestamp"', re.M
)
_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z?_.+\.jsonl")


def writer_of(path: Path, head: bytes) -> str:
    """`pi`, `fa` or nothing. It goes by what stays the same as the log grows."""
    # A note may quote a log, so a file with another name must also begin as one.
    may_be_log = path.suffix.lower() == ".jsonl" or head.lstrip().startswith(b"{")
    header = _HEADER.search(_opening(head)) if may_be_log else None
    if not (header or (_FILE_NAME.fullmatch(path.name) and _ENTRY.search(head))):
        return ""
    for folder in reversed(path.parts):
        if folder in (".fah", ".pi"):
            return "fa" if folder == ".fah" else "pi"
    return "fa" if header and b'"metadata"' in header[0] else "pi"


def _opening(head: bytes) -> bytes:
    """Up to the end of the first record, whatever stands before it."""
    start = head[:8192]
    end = start.find(b"\n", max(0, start.find(b"{")))
    return b"" if start.startswith(b"[") else start[:end] if end > 0 else start


class PiReader(Reader):
    name = "pi"
    version = 2
    places: tuple[Place, ...] = (
        Place("PI_CODING_AGENT_DIR", "sessions", ("~/.pi/agent",)),
        Place("PI_CODING_AGENT_SESSION_DIR", ""),
    )

    def claims(self, path: Path, head: bytes) -> bool:
        return writer_of(path, head) == self.name

    def resume_command(self, chat: ChatInfo) -> list[str]:
        # A path works wherever the log lies, but that of a pulled copy is not the other machine's.
        return ["pi", "--session", chat.source_id if chat.host or not chat.path else chat.path]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.pi.session import read_session

        return read_session(reading, self.name)


READER = PiReader()
