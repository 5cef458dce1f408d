"""Open WebUI's chats: an export, one chat's JSON, or the server's database."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.open_webui import detect
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.foreign_database import SQLITE_MAGIC
from fieldterm.chatlog.sources.shared.head import read_head


class OpenWebUiReader(Reader):
    name = detect.SOURCE
    # The database also holds passwords and keys, so it is never copied between machines.
    places = (Place("", "webui.db", ("~/.open-webui",), can_be_pulled=False),)

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(SQLITE_MAGIC):
            return detect.is_database(path)
        return bool(detect.export_key(head))

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.open_webui.files import read_database, read_export

        head = read_head(reading.path)
        if head.startswith(SQLITE_MAGIC):
            return read_database(reading)
        return read_export(reading, detect.export_key(head))


READER = OpenWebUiReader()
