"""Records which code was run, and how it failed, for the queries in `code_use.py`."""

import time
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from fieldterm.notebook.model import BoxState, Failure
from fieldterm.notebook.runs.journal import Journal
from fieldterm.notebook.runs.run_record import RunRecord


class LoggedRun(Struct):
    time: Annotated[float, Meta(ge=0, le=1e11)]
    box: str
    name: str
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]*\Z")]
    """The name of the blob that holds the code."""
    state: BoxState
    failure: Failure | None = None
    version: int = 1


class RunLog(Journal[LoggedRun]):
    def __init__(self, document: Path) -> None:
        super().__init__(document, "runs", LoggedRun)

    def add(self, box: str, name: str, record: RunRecord) -> None:
        failure = None
        if record.state == "failed":
            errors = [entry for entry in record.read().entries if entry.kind == "error"]
            if errors:
                failure = errors[-1].failure or Failure(errors[-1].text[:2000])
            else:
                failure = Failure("The kernel ended.")
        self.append(LoggedRun(time.time(), box, name, record.digest, record.state, failure))
