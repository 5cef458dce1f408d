"""A macro's steps. Each holds all that its reversal needs, and names boxes by their names."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document

Action = Literal["create", "delete", "edit", "rename", "connect", "disconnect", "run"]
_OPPOSITES: dict[Action, Action] = {
    "create": "delete",
    "delete": "create",
    "connect": "disconnect",
    "disconnect": "connect",
}
_FIELDS: dict[Action, set[str]] = {
    "create": {"code"},
    "delete": {"code"},
    "edit": {"old", "new"},
    "rename": {"name"},
    "connect": {"parent"},
    "disconnect": {"parent"},
    "run": set(),
}


class Step(Struct, omit_defaults=True, forbid_unknown_fields=True):
    do: Action
    box: str
    code: str = ""
    old: str = ""
    new: str = ""
    name: str = ""
    parent: str = ""

    def __post_init__(self) -> None:
        allowed = _FIELDS[self.do]
        for field in ("code", "old", "new", "name", "parent"):
            if getattr(self, field) and field not in allowed:
                raise ValueError(f"a step that does `{self.do}` takes no `{field}`")
        for field in ("box", *(allowed & {"name", "parent"})):
            if not getattr(self, field):
                raise ValueError(f"a step that does `{self.do}` needs `{field}`")

    def describe(self) -> str:
        if self.do == "rename":
            return f"rename {self.box} to {self.name}"
        if self.parent:
            return f"{self.do} {self.parent} and its child {self.box}"
        return f"{self.do} {self.box}"

    def reversed(self) -> "Step":
        if self.do == "edit":
            return replace(self, old=self.new, new=self.old)
        if self.do == "rename":
            return replace(self, box=self.name, name=self.box)
        return replace(self, do=_OPPOSITES.get(self.do, self.do))

    def on_boxes(self, names: Mapping[str, str]) -> "Step":
        """Return the step with other names in place of these."""
        return replace(
            self,
            box=names.get(self.box, self.box),
            name=names.get(self.name, self.name),
            parent=names.get(self.parent, self.parent),
        )

    def apply(self, document: Document, who: str) -> None:
        """Make the step's edit. If it does not fit, raise FieldtermError and change nothing."""
        if self.do == "create":
            document.new_box(who, self.box, self.code, [])
            return
        box = document.find(self.box)
        match self.do:
            case "delete":
                if document.code(box) != self.code:
                    raise FieldtermError("Its code is not the code that the step holds.")
                if box.parents or any(box.id in each.parents for each in document.boxes.values()):
                    raise FieldtermError("It is still connected to another box.")
                document.delete(who, box.id)
            case "edit":
                document.set_code(who, box.id, self._edited(document.code(box)), None)
            case "rename":
                document.rename(who, box.id, self.name)
            case "connect":
                if document.find(self.parent).id in box.parents:
                    raise FieldtermError("They are connected already.")
                document.connect(who, self.parent, box.id)
            case "disconnect":
                document.disconnect(who, self.parent, box.id)

    def _edited(self, code: str) -> str:
        if not occurs_once(self.old, code):
            raise FieldtermError("The text to replace does not occur exactly once.")
        edited = code.replace(self.old, self.new)
        if not occurs_once(self.new, edited):
            raise FieldtermError(
                "It could not be reversed, since the new text would not occur exactly once. Put"
                " some of the text around it in both `old` and `new`."
            )
        return edited


def occurs_once(part: str, code: str) -> bool:
    """Overlapping matches count. An empty part occurs once only in empty code."""
    return 0 <= code.find(part) == code.rfind(part)
