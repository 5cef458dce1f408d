"""A document's schedule. Its scheduler is imported only once there is something to schedule."""

from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.agent.schedule.chats import Chats
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.notebook.locations import schedule_folder

if TYPE_CHECKING:
    from fieldterm.agent.schedule.scheduler import Scheduler


class DocumentSchedule:
    def __init__(self, document: Path, chats: Chats) -> None:
        self._document = document
        self._chats = chats
        self._scheduler: Scheduler | None = None
        self._is_closed = False

    def scheduler(self) -> "Scheduler":
        """Return the scheduler, whose timer runs from the first call."""
        if self._scheduler is None:
            from fieldterm.agent.schedule.scheduler import Scheduler

            self._scheduler = Scheduler(self._document, self._chats)
            if not self._is_closed:
                self._scheduler.start()
        return self._scheduler

    def catch_up(self) -> None:
        """Act on what is due. Call this when the engine starts, and before each turn."""
        try:
            if schedule_folder(self._document).exists():
                self.scheduler().catch_up()
        except (FieldtermError, OSError):  # The turn goes on, and `/schedule` shows the error.
            logger().exception("The schedule could not be read")

    def count(self, key: str | None = None) -> int:
        """Count one chat's messages that are yet to be sent, or those of every chat."""
        upcoming = self._scheduler.upcoming if self._scheduler else []
        return sum(key in (None, record.chat) for record in upcoming)

    def close(self) -> None:
        self._is_closed = True
        if self._scheduler:
            self._scheduler.close()
