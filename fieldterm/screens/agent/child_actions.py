"""What the person can do to a sub-agent, from the tree or from the sub-agent's own screen."""

from fieldterm.agent.children.model import ChildInfo
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Consent, Prompt


def can_steer(app: BaseApp, child: ChildInfo) -> bool:
    return child.state != "retired" and not app.services.engine.read_only


def can_cancel(app: BaseApp, child: ChildInfo) -> bool:
    return child.is_working and not app.services.engine.read_only


async def ask_and_steer(app: BaseApp, parent_box: str, child: ChildInfo) -> None:
    text = await app.push_screen_wait(Prompt(f"Message for {one_line(child.title, 40)}"))
    if text and text.strip():
        await app.services.engine.call(protocol.SteerChild(child.id, text, parent_box))


async def ask_and_cancel(app: BaseApp, parent_box: str, child: ChildInfo) -> None:
    choices = [Choice(False, "No, let it work"), Choice(True, "Yes, cancel it")]
    notes = ["Its chat stays, and so do the edits that it has made."]
    if not child.key:
        notes = ["The program that runs it is asked to stop."]
    if await app.push_screen_wait(Consent(f"Cancel {one_line(child.title, 40)}?", choices, notes)):
        await app.services.engine.call(protocol.CancelChild(child.id, parent_box))
