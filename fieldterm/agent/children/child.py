"""One child, from its first message to each report of its end, whatever runs it."""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Any, Literal

from msgspec.structs import replace

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.children.output import (
    Answer,
    kept_part,
    output_page,
    schema_problem,
    without_fence,
)
from fieldterm.agent.children.parent import Parent
from fieldterm.agent.children.remote import RemoteChild
from fieldterm.agent.mail.message import Message
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import JsonObject, ToolContext
from fieldterm.blobs import read_blob, store_blob
from fieldterm.chatlog.sources.own import records as r
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.text import clean_text

Sender = Literal["parent", "person"]
ENGINE_STOPPED = "The engine stopped while it worked."


class Child(ABC):
    def __init__(self, parent: Parent, record: r.Child) -> None:
        self.parent = parent
        self.record = record
        if record.state in ("queued", "running"):
            self.record = replace(record, state="failed", problem=ENGINE_STOPPED)
        self.is_awaited = False
        """A call of the parent's will take the result, so no message is sent."""
        self.task: asyncio.Task[None] | None = None
        self._queue: list[str] = []
        self._is_wake = False

    @abstractmethod
    def open(self) -> None:
        """Prepare a new child for its first message."""

    @abstractmethod
    async def _ask(self, text: str) -> Answer:
        """Give the child a message, and wait for it to end."""

    @abstractmethod
    def _slots(self) -> asyncio.Semaphore:
        """Return what limits how many such children run at once."""

    @abstractmethod
    async def approve(self, text: str, context: ToolContext) -> None:
        """Raise FieldtermError if the parent may not send this."""

    @abstractmethod
    async def _stop(self) -> None:
        """End whatever goes on after the child's task has been cancelled."""

    @property
    def is_working(self) -> bool:
        return self.record.state in ("queued", "running")

    def info(self) -> ChildInfo:
        record = self.record
        return ChildInfo(
            id=record.id,
            type=record.agent,
            title=record.title,
            state=record.state,
            chat=record.chat,
            started=record.started,
            ended=record.ended,
            rounds=record.rounds,
            tokens=record.tokens,
            cost=record.cost,
            problem=record.problem,
        )

    def latest_steps(self, context: ToolContext) -> list[str]:
        return []

    def output(self) -> str:
        stored = read_blob(self.parent.host.folder, self.record.output) or b""
        return stored.decode(errors="replace")

    def result(self, offset: int = 0) -> JsonObject:
        """Return what the parent's model is told."""
        record = self.record
        data: JsonObject = {"id": record.id, "title": record.title, "state": self.info().state}
        if self.is_working:
            return data
        if record.problem:
            data["error"] = record.problem
        elif not record.has_replied:
            data["note"] = prompt_from("children.md", "no_reply")
        if text := self.output():
            data |= output_page(text, offset, self.parent.redactor())
        return data

    def start(self, request: str) -> None:
        """Queue a message, and see to it that the child runs."""
        self.check_can_wake()
        if not self.is_working:
            self._is_wake = bool(self.record.ended)
            self._save(state="queued", ended=0.0, problem="")
            self.task = asyncio.create_task(self._run())
        self._queue.append(request)

    def send(self, text: str, sender: Sender, from_archive: bool) -> None:
        self.record = replace(self.record, from_archive=self.record.from_archive or from_archive)
        phrase = "message" if sender == "parent" else "from_person"
        self.start(prompt_from("children.md", phrase, text=text))

    def check_can_wake(self) -> None:
        if self.record.state == "retired":
            raise FieldtermError(f"{self.record.id} is retired: {self.record.problem}")
        if self.parent.is_closed:
            raise FieldtermError("The engine is stopping.")

    async def cancel(self, tells_parent: bool = False) -> None:
        task = self.task
        if task and not task.cancelling():
            task.cancel()
            await asyncio.wait([task])
        await self._stop()
        if self.is_working and task is self.task:
            self._finish(Answer(was_stopped=True), tells_parent)

    async def _run(self, first: "asyncio.Future[Answer] | None" = None) -> None:
        """`first` is the answer to a turn that has begun without us, as one that mail starts."""
        try:
            answer = await self._checked(await first) if first else Answer()
            while self._queue and not (answer.problem or answer.was_stopped):
                async with self._slots():
                    self._save(state="running")
                    text, self._queue = "\n\n".join(self._queue), []
                    answer = await self._checked(await self._ask(text))
        except Exception as error:
            if not isinstance(error, FieldtermError | OSError):
                logger().exception("A sub-agent failed")
            answer = Answer(problem=describe(error))
        self._finish(answer, tells_parent=True)

    async def _checked(self, answer: Answer) -> Answer:
        """An answer to the task that misses its schema gets one more try."""
        schema = self.record.schema
        if not schema or self._is_wake:
            return answer
        for is_last_try in (False, True):
            if answer.problem or answer.was_stopped:
                break
            answer = answer._replace(text=without_fence(answer.text))
            problem = await asyncio.to_thread(schema_problem, answer.text, schema)
            if not problem:
                break
            if is_last_try:
                return answer._replace(problem=f"Its reply does not fit the schema: {problem}")
            self.record = replace(
                self.record, from_archive=self.record.from_archive or answer.from_archive
            )
            answer = await self._ask(prompt_from("children.md", "missed_schema", problem=problem))
        return answer

    def _finish(self, answer: Answer, tells_parent: bool) -> None:
        host, parent = self.parent.host, self.parent
        self._queue = []
        problem, output = answer.problem, ""
        try:
            if answer.text:
                text = kept_part(clean_text(host.secrets.hide(answer.text)), parent.redactor())
                output = store_blob(host.folder, text.encode(), ".md").name
        except OSError as error:
            problem = f"Its output could not be stored: {describe(error)}"

        state: r.ChildState = "done"
        if answer.was_stopped and parent.is_closed:
            state, problem = "failed", ENGINE_STOPPED
        elif answer.was_stopped:
            state = "cancelled"
        elif problem:
            state = "retired" if self._is_wake and not answer.text else "failed"
        info = self.info()
        self._save(
            state=state,
            ended=time.time(),
            problem=clean_text(host.secrets.hide(problem)),
            output=output,
            has_replied=answer.has_replied,
            from_archive=self.record.from_archive or answer.from_archive,
            rounds=info.rounds,
            tokens=info.tokens,
            cost=info.cost,
        )
        if tells_parent and not (self.is_awaited or parent.is_closed):
            self._tell_parent()

    def _tell_parent(self) -> None:
        record, tree = self.record, self.parent.log.tree
        if all(entry.step.id != record.node for entry in tree.path_to(tree.head)):
            return  # The chat has gone on to a branch that never started this child.
        result = self.result()
        lines = [result[key] for key in ("error", "note", "output", "more") if key in result]
        message = Message(
            kind="child",
            sender=record.id,
            sender_name=record.title,
            text="\n".join([f"State: {record.state}", *lines]),
            from_archive=record.from_archive,
            wakes=record.state != "cancelled",
        )
        self.parent.incoming.put(message)

    def _save(self, **changes: Any) -> None:
        self.record = replace(self.record, **changes)
        self.parent.log.append_or_defer(self.record, sync=not self.is_working)


class OutsideChild(Child):
    """A child that another program runs. `remote` is None once the engine has been restarted."""

    def __init__(self, parent: Parent, record: r.Child, remote: RemoteChild | None) -> None:
        super().__init__(parent, record)
        self._remote = remote
        if remote is None:
            problem = self.record.problem or "Its conversation ended when the engine stopped."
            self.record = replace(self.record, state="retired", problem=problem)

    def open(self) -> None:
        """The first message makes the connection."""

    async def approve(self, text: str, context: ToolContext) -> None:
        self.check_can_wake()
        assert self._remote
        await self._remote.approve(text, context)

    async def _ask(self, text: str) -> Answer:
        assert self._remote
        return Answer(await self._remote.ask(text))

    def _slots(self) -> asyncio.Semaphore:
        return self.parent.slots(is_local=False)

    async def _stop(self) -> None:
        pass
