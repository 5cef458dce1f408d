"""Copies the files of a message into the document, so that the chat keeps what it was given."""

import re
from collections.abc import Mapping
from pathlib import Path

from fieldterm.agent.tools.pictures import MAX_SIDE_PIXELS
from fieldterm.blobs import store_blob
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own.records import Attachment
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.pictures import plain_png

MAX_FILES = 20
MAX_FILE_BYTES = 20 << 20
_PICTURE_SIGNATURE = re.compile(
    rb"\x89PNG\r\n\x1a\n | \xff\xd8\xff | GIF8[79]a | RIFF.{4}WEBP | BM.{4}\0{4}",
    re.DOTALL | re.VERBOSE,
)


def store_files(document: Path, files: Mapping[str, str], redactor: Redactor) -> list[Attachment]:
    """Store each path under its name. This blocks, and raises FieldtermError or OSError."""
    if len(files) > MAX_FILES:
        raise FieldtermError(f"A message can have {MAX_FILES} attachments, not {len(files)}.")
    return [
        _store(document, one_line(name, 200), Path(path), redactor) for name, path in files.items()
    ]


def _store(document: Path, name: str, path: Path, redactor: Redactor) -> Attachment:
    if not path.is_file():
        reason = "it is not a regular file" if path.exists() else "there is no such file"
        raise FieldtermError(f"Cannot attach {name}: {reason}.")
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FieldtermError(f"Cannot attach {name}: it is over {MAX_FILE_BYTES >> 20} MiB.")
    if _PICTURE_SIGNATURE.match(data):
        try:
            png = plain_png(data, (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
        except FieldtermError as error:
            raise FieldtermError(f"Cannot attach {name}. {error}") from None
        return Attachment(name, store_blob(document, png, ".png").name)
    if b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16 has NULs.
        return Attachment(name, blob="")
    # Redacted whole and now, since the edge of a window could cut a secret in two.
    text = redactor.text(decode_text(data, f"Cannot attach {name}"))
    return Attachment(name, store_blob(document, text.encode(), ".txt").name, len(text))
