"""The requests and events about slides, and about the state trees that boxes offer."""

from typing import Literal

from msgspec import Struct

from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.notebook.decks import Slide

SlideMove = Literal["next", "previous", "refresh", "go"]


class StateTree(Struct):
    name: str
    label: str
    can_fork: bool


class TreeState(Struct):
    id: str
    parent: str | None
    title: str
    current: bool


class ListStateTrees(Request[list[StateTree]], tag="list_state_trees"):
    pass


class ListStates(WriteRequest[list[TreeState]], tag="list_states"):
    """Each state is followed by its descendants. It calls box code, and so counts as a run."""

    tree: str


class InspectState(WriteRequest[str], tag="inspect_state"):
    tree: str
    state: str


class ForkState(WriteRequest[str], tag="fork_state"):
    """Returns what the box's `fork` function returned, as text."""

    tree: str
    state: str
    name: str


class ShowState(Message, tag="show_state"):
    tree: StateTree
    state: str


class SlidePosition(Struct):
    deck: str
    slide: Slide
    number: int
    """Counts from 0."""
    count: int
    step: int
    """How many of the slide's cues are revealed."""

    @property
    def box(self) -> str:
        """The box of the last revealed cue that has one."""
        boxes = [cue.box for cue in self.slide.cues[: self.step] if cue.box]
        return boxes[-1] if boxes else ""


class ListDecks(Request[list[str]], tag="list_decks"):
    pass


class MoveInDeck(Request[SlidePosition], tag="move_in_deck"):
    """It runs nothing. Every client of the engine shares a deck's position."""

    deck: str
    move: SlideMove = "refresh"
    number: int = 0
    """The slide to `go` to."""


class RunCue(WriteRequest[SlidePosition], tag="run_cue"):
    deck: str


class ResetDeck(WriteRequest[SlidePosition], tag="reset_deck"):
    """Goes back to the last checkpoint, or the first slide, and calls a live show's `reset`."""

    deck: str


class DeckChanged(Message, tag="deck_changed"):
    """The agent has written a slide or moved, or asks an app to start or stop presenting."""

    deck: str
    action: Literal["refresh", "present", "stop"] = "refresh"


StateTreeRequest = ListStateTrees | ListStates | InspectState | ForkState
SlideRequest = ListDecks | MoveInDeck | RunCue | ResetDeck
