"""`ask_agent`, with which a box gives the agent a task. engine/chats/box_tasks.py answers it."""

from __future__ import annotations

import asyncio
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .json_values import Record, to_json_value
from .registration import Function
from .scopes import require_scope


def asking_function(call_service: Function) -> Function:
    kernel_pid = os.getpid()

    async def ask_agent(
        goal: str,
        checks: Iterable[Any] = (),
        rounds: int = 16,
        script: Any = None,
        chat: str | None = None,
    ) -> Record:
        """Give the agent a goal in this box's chat, or in another box's, and return the result.

        `checks` are as in `fieldterm task`. `script` is a list of steps, or a file of them, to play
        in place of a model. Use it with `await`.
        """
        if os.getpid() != kernel_pid:
            raise RuntimeError("ask_agent does not work in a build or a child process")
        if isinstance(script, (str, os.PathLike)):
            script = str(Path(script).absolute())
        task = {
            "id": uuid.uuid4().hex,
            "box": require_scope().box,
            "goal": goal,
            "checks": [checks] if isinstance(checks, str) else list(checks),
            "rounds": rounds,
            "script": script,
            "chat": chat,
        }
        task = to_json_value(task, strict=True)
        try:
            return Record(await asyncio.to_thread(call_service, "agent.ask", **task))
        except asyncio.CancelledError:
            call_service("agent.cancel", id=task["id"])
            raise

    return ask_agent
