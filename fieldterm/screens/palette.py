"""The palette: what can be done on this screen now, found by its words."""

from typing import TYPE_CHECKING

from textual.dom import DOMNode

from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import active_keys, key_name
from fieldterm.settings import save_setting

if TYPE_CHECKING:
    from fieldterm.screens.app import FieldtermApp

_LEFT_OUT = ("move.", "typing.", "message.", "code.", "app.command_palette")


async def choose_action(app: "FieldtermApp") -> None:
    choices: dict[str, Choice[tuple[DOMNode, str]]] = {}
    for name, ((node, binding), *_) in active_keys(app.screen).items():
        if not name.startswith(_LEFT_OUT):
            choice = Choice((node, binding.action), binding.tooltip, key_name(binding.key))
            choices.setdefault(binding.tooltip, choice)
    theme: Choice[tuple[DOMNode, str]] = Choice((app, "change_theme"), "Change the theme")
    if chosen := await app.push_screen_wait(Picker("Do what?", [*choices.values(), theme])):
        await app.run_action(chosen[1], chosen[0])


async def choose_theme(app: "FieldtermApp") -> None:
    choices = [Choice(name, name, "in use" * (name == app.theme)) for name in app.available_themes]
    if name := await app.push_screen_wait(Picker("Theme", choices)):
        app.theme = app.settings.theme = name
        await app.in_thread(save_setting, "theme", name)
