"""The uploads and pictures that an export keeps in files beside its chats."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress

from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.limits import MAX_COPIED_ATTACHMENT_BYTES
from fieldterm.chatlog.model import Block, Image
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text


class Attachments:
    """Finds files by their paths from the folder of a file of chats, in a zip or on disk."""

    def __init__(self, reading: Reading, members: Iterable[InputFile] = ()) -> None:
        self._reading = reading
        self._members = {member.name: member for member in members}

    def picture(self, beside: InputFile, path: str, caption: str) -> Image | None:
        """Return the picture at this path, or None if the file is absent or is not a picture."""
        file = self._find(beside, path)
        if file is None or not image_type(file.head()):
            return None
        return image_from_file(file, caption, "", self._reading)

    def _find(self, beside: InputFile, path: str) -> InputFile | None:
        if beside.zip_entry:
            return self._members.get(posixpath.join(posixpath.dirname(beside.name), path))
        with suppress(OSError, ValueError, RuntimeError):
            folder = self._reading.path.parent.resolve()
            target = (folder / path).resolve()
            # The path is chat text, so it must not lead out of the export.
            if target.is_relative_to(folder):
                self._reading.companions.append(target)
                if target.is_file():
                    return InputFile.from_path(target)
        return None


def image_from_file(file: InputFile, caption: str, media_type: str, reading: Reading) -> Image:
    """Return a copy of a small image, the location of a large one, or only a caption."""
    if file.size <= MAX_COPIED_ATTACHMENT_BYTES:
        if data := file.read(reading.skipped.append):
            return reading.keep_image(data, image_type(data) or media_type, caption)
        return Image("", media_type, caption)
    media_type = image_type(file.head()) or media_type
    if file.disk_path is None:
        return Image("", media_type, caption)
    disk_path = clean_text(str(file.disk_path), REPLACEMENT_CHARACTER)
    return Image("", media_type, caption, disk_path, file.name if file.zip_entry else "")


def attachment_note(name: str) -> Block:
    """Make the block that stands for an upload whose contents are not read."""
    return Block("context", f"Attached file: {name}")
