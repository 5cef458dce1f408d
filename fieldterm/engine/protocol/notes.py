"""Review notes, and the requests about them. A note's fields are also the keys of its file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fieldterm.engine.protocol.frames import Request, WriteRequest

NoteSubject = Literal["lines", "picture", "build"]
NoteKind = Literal["note", "error", "warning", "question"]
NoteState = Literal["open", "resolved"]
NoteFilter = Literal["open", "resolved", "all"]
PictureHash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class NoteTarget(Struct):
    """What a note is about, as it was at one revision."""

    subject: NoteSubject
    id: str
    """The id of a box, or of an attempt at a build."""
    name: str
    revision: str
    first_line: int = 0
    """0 if the note is not about particular lines."""
    last_line: int = 0
    excerpt: str = ""
    pictures: list[PictureHash] = []


class NoteEntry(Struct):
    """One step in a note's history."""

    action: Literal["report", "reply", "resolve", "reopen"]
    who: str
    time: float
    revision: str
    """The revision of the target that its author had checked."""
    text: str = ""
    kind: NoteKind = "note"
    consequence: str = ""
    wanted: str = ""
    target: NoteTarget | None = None
    """Every report has one."""


class Note(Struct):
    id: int
    history: Annotated[list[NoteEntry], Meta(min_length=1)]
    key: str = ""
    producer: str = ""
    from_archive: bool = False

    def __post_init__(self) -> None:
        if self.history[0].action != "report":
            raise ValueError("a note starts with a report")
        if any(entry.action == "report" and entry.target is None for entry in self.history):
            raise ValueError("a report has no target")

    @property
    def version(self) -> int:
        return len(self.history)

    @property
    def state(self) -> NoteState:
        actions = [entry.action for entry in self.history if entry.action != "reply"]
        return "resolved" if actions[-1] == "resolve" else "open"

    @property
    def report(self) -> NoteEntry:
        """The latest report."""
        return next(entry for entry in reversed(self.history) if entry.action == "report")

    @property
    def target(self) -> NoteTarget:
        target = self.report.target
        assert target is not None
        return target


class NoteView(Struct):
    """A note, with the present state of its target."""

    note: Note
    name: str
    current_revision: str
    """`gone` if the target no longer exists."""
    current_line: int = 0
    """Where the note's lines start now, or 0 if they are not in the box any more."""

    @property
    def is_outdated(self) -> bool:
        return self.current_revision != self.note.target.revision


class NotePage(Struct):
    notes: list[NoteView]
    total: int
    warnings: list[str]
    """One for each note's file that could not be read."""


class ListNotes(Request[NotePage], tag="list_notes"):
    """Lists notes, with the one that changed last first."""

    state: NoteFilter = "open"
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class ReadNotePicture(Request[bytes], tag="read_note_picture"):
    picture: PictureHash


class AddNote(WriteRequest[NoteView], tag="add_note"):
    target: str
    text: str
    subject: NoteSubject = "lines"
    revision: str | None = None
    """If it is given, the target must still be at it."""
    first_line: int = 0
    last_line: int = 0


class UpdateNote(WriteRequest[NoteView], tag="update_note"):
    """It is refused unless the note is at `version`, and its target at `revision`."""

    note: int
    version: int
    revision: str
    action: Literal["reply", "resolve", "reopen"] = "reply"
    text: str = ""


NoteRequest = ListNotes | ReadNotePicture | AddNote | UpdateNote
