"""The head of a file: its first bytes, by which readers recognise their formats."""

from pathlib import Path

HEAD_BYTES = 64 << 10
ZIP_MAGIC = b"PK\x03\x04"


def read_head(path: Path) -> bytes:
    """Return the start of a file as UTF-8 with no byte order mark. Binary data is unchanged."""
    # Imported late, because every search imports this module and reads no file.
    from fieldterm.chatlog.sources.shared.encoding import as_utf8

    with path.open("rb") as file:
        return as_utf8(file.read(HEAD_BYTES))
