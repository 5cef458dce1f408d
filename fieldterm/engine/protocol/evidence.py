"""What the engine saw while the agent worked. Verdicts rest on this, never on the agent's words."""

from typing import Literal

from msgspec import Struct


class RecordedCall(Struct, omit_defaults=True):
    tool: str
    ok: bool
    effects: tuple[str, ...] = ()
    """As the tool declared them when it was called."""
    ms: int = 0
    problem: str = ""
    calls: "list[RecordedCall]" = []
    """Those that a program made."""


class RecordedOutput(Struct):
    kind: Literal["text", "stderr", "table", "chart", "image"]
    text: str


class BoxEvidence(Struct):
    id: str
    shown: list[RecordedOutput] = []
    """By all of its runs."""
    last_run: str = ""
    """`ok`, or else why not; empty if it has not run."""
    capture: bytes | None = None
    """A PNG of the last image or chart of its last run."""


class Evidence(Struct):
    calls: list[RecordedCall]
    boxes: list[BoxEvidence]
    tools: list[str] = []
    """All that there have been, by their names on the wire."""


def flatten_calls(calls: list[RecordedCall]) -> list[RecordedCall]:
    return [each for call in calls for each in (call, *call.calls)]
