"""A box, its state and its output, as the notebook reports them.

`fieldterm.engine.protocol` re-exports these types. Their fields are wire keys, and an `Entry` is
also stored in a document, so fields may be added but never renamed.
"""

from typing import Literal

from msgspec import Struct

MAX_CODE_CHARS = 2_000_000

BoxState = Literal["idle", "queued", "running", "live", "ok", "failed", "interrupted", "stopped"]
"""A `live` box was launched, and its tasks and timers are still running."""
BUSY_STATES: tuple[BoxState, ...] = ("queued", "running", "live")

StaleReason = Literal["", "code", "ancestor", "lost"]
"""What has changed since a box ran: nothing, its code, an ancestor, or the kernel (`lost`)."""


class Question(Struct):
    """A call of `input()` that waits for its answer."""

    id: str
    box: str
    prompt: str
    hidden: bool
    """Whether the answer is a password, which must not be shown."""
    answered_by: str
    """The client that offered to answer when it started the run. Any other may answer too."""


class Variable(Struct):
    box: str
    """The id of the box that defined it."""
    name: str
    type: str
    size: str
    """A shape or a length, such as `600 × 9`; empty if the value has neither."""
    preview: str
    """One line of at most 300 characters."""


class Box(Struct):
    id: str
    name: str
    parents: list[str]
    code: str
    revision: int
    """Rises with each change of the code."""
    file: str
    state: BoxState = "idle"
    stale: StaleReason = ""
    seconds: float = 0.0
    """How long its last run took."""
    question: Question | None = None


class Table(Struct):
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    """How many rows or columns were left out, or an array's shape and type."""
    row_count: int | None = None
    """The size of the whole value, of which `rows` is the start. Older output does not have it."""
    column_count: int | None = None
    index_columns: int = 0
    """How many of the first columns label the rows."""
    id: str = ""
    """If set, `ReadTable` returns the other rows and columns, while the kernel has them."""
    is_shared: bool = False
    """Whether `ReadTable` sees changes that were made to the value after it was shown."""


class TablePage(Struct):
    """Some rows and columns of a table."""

    columns: list[str] = []
    rows: list[list[str]] = []
    state: Literal["ok", "busy", "gone", "failed"] = "ok"
    """Only an `ok` page has cells. A `busy` kernel did not answer in time, and may later."""
    error: str = ""
    """For a `failed` page, the name of the exception that reading it raised."""


class Chart(Struct):
    kind: Literal["bar", "line", "scatter"]
    x: list[float | str]
    series: dict[str, list[float | None]]
    title: str = ""


class BoxFrame(Struct):
    """A traceback's line in a box's code."""

    box_name: str
    line: int
    code: str


class Failure(Struct, omit_defaults=True):
    """The parts of an error that the app leads with, and can act on."""

    message: str
    frames: list[BoxFrame] = []
    """The outermost comes first."""
    has_more: bool = False
    """Whether the whole traceback tells more, such as a library's frames or an earlier error."""
    package: str = ""
    """The package that a failed import probably needs."""
    name: str = ""
    """The name that a NameError is about."""
    defined_by: list[str] = []
    """The ids of the boxes that define that name, and could be connected as parents."""
    hint: str = ""


class Entry(Struct, omit_defaults=True):
    """One item of a box's output."""

    kind: Literal["stdout", "stderr", "result", "display", "error", "note"]
    text: str
    """Untrusted text. For a table, a chart or a picture, it is the plain-text version."""
    form: Literal["text", "markdown", "ansi"] = "text"
    table: Table | None = None
    chart: Chart | None = None
    image: str = ""
    """The path of a PNG, JPEG or GIF file."""
    channel: str = ""
    """If set, this entry replaces the last one on the same channel, and takes its number."""
    number: int = 0
    """Counts from 1 in each run. A stdout or stderr entry keeps its number as its text grows."""
    failure: Failure | None = None


class Output(Struct):
    """The output of a box's last run, or the part that changed after a given version."""

    run: int
    """Identifies the run. When it changes, a client must discard the entries that it has."""
    version: int
    entries: list[Entry]
    """The entries that changed after the version that was asked for."""
    numbers: list[int]
    """The numbers of all entries that are kept. A gap is where excess output was dropped."""
    dropped_chars: int = 0


class Outcome(Struct):
    """How a run ended."""

    state: BoxState
    """`ok` or `live` for a success."""
    reason: str = ""
    """Why it did not succeed, as words that follow the box's name."""
    blamed: str = ""
    """The box whose output has the error: this one, or an ancestor that had to run first."""
