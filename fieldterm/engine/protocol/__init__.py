"""The messages between an engine and its clients, sent as one JSON object a line.

Within one VERSION, messages and fields are only ever added, and unknown fields are ignored.
docs/engine.md is the reference.
"""

# ruff: noqa: F403, F405
from fieldterm.engine.protocol.boxes import *
from fieldterm.engine.protocol.browsing import *
from fieldterm.engine.protocol.chats import *
from fieldterm.engine.protocol.editor import *
from fieldterm.engine.protocol.frames import *
from fieldterm.engine.protocol.kernel import *
from fieldterm.engine.protocol.kits import *
from fieldterm.engine.protocol.notes import *
from fieldterm.engine.protocol.search import *
from fieldterm.engine.protocol.studies import *
from fieldterm.engine.protocol.tool_review import *
from fieldterm.notebook.kits.model import *
from fieldterm.notebook.model import *

AnyRequest = (
    BoxRequest
    | ChatRequest
    | KernelRequest
    | KitRequest
    | SlideRequest
    | StateTreeRequest
    | NoteRequest
    | StudyRequest
)
Event = (
    BoxesChanged
    | OutputChanged
    | Announcement
    | ChatChanged
    | Progress
    | DeckChanged
    | ShowBox
    | ShowState
    | StudiesChanged
)
