"""Holds the question of a box's `input()` until a client answers it."""

import asyncio
import uuid
from collections.abc import Callable

from fieldterm.errors import FieldtermError
from fieldterm.notebook.model import Question

_MAX_PROMPT_CHARS = 2000
_NOBODY_THERE = (
    "input() has nobody to ask. It asks only during a run that a person started, in the app or"
    " with `fieldterm box run`"
)
_END_OF_INPUT = "input() got no answer, because the input has ended"


class Questions:
    """One box runs at a time, so there is at most one question."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.pending: Question | None = None
        self._on_change = on_change
        self._box = ""
        self._answered_by = ""
        self._answer: asyncio.Future[str | None] | None = None

    def begin_run(self, box: str, answered_by: str) -> None:
        """Let this box ask, if `answered_by` names a client."""
        self._box = box
        self._answered_by = answered_by

    def end_run(self) -> None:
        self._answered_by = ""
        self._settle(None)

    def asked_by(self, box: str) -> Question | None:
        return self.pending if self.pending and self.pending.box == box else None

    async def ask(self, box: str, prompt: str, hidden: bool) -> dict[str, str]:
        """Wait for the answer, and return it in the form that kernel/prompts.py expects."""
        if box != self._box or not self._answered_by:
            return {"problem": _NOBODY_THERE}
        self._settle(None)  # The box may have given up an earlier question.
        prompt = prompt[-_MAX_PROMPT_CHARS:]
        self.pending = Question(uuid.uuid4().hex, box, prompt, hidden, self._answered_by)
        self._answer = asyncio.get_running_loop().create_future()
        self._on_change()
        text = await self._answer
        return {"problem": _END_OF_INPUT} if text is None else {"text": text}

    def answer(self, question: str, text: str | None) -> None:
        if self.pending is None or self.pending.id != question:
            raise FieldtermError("The box is no longer waiting for that answer.")
        self._settle(text)

    def _settle(self, text: str | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(text)
            self.pending = None
            self._on_change()
