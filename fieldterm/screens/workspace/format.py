"""What the workspace's title and headings say."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual.widget import Widget

from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.format import format_box_status
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import tabs
from fieldterm.screens.workspace.box_tree import state_style

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp
    from fieldterm.screens.workspace.panes import WorkspacePanes


def document_title(app: "FieldtermApp", what: str, ink: ThemeStyles, about: str = "") -> Text:
    """What a screen shows of the document, and by default the document's name."""
    about = about or ("demo" if app.demo else one_line(app.engine.document.name, 40))
    read_only = "  read-only" * app.engine.read_only, ink.warning
    return Text.assemble((what, ink.strong), (f"  {about}", ink.muted), read_only)


def title(screen: "WorkspacePanes", ink: ThemeStyles) -> tuple[Text, Text]:
    engine, workspace = screen.app.engine, screen.workspace
    left = document_title(screen.app, "workspace", ink)
    if workspace and not engine.is_attached:
        left.append("  the engine has stopped; any action starts it", ink.warning)
    if screen.is_narrow and screen.box:
        panes: list[Widget | None] = [screen.boxes, screen.editor, screen.output]
        active = panes.index(screen.focused) if screen.focused in panes else 0
        return left, tabs(["Boxes", "Code", "Output"], active, ink)
    about = (
        [format_count(len(workspace.boxes), "box", "boxes"), workspace.python] if workspace else []
    )
    return left, Text(one_line(" · ".join(filter(None, about)), 60), ink.muted)


def code_heading(screen: "WorkspacePanes", ink: ThemeStyles) -> tuple[Text, Text]:
    if (box := screen.box) is None:
        return Text(), Text()
    parents = ", ".join(screen.boxes.by_id[parent].name for parent in box.parents)
    left = Text(one_line(box.name, 80), ink.strong + ink.user)
    left.append(f"  ← {one_line(parents, 80)}" * bool(parents), ink.faint)
    return left, Text("not saved yet" * screen.editing.is_dirty, ink.muted)


def output_heading(screen: "WorkspacePanes", ink: ThemeStyles) -> tuple[Text, Text]:
    if (box := screen.box) is None:
        return Text(), Text()
    took = f" · {box.seconds:.0f} s" if box.seconds >= 10 and box.state not in p.BUSY_STATES else ""
    return Text("output", ink.muted), Text(format_box_status(box) + took, state_style(box, ink))


def jobs(screen: "WorkspacePanes", ink: ThemeStyles) -> tuple[Text, Text]:
    studies = screen.app.engine.studies
    shares = (
        a.stage + f" {a.progress or 0:.0%}" * (a.progress is not None) for a in studies.running
    )
    left = Text("  ".join(f"▶ {share}" for share in shares), ink.lens)
    waiting = f"! {studies.reviews} to review  " * bool(studies.reviews)
    key = screen.app.key_for("workspace.builds", "b")
    return left, Text.assemble((waiting, ink.warning), (f"{key} shows builds", ink.muted))
