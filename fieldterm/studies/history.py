"""The records, logs and folders of attempts, under `studies/`."""

import os
import re
import shutil
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from msgspec import Struct

from fieldterm.engine.protocol import Attempt
from fieldterm.errors import FieldtermError, describe
from fieldterm.studies.declarations import FOLDER, read_stored, write_stored
from fieldterm.studies.fingerprints import files_in

CUT_OFF = "The engine stopped while it ran."
_ID = re.compile(r"[A-Za-z]\w{0,39}\.[A-Za-z]\w{0,39}\.[1-9][0-9]{0,8}", re.ASCII)
_LOG_SHOWN, _FILES_SHOWN = 8000, 50


class _File(Struct):
    attempt: Attempt


class AttemptHistory:
    def __init__(self, document: Path, warn: Callable[[str], None]) -> None:
        self._root = document / FOLDER
        self.attempts: dict[str, Attempt] = {}
        """Within a stage, oldest first."""
        found = {f"{path.parent.name}.{path.stem}": path for path in self._root.glob("*/*.json")}
        self._taken = {name for name in found if _ID.fullmatch(name)}
        for name in sorted(self._taken, key=lambda name: int(name.rpartition(".")[2])):
            if found[name].parent.is_symlink():
                continue
            try:
                attempt = self.attempts[name] = read_stored(found[name], _File).attempt
            except (FieldtermError, OSError) as error:
                warn(f"An attempt is left out: {describe(error)}")
                continue
            attempt.id = name
            if attempt.state == "running":
                attempt.state, attempt.message = "interrupted", CUT_OFF

    def of(self, stage: str) -> list[Attempt]:
        """Newest first."""
        return [a for a in reversed(self.attempts.values()) if a.stage == stage]

    def find(self, name: str) -> Attempt:
        """An attempt's id, or a stage for its latest."""
        if found := self.attempts.get(name) or next(iter(self.of(name)), None):
            return found
        latest = {attempt.stage: attempt.id for attempt in self.attempts.values()}
        known = f"The latest are {', '.join(latest.values())}." if latest else "None has started."
        raise FieldtermError(f"There is no attempt '{name[:80]}'. {known}")

    def new_id(self, stage: str) -> str:
        """Past those that cannot be read too, and past any folder that has lost its record."""
        names = (name.rpartition(".") for name in self._taken)
        number = max((int(last) for first, _, last in names if first == stage), default=0) + 1
        while os.path.lexists(self.folder(f"{stage}.{number}")):
            number += 1
        return f"{stage}.{number}"

    def folder(self, attempt: str) -> Path:
        return self._root.joinpath(*attempt.split(".", 1))

    def log(self, attempt: str) -> Path:
        return Path(f"{self.folder(attempt)}.log")

    def save(self, attempt: Attempt) -> None:
        write_stored(Path(f"{self.folder(attempt.id)}.json"), _File(attempt))
        self.attempts[attempt.id] = attempt
        self._taken.add(attempt.id)

    def has_folder(self, attempt: Attempt) -> bool:
        folder = self.folder(attempt.id)
        return not attempt.pruned and folder.is_dir() and not folder.is_symlink()

    def files(self, attempt: Attempt) -> list[str]:
        found = files_in(self.folder(attempt.id)) if self.has_folder(attempt) else iter(())
        return [name for name, _ in islice(found, _FILES_SHOWN)]

    def end_of_log(self, attempt: Attempt) -> str:
        if (log := self.log(attempt.id)).is_symlink() or not log.is_file():
            return ""
        with log.open("rb") as file:
            file.seek(start := max(0, log.stat().st_size - _LOG_SHOWN))
            return "…" * bool(start) + file.read(_LOG_SHOWN).decode(errors="replace")

    def size(self, attempt: Attempt) -> int:
        walked = os.walk(self.folder(attempt.id))
        paths = [Path(parent, name) for parent, _, names in walked for name in names]
        return sum(p.lstat().st_size for p in (*paths, self.log(attempt.id)) if os.path.lexists(p))

    def remove_files(self, attempt: Attempt) -> None:
        self.log(attempt.id).unlink(missing_ok=True)
        if (folder := self.folder(attempt.id)).is_symlink():
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)
