"""The queue of one chat: it runs one turn at a time, and holds what is typed meanwhile."""

import asyncio
import time
from collections.abc import Callable, Mapping

from fieldterm.agent.commands import Commands, parse_command
from fieldterm.agent.compaction.commands import SummaryJob
from fieldterm.agent.events import Activity, Event, TurnEvent
from fieldterm.agent.loop import run_turn
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import NO_MODEL, Models
from fieldterm.agent.session import Session
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.types import AgentStatus, Permissions, TurnEnd, TurnResult, WaitsFor
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sources.own import records as r
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger
from fieldterm.settings import load_settings


class Conversation:
    def __init__(self, session: Session, commands: Commands, on_change: Callable[[], None]) -> None:
        self.session = session
        self.commands = commands
        self.log = session.log
        self.models = Models()
        self.permissions = Permissions()
        """This and `models` came with the latest message. The next turn uses them."""
        self.is_calling_tool = False
        self.last_end: TurnEnd | None = None
        self._on_change = on_change
        self._activity = ""
        self._activity_began = 0.0
        """On the approvals' clock, which stands still while a person decides."""
        self._waiting_until = 0.0
        self._waits_for: WaitsFor = ""
        self._submit_lock = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None
        self._cancel_reason: r.Ending = "stopped"
        self._is_ending = False
        self._delivered: list[asyncio.Future[TurnResult]] = []
        """A future for each message that the running turn has been given."""
        self._queued: list[asyncio.Future[TurnResult]] = []
        self.options_for_mail: Callable[[Message], tuple[Models, Permissions]]
        """Chooses the models and permissions of a turn that a message starts."""
        self.options_for_mail = lambda message: (self.models, self.permissions)
        self._mail_task: asyncio.Task[None] | None = None
        session.jobs.on_end = self._wake_for_jobs
        session.incoming.listeners.append(lambda message: self.check_mail())

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    @property
    def status(self) -> AgentStatus:
        activity = self._activity
        if self.session.secrets.is_waiting_for_rules:
            activity = "preparing the rules that find secrets"
        elif self.is_busy and not activity:
            activity = "starting"
        seconds = self.session.approvals.clock() - self._activity_began
        return AgentStatus(
            activity=activity,
            until=self._waiting_until,
            waits_for=self._waits_for,
            approval=self.session.approvals.pending,
            mode=self.session.approvals.mode,
            awaiting=self.log.tree.awaited is not None,
            jobs=len(self.session.jobs.running),
            scheduled=self.session.host.schedule.count(self.session.key),
            children=len(self.session.children.working),
            since=time.time() - seconds if self._activity else 0.0,
        )

    def tools(self) -> dict[str, Tool]:
        return self.session.tools.by_name()

    async def say(
        self,
        text: str,
        models: Models,
        permissions: Permissions,
        files: Mapping[str, str] | None = None,
    ) -> TurnResult:
        """Run a slash command, or send a message and wait for the turn that answers it."""
        text = self._hide_secrets(text.strip(), models)
        if not text:
            raise FieldtermError("The message is empty.")
        job: SummaryJob | None = None
        async with self._submit_lock:
            if not self.is_busy:
                self.session.scope = permissions.scope
                self.session.system_prompt = permissions.system_prompt
                self.session.project.reload(permissions)
                self.session.web.configure(load_settings())
            self.session.secrets.configure(self.session.scope, load_settings(), models.secrets)
            self.session.approvals.follow_flag(permissions.mode)
            if command := parse_command(text):
                outcome = await self.commands.run(command, models, self.is_busy)
                if isinstance(outcome, TurnResult):
                    return outcome
                if isinstance(outcome, SummaryJob):
                    job = outcome
                else:
                    text, models = outcome
            if job:
                answer = self._submit_job(job, models, permissions)
            elif models.label:
                text = await self.session.secrets.redact_message(text)
                if files:
                    await self._attach(files, models)
                answer = self._submit(text, models, permissions)
            else:
                raise FieldtermError(NO_MODEL)
        return await asyncio.shield(answer)

    async def say_for_box(
        self, goal: str, models: Models, permissions: Permissions, from_archive: bool
    ) -> TurnResult:
        """Run a turn that a box asked for. Cancelling this stops it.

        The goal is never a slash command or an answer, since a box must not approve anything.
        """
        async with self._submit_lock:
            request = await self._box_request(goal, models, from_archive)
            self.session.approvals.follow_flag(None)
            self.session.approvals.forget_turn()
            self._set_options(models, permissions)
            answer: asyncio.Future[TurnResult] = asyncio.get_running_loop().create_future()
            self._delivered = [answer]
            self._task = asyncio.create_task(self._run_turns([], request))
        try:
            return await asyncio.shield(answer)
        except asyncio.CancelledError:
            await self.stop()
            raise

    async def record_unstarted(self, goal: str, problem: str, from_archive: bool) -> None:
        """Log a box's goal, and why no turn could begin."""
        async with self._submit_lock:
            self.log.append(await self._box_request(goal, Models(), from_archive))
            problem = self.session.host.secrets.hide(problem)
            self.log.append(r.Note(*self.log.next_node(), "failure", problem))
            self.log.append(*self.log.tree.closing_records("failed"), sync=True)

    async def add_note(self, text: str) -> None:
        """Add a line for the person, once no turn is running."""
        while self._task:
            await asyncio.wait([self._task])
        text = self.session.host.secrets.hide(text)
        self.log.append(r.Note(*self.log.next_node(), "status", text), sync=True)

    async def _box_request(self, goal: str, models: Models, from_archive: bool) -> r.Request:
        if self.is_busy:
            raise FieldtermError("That chat is in the middle of a turn, so it was not asked.")
        self.session.secrets.configure(None, load_settings(), models.secrets)
        goal = await self.session.secrets.redact_message(self._hide_secrets(goal.strip(), models))
        return r.Request(*self.log.next_node(), goal, from_archive=from_archive)

    async def wake(
        self,
        awaited: r.Await,
        describe_outcome: Callable[[], str],
        models: Models,
        permissions: Permissions,
    ) -> None:
        """Start a turn about jobs that were awaited, once any running turn has ended.

        With no model, the outcome is only logged, and the next turn will see it.
        """
        while self.log.tree.awaited is awaited:
            async with self._submit_lock:
                running = self._task
                if running is None and self.log.tree.awaited is awaited:
                    text = self._hide_secrets(describe_outcome(), models)
                    wake = r.Wake(*self.log.next_node(), text)
                    if models.label:
                        self._set_options(models, permissions)
                        self._task = asyncio.create_task(self._run_turns([], wake))
                    else:
                        self.log.append(wake, r.End(wake.id, "done"), sync=True)
                    return
            if running:
                await asyncio.wait([running])

    async def _wake_for_jobs(self) -> None:
        """Start a turn about jobs that have ended, unless the running turn learns of them."""
        jobs = self.session.jobs
        while jobs.should_wake:
            async with self._submit_lock:
                running = self._task
                if running is None and jobs.should_wake:
                    wake = r.Wake(*self.log.next_node(), jobs.take_reports(), about_jobs=True)
                    self._set_options(self.models, self.permissions)
                    self._task = asyncio.create_task(self._run_turns([], wake))
            if running:
                await asyncio.wait([running])

    def check_mail(self) -> None:
        """See to it that what is in `session.incoming` starts a turn, if it may."""
        if self._mail_task is None or self._mail_task.done():
            self._mail_task = asyncio.create_task(self._wake_for_mail())

    async def _wake_for_mail(self) -> None:
        incoming = self.session.incoming
        while incoming.pending and not self.session.jobs.is_closed:
            async with self._submit_lock:
                if self._task is None:
                    message = incoming.waking_message()
                    if message is None or self.session.jobs.is_closed:
                        return
                    models, permissions = self.options_for_mail(message)
                    if not models.label:  # The message waits for a turn that has a model.
                        return
                    self.session.host.secrets.add(*models.api_keys())
                    self.session.approvals.forget_turn()
                    self._set_options(models, permissions)
                    wake = incoming.take_wake(message)
                    self._task = asyncio.create_task(self._run_turns([], wake))
                running = self._task
            await asyncio.wait([running])

    async def stop(self, reason: r.Ending = "stopped") -> None:
        self.session.incoming.hold()
        task = self._task
        await asyncio.sleep(0)  # A task that is cancelled before it begins cleans up nothing.
        while task and not task.done():  # A turn that is ending may be followed by another.
            if not self._is_ending:
                self._cancel_reason = reason
                self._is_ending = True
                task.cancel()
            await asyncio.wait([task], timeout=0.1)

    async def close(self) -> None:
        """End the running turn and the background jobs, since the engine is stopping."""
        self.session.jobs.is_closed = True
        self.session.children.parent.is_closed = True
        await self.stop("interrupted")
        await self.session.children.cancel_all()
        await self.session.jobs.stop_all()
        await self.session.web.close()
        await self.session.memory.close()

    async def _attach(self, files: Mapping[str, str], models: Models) -> None:
        from fieldterm.agent.attachments.storage import store_files

        host = self.session.host
        redactor = Redactor([*host.secrets.values, *models.secrets])
        stored = await asyncio.to_thread(store_files, host.folder, files, redactor)
        self.log.append(r.Attached(stored))

    def _hide_secrets(self, text: str, models: Models) -> str:
        secrets = self.session.host.secrets
        secrets.add(*models.api_keys())
        return secrets.hide(text)

    def _set_options(self, models: Models, permissions: Permissions) -> None:
        self.models = models
        self.permissions = permissions
        self.session.tools.withheld = permissions.withheld

    def _submit(
        self, text: str, models: Models, permissions: Permissions
    ) -> asyncio.Future[TurnResult]:
        answer: asyncio.Future[TurnResult] = asyncio.get_running_loop().create_future()
        self._set_options(models, permissions)
        if self.is_busy:
            self.log.append(r.Waiting(text))
            self._queued.append(answer)
            self.session.steering.notify()
            return answer
        tree = self.log.tree
        choices = {str(number): choice for number, choice in enumerate(tree.choices, 1)}
        text = choices.get(text, text)  # A number answers the agent's question.
        self._delivered = [answer]
        self._task = asyncio.create_task(self._run_turns([*tree.waiting, text]))
        return answer

    def _submit_job(
        self, job: SummaryJob, models: Models, permissions: Permissions
    ) -> asyncio.Future[TurnResult]:
        answer: asyncio.Future[TurnResult] = asyncio.get_running_loop().create_future()
        self._set_options(models, permissions)
        self._delivered = [answer]
        self._task = asyncio.create_task(self._run_turns([], job))
        return answer

    async def _run_turns(
        self, texts: list[str], first: r.Request | r.Wake | SummaryJob | None = None
    ) -> None:
        """Run turns until the queue is empty. What is too late for one turn starts the next."""
        tree = self.log.tree
        try:
            while texts or first:
                result = await self._run_turn(first or self._request(texts))
                first = None
                texts = list(tree.waiting)
                if not texts:  # A turn that is stopped or fails takes the queue with it.
                    self._mark_queue_delivered()
                    if self.permissions.attended and result.ending != "command":
                        self.last_end = TurnEnd(time.time(), result.ending)
                for answer in self._delivered:
                    answer.set_result(result)
                self._delivered, self._queued = self._queued, []
        except Exception as error:  # Such as a log that cannot be written. The senders are told.
            logger().exception("A turn could not be run")
            for answer in self._delivered + self._queued:
                answer.set_exception(error)
        finally:
            self._task = None
            self._delivered, self._queued = [], []
            self.session.tools.withheld = []
            self._show(Activity(""))

    def _request(self, texts: list[str]) -> r.Request:
        self.session.approvals.forget_turn()
        waited = bool(self.log.tree.waiting)
        return r.Request(*self.log.next_node(), "\n\n".join(texts), waited)

    async def _run_turn(self, message: r.Request | r.Wake | SummaryJob) -> TurnResult:
        self._is_ending = False
        setup = self.session.turn_setup(
            self.models, self.permissions, self._on_event, lambda: self._cancel_reason
        )
        if isinstance(message, SummaryJob):
            assert setup.compactor
            reply = await message.run(setup.compactor, setup.build_context(setup.log.warn))
            return TurnResult(self.log.tree.info().id, reply)
        return await run_turn(message, setup)

    def _on_event(self, event: Event) -> None:
        match event:
            case Activity():
                self._show(event)
            case TurnEvent.QUEUE_DELIVERED:
                self.session.approvals.forget_turn()
                self._mark_queue_delivered()
            case TurnEvent.CALL_STARTED:
                self.is_calling_tool = True
            case TurnEvent.CALL_ENDED:
                self.is_calling_tool = False
            case TurnEvent.ENDING:
                self._is_ending = True

    def _mark_queue_delivered(self) -> None:
        self._delivered += self._queued
        self._queued = []

    def _show(self, activity: Activity) -> None:
        self._activity = activity.text
        self._waits_for = activity.waits_for
        self._activity_began = self.session.approvals.clock()
        self._waiting_until = time.time() + activity.wait_seconds if activity.wait_seconds else 0.0
        self._on_change()
