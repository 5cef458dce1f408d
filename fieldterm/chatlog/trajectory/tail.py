"""Following a chat that is still being written."""

from typing import NamedTuple

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.run import apply_scan, ignore_progress, index_lock
from fieldterm.chatlog.indexing.scan import scan_files
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.trajectory.rows import Row, build_trajectory
from fieldterm.errors import FieldtermError

POLL_SECONDS = 0.5


class Changes(NamedTuple):
    rows: list[Row]
    """The new rows, and the earlier calls that have ended since they were reported."""
    rewound_to: int | None = None
    """If the chat has moved to another branch, the number of the last row that still stands."""


class Tail:
    def __init__(self, archive: Archive, chat: Chat) -> None:
        if archive.get(chat.info.id) is None:
            raise FieldtermError("Only a chat can be followed, not a lens or a series.")
        self._archive = archive
        self.trajectory = build_trajectory(chat)
        self._reported = [_state(row) for row in self.trajectory.rows]
        self._is_holding_last_row = False

    def poll(self) -> Changes:
        """Read the chat's file if it has changed, and return what has not been reported yet."""
        has_changed = self._reload()
        if not has_changed and not self._is_holding_last_row:
            return Changes([])
        rows = self.trajectory.rows
        # Text may still be streaming in, so it is reported once it has stood still for a poll.
        self._is_holding_last_row = (
            has_changed
            and len(rows) > len(self._reported)
            and rows[-1].block.kind in ("reply", "thinking")
        )
        return self._report(rows[:-1] if self._is_holding_last_row else rows)

    def _reload(self) -> bool:
        archive = self._archive
        chat = self.trajectory.chat
        found = scan_files(archive, [chat.info.path])
        if found.changed:
            with index_lock(archive):
                # Another indexer may have read the file while we waited for the lock.
                apply_scan(archive, scan_files(archive, [chat.info.path]), ignore_progress)
        info = archive.get(chat.info.id)
        if info is None:
            raise FieldtermError(f"{chat.info.name} is no longer in the archive.")
        if info == chat.info:
            return False
        self.trajectory = build_trajectory(archive.load(info.id, chat))
        return True

    def _report(self, rows: list[Row]) -> Changes:
        before, self._reported = self._reported, [_state(row) for row in rows]
        kept = 0
        for old, new in zip(before, self._reported, strict=False):
            if old.address != new.address:
                break
            kept += 1
        ended = [row for row, old in zip(rows[:kept], before, strict=False) if _state(row) != old]
        return Changes(ended + rows[kept:], kept if kept < len(before) else None)


class _RowState(NamedTuple):
    address: str
    outcome: str


def _state(row: Row) -> _RowState:
    return _RowState(row.block.address, row.outcome)
