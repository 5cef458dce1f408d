"""What is reported about kits. The fields are wire keys, and keys of the commands' JSON."""

from typing import Literal

from msgspec import Struct

Side = Literal["", "document", "kit", "both"]
_SIDES = {"document": "here", "kit": "in the kit", "both": "both here and in the kit"}


class Difference(Struct):
    kind: Literal["box", "connection", "file"]
    name: str
    status: Literal["changed", "only in the kit", "only in the document"]
    changed_in: Side = ""
    """Which side has changed since the install, if that is known."""
    diff: str = ""
    """A unified diff from the kit's text to the document's."""


def describe_difference(difference: Difference) -> str:
    status: str = difference.status
    if difference.status == "changed" and difference.changed_in:
        status += f" {_SIDES[difference.changed_in]}"
    elif difference.status == "only in the kit" and difference.changed_in:
        status = "new in the kit" if difference.changed_in == "kit" else "deleted here"
    elif difference.changed_in == "kit":
        status = "no longer in the kit"
    return f"{difference.kind} {difference.name}: {status}"


class KitReport(Struct):
    kit: str
    source: str
    installed: bool
    differences: list[Difference] = []
    problem: str = ""
    """Why an installed kit could not be compared, as when its folder has gone."""
    from_archive: bool = False
    """Whether the kit says that it may quote an archive."""


class InstalledBoxes(Struct):
    kit: str
    boxes: list[str]
    """The ids of the new boxes, parents first."""
    files: list[str]
    """The paths of the kit's guides and assets."""
    notes: list[str]


class ExportedKit(Struct):
    folder: str
    boxes: list[str]
    """The names of the boxes."""
    files: list[str]
    warnings: list[str]
