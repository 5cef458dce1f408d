"""The requests and events about boxes, and about the engine itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.notebook.model import Box, Outcome, Output, TablePage


class Workspace(Struct):
    """A document's whole state."""

    folder: str
    python: str
    """The Python that the document chose; empty for fieldterm's own."""
    boxes: list[Box]
    """Parents come before their children."""
    pid: int
    """The engine's process id."""
    undo: str = ""
    """The description of the edit that `Undo` would reverse; empty if there is none."""
    redo: str = ""
    cwd: str = ""
    """The folder in which the boxes run. It is `folder` unless the document names another."""


class Edit(Struct):
    """One edit in the document's history."""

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
    """The signature of the call that the cursor is in."""
    parameter: str = ""
    """The part of `signature` that is being typed."""


class Hello(Request[Workspace], tag="hello"):
    """Introduces a client. It must be the first request."""

    version: int
    who: str
    """The name that is recorded with this connection's edits."""
    read_only: bool = False
    watch: bool = False
    """Whether the client wants events."""
    from_box: bool = False
    """Whether box code started the client. Such a client may not approve anything."""


class ReadVersion(Request[str], tag="read_version"):
    """Returns the version of the code that the engine was started from. It needs no `Hello`."""


class ListBoxes(Request[Workspace], tag="list_boxes"):
    pass


class ReadBox(Request[Box], tag="read_box"):
    box: str


class ReadOutput(Request[Output], tag="read_output"):
    box: str
    after: int = 0
    """The `version` of the last output that was read, to get only the entries changed since."""


class ReadTable(Request[TablePage], tag="read_table"):
    """Returns part of a table that was too large for its entry. It works while a box runs."""

    table: str
    """The table's `id`."""
    row: Annotated[int, Meta(ge=0)] = 0
    column: Annotated[int, Meta(ge=0)] = 0
    row_count: Annotated[int, Meta(ge=1, le=1000)] = 100
    column_count: Annotated[int, Meta(ge=1, le=100)] = 30


class ReadHistory(Request[list[Edit]], tag="read_history"):
    box: str = ""
    """Empty for the edits to all boxes."""


class Suggest(Request[Suggestions], tag="suggest"):
    """Returns the completions at a cursor in `code`, which need not have been saved."""

    box: str
    code: str
    line: int
    """Counts from 1."""
    column: int
    """Counts from 0."""


class Documentation(Struct):
    name: str = ""
    """The full name of what is described; empty if nothing is known."""
    text: str = ""
    """Its signature, if it has one, and its docstring."""
    undocumented: bool = False
    """It is a function or a class with no docstring. Only then are `file` and `line` given."""
    file: str = ""
    line: int = 0


class ReadDocumentation(Request[Documentation], tag="read_documentation"):
    """Describes the name at a cursor, or else the call around it. Its fields are `Suggest`'s."""

    box: str
    code: str
    line: int
    column: int


class NewBox(WriteRequest[Box], tag="new_box"):
    name: str
    code: str = ""
    parents: list[str] = []


class SetCode(WriteRequest[Box], tag="set_code"):
    box: str
    code: str
    revision: int | None = None
    """The revision that was edited. If the box has changed since, the error is a `conflict`."""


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
    """Returns the description of the edit that was undone."""


class Redo(WriteRequest[str], tag="redo"):
    """Returns the description of the edit that was redone."""


class SetPython(WriteRequest[Workspace], tag="set_python"):
    python: str
    """An interpreter or a virtual environment; empty for fieldterm's own."""


class SetWorkingFolder(WriteRequest[Workspace], tag="set_working_folder"):
    """Chooses the folder in which the boxes run. A change of folder ends the kernel."""

    cwd: str
    """Absolute, or relative to the present working folder; empty for the document's own."""


class Imported(Struct):
    boxes: list[str]
    """The ids of the new boxes, in the order of their cells."""
    notes: list[str]
    """What will not run as it did where it came from."""


class ImportBoxes(WriteRequest[Imported], tag="import_boxes"):
    """Adds the cells of an `.ipynb` or `.py` file as boxes, in one edit. It runs nothing."""

    path: str
    """Absolute, or relative to the working folder."""


class Exported(Struct):
    text: str
    box_count: int
    notes: list[str]
    """What will behave differently outside fieldterm."""


class ExportBoxes(Request[Exported], tag="export_boxes"):
    format: Literal["ipynb", "py"]


class Run(WriteRequest[Outcome], tag="run"):
    """Returns when the run ends or the box is live. The run goes on if the client disconnects."""

    box: str
    launch: bool = False
    """Whether to keep the box's tasks and timers alive after its code has run."""
    timeout: float | None = None
    width: int = 80
    """The number of columns that displayed values may fill."""
    answered_by: str = ""
    """A name for this client, if it will answer `input()`. Otherwise `input()` raises EOFError."""
    install: str = ""
    """A requirement that pip installs before the box's code runs."""


class RunBoxes(WriteRequest[list[Outcome]], tag="run_boxes"):
    """Queues boxes in this order. If one fails or is stopped, those after it do not run."""

    boxes: list[str]
    width: int = 80
    answered_by: str = ""


class Stop(WriteRequest[None], tag="stop"):
    """Interrupts a running or queued box, and ends its tasks, timers, processes and tools."""

    box: str


class RestartKernel(WriteRequest[None], tag="restart_kernel"):
    """Ends the kernel, and with it every variable. The next run starts a new one."""


class Quit(Request[list[str]], tag="quit"):
    """Stops the engine. Returns the names of the busy boxes, builds and chats that prevent that."""

    even_if_busy: bool = False
    even_if_shared: bool = False
    """Without this, an engine that has other clients keeps running."""


class BoxesChanged(Message, tag="boxes_changed"):
    workspace: Workspace


class OutputChanged(Message, tag="output_changed"):
    """Carries no output. A client reads when it is ready, so a slow one is never overwhelmed."""

    boxes: list[str]


BoxRequest = (
    Hello | ReadVersion | ListBoxes | ReadBox | ReadOutput | ReadHistory | Suggest
    | ReadDocumentation | RunBoxes
    | ReadTable
    | NewBox | SetCode | RenameBox | Connect | Disconnect | DeleteBox | Undo | Redo
    | SetPython | Run | Stop | RestartKernel | Quit
    | SetWorkingFolder | ImportBoxes | ExportBoxes
)  # fmt: skip
