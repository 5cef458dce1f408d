"""Reading the files of a document, and nothing outside its folder."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text


@dataclass(frozen=True, slots=True)
class Sidecar:
    """A property's text: that of the file if it exists, else `inline`."""

    file: Path | None = None
    inline: str = ""


class Folder:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.path = Path(os.path.realpath(reading.path.parent))
        self.name = clean_text(self.path.name, REPLACEMENT_CHARACTER)
        reading.companions.append(self.path)

    def report(self, problem: str) -> None:
        self.reading.skipped.append(clean_text(problem, REPLACEMENT_CHARACTER))

    def inside(self, relative: str) -> Path | None:
        """The path, unless it leads out of the folder by `..`, a root or a link."""
        if "\0" not in relative:
            path = Path(os.path.realpath(self.path / relative))
            if path.is_relative_to(self.path):
                return path
        self.report(f"{relative}: outside the document's folder, so not read")
        return None

    def watch(self, relative: str) -> Path | None:
        """As `inside`; a change to it will have the document read again."""
        if path := self.inside(relative):
            self.reading.companions.append(path)
        return path

    def lines(self, sidecar: Sidecar) -> Iterator[str]:
        """Lines with their ends, CRLF as LF. A lone CR stays, as it does in Field."""
        if sidecar.file is None or not os.path.isfile(sidecar.file):
            *whole, last = sidecar.inline.replace("\r\n", "\n").split("\n")
            yield from (f"{line}\n" for line in whole)
            yield last
            return
        with sidecar.file.open("rb") as file:
            text = io.TextIOWrapper(open_as_utf8(file), "utf-8", errors="replace", newline="\n")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
                if len(line) < MAX_LINE_BYTES or line.endswith("\n"):
                    yield line.replace("\r\n", "\n")
                    continue
                while line and not line.endswith("\n"):
                    line = text.readline(1 << 20)
                limit = f"{MAX_LINE_BYTES >> 20} MB"
                self.report(f"{sidecar.file.name}: line {number}: longer than {limit}")
                yield "\n"

    def is_blank(self, sidecar: Sidecar) -> bool:
        return not any(line.strip() for line in self.lines(sidecar))
