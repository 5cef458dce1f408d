"""Turns each A2A message into a task: a turn of the agent, or the delivery of mail."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from hashlib import blake2b

from a2a.helpers import new_task, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, TaskState
from google.protobuf.json_format import MessageToDict, MessageToJson

from fieldterm.agent.a2a.envelope import MAIL_EXTENSION
from fieldterm.engine.a2a.mail import receive_mail
from fieldterm.engine.a2a.turns import ServedAgent, ServedTurn
from fieldterm.errors import FieldtermError, describe

MAX_OPEN_TASKS = 8
"""This also ends a circle of agents that hand a task on to each other."""
MAX_MESSAGE_CHARS = 200_000


class Executor(AgentExecutor):
    def __init__(self, agent: ServedAgent) -> None:
        self._agent = agent
        self._context_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._open_tasks = 0

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task, message = _updater(context, event_queue), context.message
        assert message
        if context.current_task is None:
            submitted = TaskState.TASK_STATE_SUBMITTED
            await event_queue.enqueue_event(
                new_task(task.task_id, task.context_id, submitted, history=[message])
            )
        try:
            if MAIL_EXTENSION in message.metadata:
                mail = MessageToDict(message.metadata)[MAIL_EXTENSION]
                await asyncio.to_thread(receive_mail, mail)
                await _set_status(task, TaskState.TASK_STATE_COMPLETED, "Delivered.")
                return
            text = _checked_text(message)
            if self._open_tasks >= MAX_OPEN_TASKS:
                raise FieldtermError(f"{MAX_OPEN_TASKS} tasks are open already. Try again later.")
        except (FieldtermError, OSError) as error:
            await _set_status(task, TaskState.TASK_STATE_REJECTED, describe(error))
            return
        self._open_tasks += 1
        try:
            async with self._context_locks[task.context_id]:
                await _cancelled_only_once(self._run_turn(task, text))
        finally:
            self._open_tasks -= 1

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The SDK then cancels `execute`, which stops the turn."""
        await _updater(context, event_queue).cancel()

    async def _run_turn(self, task: TaskUpdater, text: str) -> None:
        await task.start_work()
        turn = ServedTurn(
            self._agent, lambda progress: _set_status(task, TaskState.TASK_STATE_WORKING, progress)
        )
        try:
            result = await turn.run(_chat_key(task.context_id), text)
        except (FieldtermError, OSError) as error:
            await _set_status(task, TaskState.TASK_STATE_FAILED, await turn.redact(describe(error)))
            return
        if result.ending == "asked":
            await _set_status(task, TaskState.TASK_STATE_INPUT_REQUIRED, result.reply)
            return
        if result.reply:
            await task.add_artifact([new_text_part(result.reply)], name="reply", last_chunk=True)
        if result.ending == "stopped":
            await _set_status(task, TaskState.TASK_STATE_CANCELED, "Its owner stopped the turn.")
        elif result.problem:
            await _set_status(task, TaskState.TASK_STATE_FAILED, result.problem)
        else:
            await task.complete()


async def _cancelled_only_once(work: Coroutine[None, None, None]) -> None:
    """The SDK cancels again and again, which would cut short the request that stops the turn."""
    running = asyncio.create_task(work)
    try:
        await asyncio.shield(running)
    finally:
        running.cancel()
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])


def _chat_key(context_id: str) -> str:
    """Return a key like those of `new_client_chat`, which is the same after a restart."""
    return f"(a2a-{blake2b(context_id.encode(), digest_size=6).hexdigest()})"


def _updater(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(event_queue, context.task_id, context.context_id)


async def _set_status(task: TaskUpdater, state: TaskState, text: str) -> None:
    await task.update_status(state, task.new_agent_message([new_text_part(text)]))


def _checked_text(message: Message) -> str:
    texts = []
    for part in message.parts:
        if part.HasField("text"):
            texts.append(part.text)
        elif part.HasField("data"):
            texts.append(MessageToJson(part.data, ensure_ascii=False))
        else:
            raise FieldtermError("This agent takes text and JSON, but no files.")
    text = "\n".join(texts)
    if not text.strip():
        raise FieldtermError("The message is empty.")
    if len(text) > MAX_MESSAGE_CHARS:
        raise FieldtermError(f"The message has over {MAX_MESSAGE_CHARS:,} characters.")
    return text
