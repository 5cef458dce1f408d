"""What the engine observed while the agent worked on a task.

A task's checks use this evidence, and never what the agent says that it did.
"""

from typing import Literal

from msgspec import Struct


class RecordedCall(Struct, omit_defaults=True):
    """One call to a tool."""

    tool: str
    ok: bool
    effects: tuple[str, ...] = ()
    """The effects that the tool declared at the time of the call."""
    ms: int = 0
    problem: str = ""
    """The error message, if the call failed."""
    calls: "list[RecordedCall]" = []
    """For `run_program`, the calls that the program made."""


class RecordedOutput(Struct):
    """One entry of a box's output, as plain text."""

    kind: Literal["text", "stderr", "table", "chart", "image"]
    text: str


class BoxEvidence(Struct):
    """What one box did since recording began."""

    id: str
    shown: list[RecordedOutput] = []
    """The output of all of its runs, without tracebacks."""
    last_run: str = ""
    """`ok`, or the reason why its last run does not count as ok. It is empty if it has not run."""
    capture: bytes | None = None
    """A PNG of the last image or chart of its last run."""


class Evidence(Struct):
    calls: list[RecordedCall]
    boxes: list[BoxEvidence]
    tools: list[str] = []
    """The wire name of every tool that existed at any time during the task."""


def flatten_calls(calls: list[RecordedCall]) -> list[RecordedCall]:
    """Return the calls, each followed by the calls that it made as a program."""
    flattened = []
    for call in calls:
        flattened += [call, *call.calls]
    return flattened
