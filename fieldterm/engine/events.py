"""Sends events to the clients that asked to watch the document."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fieldterm.engine import protocol as p
from fieldterm.engine.connection import Connection

_BATCH_SECONDS = 0.04
_MAX_MISSED_ANNOUNCEMENTS = 5


@dataclass
class PendingChanges:
    """What has changed since the last batch of events."""

    boxes: bool = False
    studies: bool = False
    output_of_boxes: set[str] = field(default_factory=set)
    chats: set[str] = field(default_factory=set)


class EventPublisher:
    """Sends announcements at once, and collects changes into batches.

    `connections` is the server's own set, so it is always current. `make_events` is called when a
    batch is sent, so each event carries the newest state.
    """

    def __init__(
        self,
        connections: Iterable[Connection],
        make_events: Callable[[PendingChanges], Iterable[p.Event]],
    ) -> None:
        self._connections = connections
        self._make_events = make_events
        self._pending: PendingChanges | None = None
        self._missed_announcements = deque[str](maxlen=_MAX_MISSED_ANNOUNCEMENTS)

    def has_watchers(self) -> bool:
        return bool(self._watchers())

    def broadcast(self, event: p.Event) -> None:
        for watcher in self._watchers():
            watcher.send(event)

    def announce(self, text: str) -> None:
        """Show the user a message, or keep it for the next watcher if there is none now."""
        if self.has_watchers():
            self.broadcast(p.Announcement(text))
        else:
            self._missed_announcements.append(text)

    def send_missed_announcements(self, watcher: Connection) -> None:
        while self._missed_announcements:
            watcher.send(p.Announcement(self._missed_announcements.popleft()))

    def boxes_changed(self) -> None:
        self._batch().boxes = True

    def output_changed(self, box: str) -> None:
        self._batch().output_of_boxes.add(box)

    def studies_changed(self) -> None:
        self._batch().studies = True

    def chat_changed(self, key: str) -> None:
        self._batch().chats.add(key)

    def _watchers(self) -> list[Connection]:
        return [client for client in self._connections if client.hello and client.hello.watch]

    def _batch(self) -> PendingChanges:
        """Return the batch that is being collected. A new one is sent after a short delay."""
        if self._pending is None:
            self._pending = PendingChanges()
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._send_batch, self._pending)
        return self._pending

    def _send_batch(self, changes: PendingChanges) -> None:
        self._pending = None
        if self.has_watchers():
            for event in self._make_events(changes):
                self.broadcast(event)
