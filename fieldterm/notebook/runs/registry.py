"""The tools, hooks, stages and rules that boxes have registered in the kernel."""

from typing import Any, Literal

from msgspec import Struct


class Registration(Struct, eq=False):
    kind: Literal[
        "tool", "context", "guard", "observer", "command", "save", "restore", "stage", "rule"
    ]
    number: int
    """Its function's, in the kernel."""
    timeout: float
    name: str = ""
    description: str = ""
    extension: str = ""
    mandatory: bool = False
    schema: dict[str, Any] = {}
    namespace: str = ""
    effects: list[Any] = []
    exposure: Any = "direct"
    declared: dict[str, Any] = {}
    """Of a stage or a rule."""
    box: str = ""
    revision: int = 0
    """Of the code that registered it."""
    is_lost: bool = False


class Registry:
    def __init__(self) -> None:
        self.all: list[Registration] = []
        self._revisions: dict[str, int] = {}

    def begin(self, box: str, revision: int) -> None:
        self.withdraw(box)
        self._revisions[box] = revision

    def add(self, box: str, registration: Registration) -> None:
        if box in self._revisions:  # Else it is from a thread that has outlived its run.
            registration.box, registration.revision = box, self._revisions[box]
            self.all.append(registration)

    def find(self, box: str, name: str) -> Registration | None:
        """A stage's or a rule's."""
        fitting = (o for o in reversed(self.all) if o.declared and (o.box, o.name) == (box, name))
        return next(fitting, None)

    def withdraw(self, box: str) -> None:
        self._revisions.pop(box, None)
        self.all = [registration for registration in self.all if registration.box != box]

    def lose(self) -> None:
        """A mandatory guard stays, to refuse: crashing the kernel must be no way past it."""
        self.all = [registration for registration in self.all if registration.mandatory]
        for registration in self.all:
            registration.is_lost = True
