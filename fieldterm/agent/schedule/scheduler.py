"""Sends a document's scheduled messages when they are due, each of them once."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.mail.message import Message
from fieldterm.agent.schedule.chats import Chats, Mailbox
from fieldterm.agent.schedule.records import Scheduled, ScheduleStore, installation_id
from fieldterm.chatlog.sources.own.records import FOLDER
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger

MAX_WAIT_SECONDS = 60.0
"""The event loop's clock stands still while the machine sleeps, so no wait is longer."""
RETRY_SECONDS = 60.0


class Failure(NamedTuple):
    time: float
    problem: str


class Scheduler:
    """The files are the truth. They are read at each sweep, so removing one cancels it."""

    def __init__(self, document: Path, chats: Chats) -> None:
        self.clock: Callable[[], float] = time.time
        self.store = ScheduleStore(document)
        self.owner = installation_id()
        self.chats = chats
        self.failures: dict[str, Failure] = {}
        self.queued: set[str] = set()
        """The ids of the records whose notes are due, and wait in their chat's queue."""
        self._document = document
        self._records: list[Scheduled] = []
        self._changed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def upcoming(self) -> list[Scheduled]:
        """The records that the timer has yet to act on."""
        return [record for record in self._records if record.id not in self.queued]

    def records_of(self, key: str) -> list[Scheduled]:
        self._reload()
        return [record for record in self._records if record.chat == key]

    def start(self) -> None:
        # The timer outlives the turn that starts it, so it must not inherit that turn's identity.
        self._task = asyncio.create_task(self._run(), context=Context())

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    def save(self, record: Scheduled) -> None:
        self.store.write(record)
        self._reload()
        self._changed.set()

    def cancel(self, record: Scheduled) -> None:
        self.store.remove(record)
        self._withdraw(record)
        self._reload()

    def catch_up(self) -> None:
        """Queue the notes that are due, for a turn to see. The timer sends the other messages."""
        self._reload()
        for record in self._due():
            if not record.to:
                self._attempt(record, self._queue_note)
        self._changed.set()

    async def sweep(self) -> None:
        self._reload()
        for record in self._due():
            if record not in self.upcoming:  # It was dealt with while an earlier one was sent.
                continue
            if not record.to:
                self._attempt(record, self._queue_note)
                continue
            try:
                await self._send_mail(record)
            except Exception as error:
                self._fail(record, error)
            else:
                self._attempt(record, self._advance)

    def seconds_to_wait(self) -> float:
        now = self.clock()
        waits = [self._next_try(record, now) - now for record in self.upcoming]
        return max(0, min([MAX_WAIT_SECONDS, *waits]))

    async def _run(self) -> None:
        while True:
            self._changed.clear()
            try:
                await self.sweep()
                seconds = self.seconds_to_wait()
            except OSError:
                logger().exception("The schedule could not be read")
                seconds = RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    def _reload(self) -> None:
        records = []
        for record in self.store.read().records:
            if record.owner != self.owner:
                continue
            if self._is_chat_deleted(record):
                with suppress(OSError):  # The next sweep tries again.
                    self.store.remove(record)
            else:
                records.append(record)
        before, self._records = self._records, records
        kept_ids = {record.id for record in records}
        for record in before:
            if record.id not in kept_ids:
                self._withdraw(record)
        for key in {record.chat for record in set(before) ^ set(records)}:
            self.chats.on_change(key)

    def _is_chat_deleted(self, record: Scheduled) -> bool:
        if record.box and not self.chats.has_box(record.box):
            return True
        return not (self._document / FOLDER / f"{record.chat}.jsonl").exists()

    def _due(self) -> list[Scheduled]:
        now = self.clock()
        return [record for record in self.upcoming if self._next_try(record, now) <= now]

    def _next_try(self, record: Scheduled, now: float) -> float:
        failure = self.failures.get(record.id)
        if failure and failure.time <= now:  # Otherwise the clock was set back.
            return max(record.due, failure.time + RETRY_SECONDS)
        return record.due

    def _attempt(self, record: Scheduled, action: Callable[[Scheduled], None]) -> None:
        try:
            action(record)
        except Exception as error:
            self._fail(record, error)

    def _fail(self, record: Scheduled, error: Exception) -> None:
        if not isinstance(error, FieldtermError | OSError):
            logger().exception("A scheduled message could not be sent")
        self.queued.discard(record.id)
        self.failures[record.id] = Failure(self.clock(), describe(error))

    def _queue_note(self, record: Scheduled) -> None:
        """The record stays until its note is in the log, so no crash loses or repeats it."""
        mailbox = self.chats.mailbox(record.chat)
        message = replace(_message(record, mailbox), kind="schedule", to=mailbox.address)
        self.queued.add(record.id)
        mailbox.incoming.put(message, partial(self._attempt, record, self._advance))

    async def _send_mail(self, record: Scheduled) -> None:
        """A repeat is skipped while the one before it is unread."""
        if record.every:
            unread = await asyncio.to_thread(Inbox(record.to).messages)
            if any(message.id.startswith(f"{record.id}-") for message in unread):
                return
        await self.chats.send(_message(record, self.chats.mailbox(record.chat)))

    def _advance(self, record: Scheduled) -> None:
        """Move a record that has been sent to its next time, or remove it."""
        self.queued.discard(record.id)
        self.failures.pop(record.id, None)
        if self.store.current(record) == record:  # It may have been cancelled meanwhile.
            if due := record.next_due(self.clock()):
                self.store.write(replace(record, due=due))
            else:
                self.store.remove(record)
        self._reload()
        self._changed.set()

    def _withdraw(self, record: Scheduled) -> None:
        self.failures.pop(record.id, None)
        if record.id in self.queued:
            self.queued.remove(record.id)
            self.chats.mailbox(record.chat).incoming.withdraw(record.message_id)


def _message(record: Scheduled, sender: Mailbox) -> Message:
    return Message(
        id=record.message_id,
        sender=sender.address,
        sender_name=sender.name,
        to=record.to,
        text=record.text,
        time=record.due,
        hops=record.hops,
        from_archive=record.from_archive,
    )
