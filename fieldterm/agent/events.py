"""What a running turn tells whoever started it. The words and calls are in the chat log."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from fieldterm.agent.types import WaitsFor


@dataclass(frozen=True, slots=True)
class Activity:
    """What the turn is doing now, for the status line."""

    text: str
    wait_seconds: float = 0
    """How long it will wait before it tries the model again."""
    waits_for: WaitsFor = ""


class TurnEvent(Enum):
    QUEUE_DELIVERED = auto()
    """The messages that were typed during the turn have been added to it."""
    CALL_STARTED = auto()
    CALL_ENDED = auto()
    ENDING = auto()
    """The turn is writing its last records, and must not be cancelled any more."""


Event = Activity | TurnEvent
Emit = Callable[[Event], None]
