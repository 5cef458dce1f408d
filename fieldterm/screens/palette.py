"""The command palette, which finds an action of the current screen by its description."""

from textual.dom import DOMNode

from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.keys import active_keys, key_name
from fieldterm.settings import save_setting

_HIDDEN_ID_PREFIXES = ("move.", "typing.", "message.", "code.", "app.command_palette")
_ACTIONS_WITHOUT_KEYS = {
    "blame_path": "Blame a file, by its path",
    "explain_commit": "Why was a commit made? Find its chats",
    "ask_manual": "Ask the manual a question",
    "change_theme": "Change the theme",
}


async def choose_action(app: BaseApp) -> None:
    """Let the user pick one of the actions that work now, and run it."""
    choices: dict[str, Choice[tuple[DOMNode, str]]] = {}
    for binding_id, keys in active_keys(app.screen).items():
        if not binding_id.startswith(_HIDDEN_ID_PREFIXES):
            node, binding = keys[0]
            choice = Choice((node, binding.action), binding.tooltip, key_name(binding.key))
            choices.setdefault(binding.tooltip, choice)
    for action, description in _ACTIONS_WITHOUT_KEYS.items():
        choices[description] = Choice((app, action), description)
    chosen = await app.push_screen_wait(Picker("Choose an action", list(choices.values())))
    if chosen:
        node, action = chosen
        await app.run_action(action, node)


async def choose_theme(app: BaseApp) -> None:
    """Let the user pick a theme, apply it, and save it in the settings."""
    choices = [
        Choice(name, name, "in use" if name == app.theme else "") for name in app.available_themes
    ]
    chosen = await app.push_screen_wait(Picker("Theme", choices))
    if chosen:
        app.theme = app.services.settings.theme = chosen
        await app.run_locally(save_setting, "theme", chosen)
