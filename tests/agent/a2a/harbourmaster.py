"""An agent that is written with the SDK alone."""

import asyncio

from a2a.helpers import new_data_part, new_task, new_text_message, new_text_part, new_url_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.tasks import TaskUpdater
from a2a.types import TaskState

from tests.agent.a2a.helpers import TOKEN


class Harbourmaster(AgentExecutor):
    """Acts on the first word of a message."""

    def __init__(self):
        self.heard, self.cancelled = [], 0

    async def execute(self, context, event_queue):
        self.heard.append((context.get_user_input(), context.context_id, context.task_id))
        word = context.get_user_input().removeprefix("Your task: ").split()[0]
        if word == "hello":
            await event_queue.enqueue_event(new_text_message("Ahoy", context_id=context.context_id))
            return
        ids = context.task_id, context.context_id
        if context.current_task is None:
            await event_queue.enqueue_event(new_task(*ids, TaskState.TASK_STATE_WORKING))
        task = TaskUpdater(event_queue, *ids)
        if word == "wait":
            await asyncio.Event().wait()
        elif word == "ask":
            await task.requires_input(task.new_agent_message([new_text_part("Which port?")]))
        elif word == "fail":
            await task.failed(task.new_agent_message([new_text_part(f"Fog, {TOKEN}")]))
        else:
            await task.add_artifact([new_text_part("High at")], "tide")
            await task.add_artifact([new_text_part(" noon.")], "tide", append=True)
            if word == "chart":
                chart = new_url_part("https://charts.invalid/1", filename="chart.png")
                await task.add_artifact([new_data_part({"port": "Dover"}), chart])
            await task.complete()

    async def cancel(self, context, event_queue):
        self.cancelled += 1
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
