"""How records are written to the log file. Other modules use `logs.logger()`."""

import logging
import traceback
from functools import lru_cache
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from fieldterm.files import open_to_append

MAX_LOG_BYTES = 1 << 20
_FORMAT = "%(asctime)s %(levelname)s [%(process)d] %(module)s: %(message)s"


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """The stack and the type, without source lines or the exception's message."""
        kind, _, trace = ei
        lines = [
            f"  {frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
            for frame, number in traceback.walk_tb(trace)
        ]
        return "\n".join([*lines, f"  {kind.__name__}"])


class _Handler(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        handle = open_to_append(Path(self.baseFilename))
        return open(handle, "a", encoding="utf-8", errors="replace")

    def handleError(self, record: logging.LogRecord) -> None:
        """Say nothing: a full disk must not put a traceback on the person's screen."""


@lru_cache(maxsize=1)  # The file of an earlier home folder is then closed.
def logger_for(path: Path) -> logging.Logger:
    handler = _Handler(path, maxBytes=MAX_LOG_BYTES, backupCount=1, delay=True)
    handler.setFormatter(_Formatter(_FORMAT))
    # Not `getLogger`: libraries' own records, which may quote a prompt, must not reach the file.
    logger = logging.Logger("fieldterm", logging.INFO)
    logger.addHandler(handler)
    return logger
