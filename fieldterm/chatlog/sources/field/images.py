"""A document's images, which are data URLs in transcripts and `ai4img:` references elsewhere."""

import base64
import os
import re
from hashlib import sha256

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.markup import IMAGE_REFERENCE
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.field.folder import DocumentFolder
from fieldterm.errors import describe

BLOBS = "ai4_blobs"
_DATA_URL = re.compile(r"data:image/([a-z0-9.+-]+);base64,([A-Za-z0-9+/=]+)")
_BLOB_NAME = re.compile(r"[\w-]+\.[a-z0-9.+-]+")


class Images:
    """Copies each of a document's images to the archive, once."""

    def __init__(self, folder: DocumentFolder) -> None:
        self._folder = folder
        self._has_blobs = folder.watch(BLOBS) is not None
        self._keys: dict[str, str] = {}
        """The archive's key for each blob name, or "" if its bytes are missing."""

    def with_references(self, text: str) -> str:
        """Replace each data URL with the reference that Field would give it."""
        return _DATA_URL.sub(self._reference, text)

    def _reference(self, url: re.Match[str]) -> str:
        # Field hashes the base64 text, not the bytes.
        name = f"{sha256(url[2].encode()).hexdigest()[:16]}.{url[1]}"
        is_in_image_link = url.string.endswith("](", 0, url.start())
        if is_in_image_link and not self._keys.get(name):
            try:
                self._keys[name] = self._store(base64.b64decode(f"{url[2]}=="))
            except ValueError:
                self._folder.report(f"picture {name}: its data is not base64")
        return f"ai4img:{name}"

    def in_text(self, text: str) -> tuple[Image, ...]:
        """Return a text's images. The caption is an italic line just above, or the alt text."""
        if "](ai4img:" not in text:
            return ()
        images = []
        previous_line = ""
        for line in filter(None, map(str.strip, text.split("\n"))):
            is_italic = previous_line.startswith("_") and previous_line.endswith("_")
            caption = previous_line[1:-1] if is_italic else ""
            for alt, name in IMAGE_REFERENCE.findall(line):
                if name not in self._keys:
                    self._keys[name] = self._store(self._read_blob(name))
                media_type = f"image/{name.partition('.')[2]}" if _BLOB_NAME.fullmatch(name) else ""
                images.append(Image(self._keys[name], media_type, caption or alt))
            previous_line = line
        return tuple(images)

    def _store(self, data: bytes) -> str:
        return self._folder.reading.keep_image(data, "").key if data else ""

    def _read_blob(self, name: str) -> bytes:
        if not (self._has_blobs and _BLOB_NAME.fullmatch(name)):
            return b""
        path = self._folder.resolve(f"{BLOBS}/{name}")
        if path is None or not os.path.isfile(path):
            return b""
        try:
            if path.stat().st_size <= MAX_LINE_BYTES:
                return path.read_bytes()
            self._folder.report(f"{BLOBS}/{name}: larger than {MAX_LINE_BYTES >> 20} MB")
        except OSError as error:
            self._folder.report(describe(error))
        return b""
