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
    """Return which program wrote a log: "pi", "fa" or "". The answer stays the same as it grows."""
    # A note may quote a log, so a file that is not `.jsonl` must also start like one.
    may_be_log = path.suffix.lower() == ".jsonl" or head.lstrip().startswith(b"{")
    header = _HEADER.search(_first_record_line(head)) if may_be_log else None
    if not (header or (_FILE_NAME.fullmatch(path.name) and _ENTRY.search(head))):
        return ""
    for folder in reversed(path.parts):
        if folder in (".fah", ".pi"):
            return "fa" if folder == ".fah" else "pi"
    return "fa" if header and b'"metadata"' in header[0] else "pi"


def _first_record_line(head: bytes) -> bytes:
    """Return the head up to the end of its first record, or nothing for a JSON list."""
    start = head[:8192]
    if start.startswith(b"["):
        return b""
    end = start.find(b"\n", max(0, start.find(b"{")))
    return start[:end] if end > 0 else start


class PiReader(Reader):
    name = "pi"
    start_command = ("pi",)
    version = 2
    places: tuple[Place, ...] = (
        Place("PI_CODING_AGENT_DIR", "sessions", ("~/.pi/agent",)),
        Place("PI_CODING_AGENT_SESSION_DIR", ""),
    )

    def claims(self, path: Path, head: bytes) -> bool:
        return writer_of(path, head) == self.name

    def resume_command(self, chat: ChatInfo) -> list[str]:
        # A path works wherever the log is, but a pulled copy's path does not exist on its host.
        is_local = chat.path and not chat.host
        return ["pi", "--session", chat.path if is_local else chat.source_id]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.pi.session import read_session

        return read_session(reading, self.name)


READER = PiReader()
