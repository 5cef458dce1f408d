"""Pushes from the watcher. Each push is a process of its own, so a slow server holds nothing up."""

import subprocess
import time
from pathlib import Path

from fieldterm.chatlog.team.settings import read_team_settings
from fieldterm.errors import FieldtermError
from fieldterm.processes import module_command

SECONDS_BETWEEN_PUSHES = 60.0
BUSY_EXIT_CODE = 75
"""Another push was running."""


class AutomaticPush:
    """Pushes when something is due and the person has turned this on, but only now and then."""

    def __init__(self, archive_folder: Path) -> None:
        self._folder = archive_folder
        self.is_due = True
        self._next_push_at = 0.0
        self._process: subprocess.Popen[str] | None = None
        self._last_problem = ""

    def poll(self) -> str:
        """Start a push, or collect one, without waiting. Returns a problem when it is new."""
        if self._process is None:
            if self.is_due and time.monotonic() >= self._next_push_at:
                return self._start()
            return ""
        if self._process.poll() is None:
            return ""
        process, self._process = self._process, None
        output, _ = process.communicate()
        self._next_push_at = time.monotonic() + SECONDS_BETWEEN_PUSHES
        if process.returncode:
            self.is_due = True
        if process.returncode in (0, BUSY_EXIT_CODE):
            return self._if_new(output.strip())
        return self._if_new(output.strip() or "The push to the team stopped unexpectedly.")

    def _start(self) -> str:
        self.is_due = False
        self._next_push_at = time.monotonic() + SECONDS_BETWEEN_PUSHES
        try:
            settings = read_team_settings(self._folder)
        except FieldtermError as error:
            return self._if_new(str(error))
        if settings.url and settings.automatic:
            self._process = subprocess.Popen(
                module_command("fieldterm.lenses.push.background", str(self._folder)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
        return ""

    def _if_new(self, problem: str) -> str:
        is_new = problem != self._last_problem
        self._last_problem = problem
        return problem if is_new else ""
