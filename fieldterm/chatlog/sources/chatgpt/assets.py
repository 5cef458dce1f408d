"""Finding the files of the images that messages point to."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property

from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.attachments import image_from_file
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text
from fieldterm.chatlog.sources.shared.export_names import CHATGPT_UPLOADS
from fieldterm.chatlog.sources.shared.input_files import InputFile

_ORIGINAL_NAMES_FILE = "conversation_asset_file_names.json"


def is_asset_file(name: str) -> bool:
    return name.startswith(CHATGPT_UPLOADS) or name == _ORIGINAL_NAMES_FILE


def asset_id(pointer: str) -> str:
    return pointer.rpartition("://")[2]


class Assets:
    """The uploaded and generated files of one export."""

    def __init__(self, reading: Reading, list_files: Callable[[], Iterable[InputFile]]) -> None:
        """`list_files` is slow, and is called only if a conversation has an image."""
        self._reading = reading
        self._list_files = list_files

    @cached_property
    def _files(self) -> list[InputFile]:
        return sorted(self._list_files(), key=lambda file: file.base_name)

    @cached_property
    def _original_names(self) -> dict[str, object]:
        file = self._find(_ORIGINAL_NAMES_FILE)
        return as_dict(file.read_json(self._reading.skipped.append)) if file else {}

    def _find(self, file_id: str) -> InputFile | None:
        """Return a file whose name starts with this id, and not merely with a longer id."""
        if not file_id:
            return None
        first = bisect_left(self._files, file_id, key=lambda file: file.base_name)
        for index in range(first, len(self._files)):
            name = self._files[index].base_name
            if not name.startswith(file_id):
                break
            if not name.removeprefix(file_id)[:1].isalnum():
                return self._files[index]
        return None

    def image(self, file_id: str, caption: str, media_type: str = "") -> Image:
        """Return a copy of a small image, the location of a large one, or only a caption."""
        file = self._find(file_id)
        if not caption:
            names = self._original_names
            caption = as_text(names.get(file.base_name if file else f"{file_id}.dat"))
            caption = caption or as_text(names.get(file_id)) or file_id
        if file is None:
            return Image("", media_type, caption)
        return image_from_file(file, caption, media_type, self._reading)
