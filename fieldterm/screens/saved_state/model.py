"""What the app remembers about one document between runs. docs/formats.md lists this format."""

from msgspec import Struct, field

VERSION = 1
Cursor = tuple[int, int]
"""A row and a column, both from 0."""


class Location(Struct, omit_defaults=True):
    """One open screen, and where its cursor is."""

    screen: str
    subject: str = ""
    """The id of the chat, the lens, the box or the project that it shows, or its query."""
    position: str = ""
    """The address, the id or the path under its cursor."""
    mark: str = ""
    """The address at the other end of a marked range."""
    level: int = 0
    """The focused column of the lens viewer."""
    is_typing: bool = False
    """Whether the archive's search field has the focus."""


class UnsavedCode(Struct):
    text: str
    box_name: str
    revision: int
    """The revision of the box that the text was made from."""


class WorkspaceView(Struct, omit_defaults=True):
    box: str = ""
    pane: str = ""
    """The id of the focused widget."""
    cursor: Cursor = (0, 0)
    unsaved: UnsavedCode | None = None


class UnsentMessage(Struct):
    text: str
    cursor: Cursor


class BlockDraft(Struct):
    """The contents of the editor for a lens block. They are kept when the editor closes."""

    lens: str = ""
    text: str = ""


class AppState(Struct):
    screens: list[Location] = []
    """The open screens, from the bottom up."""
    workspace: WorkspaceView = field(default_factory=WorkspaceView)
    messages: dict[str, UnsentMessage] = {}
    """By the id of the chat's box, which is empty for the document's chat."""
    lens_blocks: dict[str, BlockDraft] = {}
    """By the id of the chat that the block is about."""
    uses_engine: bool = False
    """Whether the app was connected to the document's engine."""
