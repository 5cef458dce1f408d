"""The record, the log and the folder of each attempt, under a document's `studies/` folder."""

import os
import re
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from msgspec import Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.studies.fingerprints import walk_files
from fieldterm.studies.storage import STUDIES_FOLDER, read_stored, write_stored
from fieldterm.studies.types import Attempt

INTERRUPTED_MESSAGE = "The engine stopped while it ran."
_ATTEMPT_ID = re.compile(r"[A-Za-z]\w{0,39}\.[A-Za-z]\w{0,39}\.[1-9][0-9]{0,8}", re.ASCII)
_LOG_TAIL_BYTES = 8000
_MAX_FILES_LISTED = 50


class _AttemptFile(Struct):
    attempt: Attempt


class AttemptHistory:
    """All of a document's attempts, loaded from disk once and then kept up to date."""

    def __init__(self, document: Path, warn: Callable[[str], None]) -> None:
        self._root = document / STUDIES_FOLDER
        self.attempts: dict[str, Attempt] = {}
        """The attempts by id. Within each stage, the oldest comes first."""
        paths = {f"{path.parent.name}.{path.stem}": path for path in self._root.glob("*/*.json")}
        self._used_ids = set(filter(_ATTEMPT_ID.fullmatch, paths))
        for attempt_id in sorted(self._used_ids, key=_attempt_number):
            try:
                self._load(attempt_id, paths[attempt_id])
            except (FieldtermError, OSError) as error:
                warn(f"An attempt is left out: {describe(error)}")

    def latest(self, stage: str) -> Attempt | None:
        for attempt in reversed(self.attempts.values()):
            if attempt.stage == stage:
                return attempt
        return None

    def find(self, name: str) -> Attempt:
        """Return the attempt with this id, or the latest attempt of the stage with this name."""
        if attempt := self.attempts.get(name) or self.latest(name):
            return attempt
        latest_ids = {attempt.stage: attempt.id for attempt in self.attempts.values()}.values()
        hint = f"The latest are {', '.join(latest_ids)}." if latest_ids else "None has started."
        raise FieldtermError(f"There is no attempt '{name[:80]}'. {hint}")

    def new_id(self, stage: str) -> str:
        """Return an id that no record has, even an unreadable one, and that no folder has."""
        ids = (each for each in self._used_ids if each.rpartition(".")[0] == stage)
        number = max(map(_attempt_number, ids), default=0) + 1
        while os.path.lexists(self.folder(f"{stage}.{number}")):
            number += 1
        return f"{stage}.{number}"

    def folder(self, attempt_id: str) -> Path:
        study, _, stage_and_number = attempt_id.partition(".")
        return self._root / study / stage_and_number

    def log_path(self, attempt_id: str) -> Path:
        return Path(f"{self.folder(attempt_id)}.log")

    def save(self, attempt: Attempt) -> None:
        write_stored(Path(f"{self.folder(attempt.id)}.json"), _AttemptFile(attempt))
        self.attempts[attempt.id] = attempt
        self._used_ids.add(attempt.id)

    def has_folder(self, attempt: Attempt) -> bool:
        folder = self.folder(attempt.id)
        return not attempt.pruned and folder.is_dir() and not folder.is_symlink()

    def list_files(self, attempt: Attempt) -> list[str]:
        if not self.has_folder(attempt):
            return []
        return [name for name, _ in islice(walk_files(self.folder(attempt.id)), _MAX_FILES_LISTED)]

    def read_log_tail(self, attempt: Attempt) -> str:
        log = self.log_path(attempt.id)
        if log.is_symlink() or not log.is_file():
            return ""
        start = max(0, log.stat().st_size - _LOG_TAIL_BYTES)
        with log.open("rb") as file:
            file.seek(start)
            tail = file.read(_LOG_TAIL_BYTES).decode(errors="replace")
        return f"…{tail}" if start else tail

    def size_on_disk(self, attempt: Attempt) -> int:
        paths = [self.log_path(attempt.id)]
        for parent, _, names in os.walk(self.folder(attempt.id)):
            paths += [Path(parent, name) for name in names]
        return sum(path.lstat().st_size for path in paths if os.path.lexists(path))

    def remove_files(self, attempt: Attempt) -> None:
        """Remove an attempt's log and folder. Its record stays."""
        self.log_path(attempt.id).unlink(missing_ok=True)
        folder = self.folder(attempt.id)
        if folder.is_symlink():
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)

    def _load(self, attempt_id: str, path: Path) -> None:
        if path.parent.is_symlink():
            return
        attempt = read_stored(path, _AttemptFile).attempt
        attempt.id = attempt_id
        if attempt.state == "running":
            attempt.state = "interrupted"
            attempt.message = INTERRUPTED_MESSAGE
        self.attempts[attempt_id] = attempt


def _attempt_number(attempt_id: str) -> int:
    return int(attempt_id.rpartition(".")[2])
