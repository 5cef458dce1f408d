"""Gemini on the web, as the log of activity that Google Takeout exports in HTML or JSON."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.encoding import as_utf8
from fieldterm.chatlog.sources.shared.export_reader import ExportReader
from fieldterm.chatlog.sources.shared.input_files import READ_ERRORS, InputFile
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

_GEMS_FILE = "gemini_gems_data.html"
_WRONG_PRODUCT = (
    "this is Takeout's product 'Gemini', which has no chats;"
    " export 'My Activity' instead, with 'Gemini Apps' chosen in it"
)
_JSON_HEADER = re.compile(rb'"header"\s*:\s*"[^"]{0,80}(?:Gemini|Bard)')
_HTML_HEADER = re.compile(rb'class="header-cell[^<>]*>\s*<p[^<>]*>[^<>]{0,80}(?:Gemini|Bard)')
# The records of the HTML come after about 140 KB of styles.
_HTML_START_BYTES = 512 << 10


class GeminiWebReader(ExportReader):
    name = "gemini-web"

    def holds_chats(self, file: InputFile, head: bytes) -> bool:
        if file.base_name == _GEMS_FILE:
            return True
        if head.lstrip().startswith(b"<"):
            return bool(_HTML_HEADER.search(head) or _HTML_HEADER.search(_past_styles(file, head)))
        return bool(_JSON_HEADER.search(head)) and {"header", "title"} <= outer_keys(head)

    def is_usual_name(self, name: str) -> bool:
        folder, _, base_name = name.rpartition("/")
        # Names are translated, but the product's is in each, and only uploads end in a hash.
        return "Gemini" in folder and not re.search(r"-[0-9a-f]{16}\.", base_name)

    def may_open(self, name: str) -> bool:
        return name.endswith((".html", ".json"))

    def read_files(
        self, files: list[InputFile], attachments: Attachments, reading: Reading
    ) -> Iterator[Part]:
        from fieldterm.chatlog.sources.gemini_web.chats import read_log

        logs = [file for file in files if file.base_name != _GEMS_FILE]
        if not logs and not (files and _has_log_beside(files[0], reading)):
            reading.skipped.append(_WRONG_PRODUCT)
        for log in logs:
            yield from read_log(log, attachments, reading)


def _past_styles(file: InputFile, head: bytes) -> bytes:
    if b"<style" not in head or b"</html>" in head or not (file.disk_path or file.zip_entry):
        return b""
    try:
        with file.open() as stream:
            return as_utf8(stream.read(_HTML_START_BYTES))
    except READ_ERRORS:
        return b""


def _has_log_beside(gems: InputFile, reading: Reading) -> bool:
    """Whether the unpacked Takeout that has the list of Gems also has Gemini's activity."""
    if gems.zip_entry:
        return False
    takeout = reading.path.parent.parent
    reading.companions.append(takeout)
    return any(takeout.glob("*/*Gemini*/"))


READER = GeminiWebReader()
