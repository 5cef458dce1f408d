"""The log file, which people may attach to a bug report.

It must never hold chat text, code or keys. So log fixed words with counts, ids and names of types,
and never a value that a person, a model or a file gave. An exception is logged with its type and
stack, but without its message, which may quote such a value.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.folders import cache_folder

if TYPE_CHECKING:
    from logging import Logger


def log_path() -> Path:
    return cache_folder() / "fieldterm.log"


def logger() -> "Logger":
    """The logger that writes to the file. Call this at each use: `logging` is slow to import."""
    from fieldterm.log_handler import logger_for

    return logger_for(log_path())
