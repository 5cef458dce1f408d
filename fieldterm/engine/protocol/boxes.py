"""Boxes, their output, and the engine itself."""

from msgspec import Struct

from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.notebook.model import Box, Outcome, Output


class Workspace(Struct):
    folder: str
    python: str
    """The Python that the document chose; empty for fieldterm's own."""
    boxes: list[Box]
    """Parents before their children."""
    pid: int
    undo: str = ""
    """What Undo would undo, in words; empty if nothing."""
    redo: str = ""


class Edit(Struct):
    number: int
    time: float
    who: str
    what: str
    boxes: list[str]


class Completion(Struct):
    name: str
    typed: int
    """How many characters before the cursor the name replaces."""


class Suggestions(Struct):
    completions: list[Completion] = []
    signature: str = ""
    """Of the call that the cursor is in."""
    parameter: str = ""
    """The part of `signature` that is being typed."""


class Hello(Request[Workspace], tag="hello"):
    version: int
    who: str
    """Recorded with this connection's edits."""
    read_only: bool = False
    watch: bool = False
    """Send events."""
    from_box: bool = False
    """The client was started by a box's code, so it is no person."""


class ReadVersion(Request[str], tag="read_version"):
    """The version of the code that the engine was started from. It needs no `Hello`."""


class ListBoxes(Request[Workspace], tag="list_boxes"):
    pass


class ReadBox(Request[Box], tag="read_box"):
    box: str


class ReadOutput(Request[Output], tag="read_output"):
    box: str
    after: int = 0


class ReadHistory(Request[list[Edit]], tag="read_history"):
    box: str = ""


class Suggest(Request[Suggestions], tag="suggest"):
    box: str
    code: str
    line: int
    """From 1."""
    column: int
    """From 0."""


class NewBox(WriteRequest[Box], tag="new_box"):
    name: str
    code: str = ""
    parents: list[str] = []


class SetCode(WriteRequest[Box], tag="set_code"):
    box: str
    code: str
    revision: int | None = None
    """The revision that was edited. If the box has moved on, the error's kind is `conflict`."""


class RenameBox(WriteRequest[Box], tag="rename_box"):
    box: str
    name: str


class Connect(WriteRequest[Box], tag="connect"):
    parent: str
    child: str


class Disconnect(WriteRequest[Box], tag="disconnect"):
    parent: str
    child: str


class DeleteBox(WriteRequest[None], tag="delete_box"):
    box: str


class Undo(WriteRequest[str], tag="undo"):
    """Answers with what was undone, in words."""


class Redo(WriteRequest[str], tag="redo"):
    pass


class SetPython(WriteRequest[Workspace], tag="set_python"):
    python: str
    """An interpreter or a virtual environment; empty for fieldterm's own."""


class Run(WriteRequest[Outcome], tag="run"):
    """Answered when the run ends, or when a launch is under way. It outlives the connection."""

    box: str
    launch: bool = False
    timeout: float | None = None
    width: int = 80
    """The columns that Rich renderables may fill."""


class Stop(WriteRequest[None], tag="stop"):
    """Interrupt the box if it is running or waiting to, and retire what it registered."""

    box: str


class RestartKernel(WriteRequest[None], tag="restart_kernel"):
    pass


class Quit(Request[list[str]], tag="quit"):
    """Stop the engine. Answers with the names of the busy boxes, if those kept it from that."""

    even_if_busy: bool = False
    even_if_shared: bool = False
    """Otherwise an engine with other clients is left to them."""


class BoxesChanged(Message, tag="boxes_changed"):
    workspace: Workspace


class OutputChanged(Message, tag="output_changed"):
    """Only a nudge. A client reads when it is ready, so a flood cannot bury a slow one."""

    boxes: list[str]


BoxRequest = (
    Hello | ReadVersion | ListBoxes | ReadBox | ReadOutput | ReadHistory | Suggest
    | NewBox | SetCode | RenameBox | Connect | Disconnect | DeleteBox | Undo | Redo
    | SetPython | Run | Stop | RestartKernel | Quit
)  # fmt: skip
