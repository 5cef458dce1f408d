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
class PropertyText:
    """Where a box property's text is: in `file` if that exists, and otherwise in `inline`."""

    file: Path | None = None
    inline: str = ""


class DocumentFolder:
    """The folder of a Field document, and the pass that is reading it."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.path = Path(os.path.realpath(reading.path.parent))
        self.name = clean_text(self.path.name, REPLACEMENT_CHARACTER)
        reading.companions.append(self.path)

    def report(self, problem: str) -> None:
        self.reading.skipped.append(clean_text(problem, REPLACEMENT_CHARACTER))

    def resolve(self, relative: str) -> Path | None:
        """Return the full path, or None if `..`, a root or a link leads out of the folder."""
        if "\0" not in relative:
            path = Path(os.path.realpath(self.path / relative))
            if path.is_relative_to(self.path):
                return path
        self.report(f"{relative}: outside the document's folder, so not read")
        return None

    def watch(self, relative: str) -> Path | None:
        """Like `resolve`, but the document is also read again whenever that path changes."""
        if path := self.resolve(relative):
            self.reading.companions.append(path)
        return path

    def lines(self, source_text: PropertyText) -> Iterator[str]:
        """Yield the text's lines, with CRLF as LF. A lone CR is kept, as it is in Field."""
        if source_text.file is None or not os.path.isfile(source_text.file):
            *whole, last = source_text.inline.replace("\r\n", "\n").split("\n")
            yield from (f"{line}\n" for line in whole)
            yield last
            return
        with source_text.file.open("rb") as file:
            text = io.TextIOWrapper(open_as_utf8(file), "utf-8", errors="replace", newline="\n")
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1):
                if len(line) < MAX_LINE_BYTES or line.endswith("\n"):
                    yield line.replace("\r\n", "\n")
                    continue
                while line and not line.endswith("\n"):
                    line = text.readline(1 << 20)
                limit = f"{MAX_LINE_BYTES >> 20} MB"
                self.report(f"{source_text.file.name}: line {number}: longer than {limit}")
                yield "\n"

    def is_blank(self, source_text: PropertyText) -> bool:
        return not any(line.strip() for line in self.lines(source_text))
