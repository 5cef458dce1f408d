"""Long tool output, which the log holds only as a preview that names a file in `tool-results/`."""

import os
import re
import stat
from pathlib import Path, PureWindowsPath

from fieldterm.chatlog.limits import MAX_LINE_BYTES
from fieldterm.chatlog.sources.reader import Reading

_FOLDER = "tool-results"
_SAVED_FILE = re.compile(r"tool-results[/\\][\w.-]+")


def full_output(text: str, reading: Reading) -> str:
    """Replace a preview by the saved output. Only the base name of the path in it is trusted."""
    if not text.startswith("<persisted-output>") or not (match := _SAVED_FILE.search(text)):
        return text
    log = reading.path
    session = next(
        (folder.parent for folder in log.parents if folder.name == "subagents"), log.with_suffix("")
    )
    saved = session / _FOLDER / PureWindowsPath(match[0]).name
    if not is_readable(saved):
        reading.companions.append(saved)  # It may be written, or copied here, after the log.
        return text
    return saved.read_text("utf-8", "replace")


def is_readable(saved: Path) -> bool:
    try:
        status = saved.lstat()
    except OSError:
        return False
    is_file = stat.S_ISREG(status.st_mode)
    return is_file and 0 < status.st_size <= MAX_LINE_BYTES and os.access(saved, os.R_OK)


def missing_output_files(reading: Reading) -> list[str]:
    """Return the saved outputs that this pass looked for and did not find."""
    return [str(path) for path in reading.companions if path.parent.name == _FOLDER]
