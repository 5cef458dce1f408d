"""A document's pictures: data URLs in transcripts, `ai4img:` references to blobs elsewhere."""

import base64
import os
import re
from hashlib import sha256

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.markup import IMAGE_REFERENCE
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.field.folder import Folder
from fieldterm.errors import describe

BLOBS = "ai4_blobs"
_DATA_URL = re.compile(r"data:image/([a-z0-9.+-]+);base64,([A-Za-z0-9+/=]+)")
_BLOB_NAME = re.compile(r"[\w-]+\.[a-z0-9.+-]+")


class Pictures:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._has_blobs = folder.watch(BLOBS) is not None
        self._keys: dict[str, str] = {}
        """The archive's key for each blob name; empty when the bytes are missing."""

    def with_references(self, text: str) -> str:
        """The text with each data URL as the reference that Field would give it."""
        return _DATA_URL.sub(self._reference, text)

    def _reference(self, url: re.Match[str]) -> str:
        # Field hashes the base64 text, not the bytes.
        name = f"{sha256(url[2].encode()).hexdigest()[:16]}.{url[1]}"
        is_picture = url.string.endswith("](", 0, url.start())
        if is_picture and not self._keys.get(name):
            try:
                self._keys[name] = self._keep(base64.b64decode(f"{url[2]}=="))
            except ValueError:
                self._folder.report(f"picture {name}: its data is not base64")
        return f"ai4img:{name}"

    def in_text(self, text: str) -> tuple[Image, ...]:
        """A line in italics just above a picture is its caption; else its alt text is."""
        if "](ai4img:" not in text:
            return ()
        images, above = [], ""
        for line in filter(None, map(str.strip, text.split("\n"))):
            caption = above[1:-1] if above.startswith("_") and above.endswith("_") else ""
            for alt, name in IMAGE_REFERENCE.findall(line):
                if name not in self._keys:
                    self._keys[name] = self._keep(self._blob(name))
                media_type = f"image/{name.partition('.')[2]}" if _BLOB_NAME.fullmatch(name) else ""
                images.append(Image(self._keys[name], media_type, caption or alt))
            above = line
        return tuple(images)

    def _keep(self, data: bytes) -> str:
        return self._folder.reading.keep_image(data, "").key if data else ""

    def _blob(self, name: str) -> bytes:
        if not (self._has_blobs and _BLOB_NAME.fullmatch(name)):
            return b""
        path = self._folder.inside(f"{BLOBS}/{name}")
        if path is None or not os.path.isfile(path):
            return b""
        try:
            if path.stat().st_size <= MAX_LINE_BYTES:
                return path.read_bytes()
            self._folder.report(f"{BLOBS}/{name}: larger than {MAX_LINE_BYTES >> 20} MB")
        except OSError as error:
            self._folder.report(describe(error))
        return b""
