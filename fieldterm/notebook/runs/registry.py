"""The engine's list of the tools, hooks, stages and rules that boxes have registered."""

from typing import Any, Literal

from msgspec import Struct


class ToolTest(Struct):
    arguments: dict[str, Any]
    error: str
    """If not empty, the call must fail with this text in its message."""


class Registration(Struct, eq=False):
    """A function in the kernel that the engine can call. kernel/registration.py sends these."""

    kind: Literal[
        "tool",
        "context",
        "guard",
        "observer",
        "command",
        "save",
        "restore",
        "test",
        "stage",
        "rule",
        "state_tree",
        "slide_show",
    ]
    number: int
    """Identifies the function in the kernel."""
    timeout: float
    name: str = ""
    description: str = ""

    # For a hook.
    extension: str = ""
    mandatory: bool = False
    is_file: bool = False
    chat_wins: bool = False

    # For a test of the tool `name`.
    test: ToolTest | None = None

    # For a tool.
    schema: dict[str, Any] = {}
    namespace: str = ""
    effects: list[Any] = []
    exposure: Any = "direct"

    # For a stage or a rule.
    declared: dict[str, Any] = {}

    # For a state tree or a slide show.
    details: dict[str, Any] = {}

    # Set by the registry.
    box: str = ""
    revision: int = 0
    """The revision of the box's code that registered it."""
    is_lost: bool = False
    """Whether the kernel that held the function has ended."""


class Registry:
    def __init__(self) -> None:
        self.all: list[Registration] = []
        self._revisions: dict[str, int] = {}
        """The code revision of each box that may register functions now."""

    def begin_run(self, box: str, revision: int) -> None:
        """Drop what the box registered before, and accept registrations from its new run."""
        self.remove_box(box)
        self._revisions[box] = revision

    def add(self, box: str, registration: Registration) -> None:
        if box not in self._revisions:
            return  # It comes from a thread that has outlived its run.
        registration.box = box
        registration.revision = self._revisions[box]
        self.all.append(registration)

    def find(self, box: str, name: str) -> Registration | None:
        """Return the latest registration of a box's stage or rule."""
        for registration in reversed(self.all):
            if registration.declared and registration.box == box and registration.name == name:
                return registration
        return None

    def remove_box(self, box: str) -> None:
        self._revisions.pop(box, None)
        self.all = [registration for registration in self.all if registration.box != box]

    def on_kernel_ended(self) -> None:
        """Keep only mandatory guards, which then refuse every call: a crash must not bypass one."""
        self.all = [registration for registration in self.all if registration.mandatory]
        for registration in self.all:
            registration.is_lost = True
