"""The requests about what is going on in the kernel: its variables, and its calls of `input()`."""

from fieldterm.engine.protocol.frames import Request, WriteRequest
from fieldterm.notebook.model import Question, Variable


class ListVariables(WriteRequest[list[Variable]], tag="list_variables"):
    """It works while a box runs. It calls each value's `__repr__`, and so counts as a run."""

    box: str = ""
    """The box whose own and inherited variables are wanted; empty for those of every box."""


class ReadQuestion(Request[Question | None], tag="read_question"):
    """Returns what the running box is asking with `input()`, if anything."""


class AnswerQuestion(WriteRequest[None], tag="answer_question"):
    question: str
    """The question's `id`."""
    text: str | None = None
    """None ends the input, which raises EOFError in the box."""


KernelRequest = ListVariables | ReadQuestion | AnswerQuestion
