"""Key bindings. Each has an id, which the user's keymap refers to in order to change its keys."""

from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import KEY_NAME_REPLACEMENTS, Keys, format_key, key_to_character
from textual.screen import Screen

_MODIFIERS = {"ctrl", "shift", "alt", "meta", "super"}
_SHORT_KEY_NAMES = {"pagedown": "pgdn", "pageup": "pgup", "enter": "enter"}
_SECONDARY_KEYS = ("tab", "shift+tab", "f1")


class ActiveKey(NamedTuple):
    """A binding that works now, and the widget, screen or app that runs its action."""

    node: DOMNode
    binding: Binding


def key(
    keys: str, binding_id: str, description: str, hint: str = "", *, priority: bool = False
) -> Binding:
    """Declare a binding. The id `chat.find` runs the method `action_find`.

    `description` is for the help and the palette. With a `hint`, the footer shows the key too.
    With `priority`, the binding takes the key before a text field can.
    """
    action = binding_id.rpartition(".")[2]
    return Binding(
        keys, action, hint, show=bool(hint), tooltip=description, id=binding_id, priority=priority
    )


def all_bindings() -> dict[str, Binding]:
    """Return every binding of the app, by id. This is slow, because it imports every screen."""
    import inspect
    import pkgutil
    from importlib import import_module
    from pathlib import Path

    bindings: dict[str, Binding] = {}
    for module_info in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        for value in vars(import_module(module_info.name)).values():
            is_node_class = inspect.isclass(value) and issubclass(value, DOMNode)
            if is_node_class and value.__module__ == module_info.name:
                for binding in vars(value).get("BINDINGS", ()):
                    bindings[binding.id] = binding
    return bindings


def active_keys(screen: Screen[Any]) -> dict[str, list[ActiveKey]]:
    """Return the keys that work now, by id. The screen's own come first, in declared order."""
    keys_by_id: dict[str, list[ActiveKey]] = {}
    for screen_class in type(screen).__mro__:
        for declared in vars(screen_class).get("BINDINGS", ()):
            if isinstance(declared, Binding) and declared.id:
                keys_by_id[declared.id] = []
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.id and binding.tooltip:
            keys_by_id.setdefault(binding.id, []).append(ActiveKey(node, binding))
    # Textual lists a key where a base class first bound it, but the main key should come first.
    return {
        binding_id: sorted(keys, key=lambda active: active.binding.key in _SECONDARY_KEYS)
        for binding_id, keys in keys_by_id.items()
        if keys
    }


def key_name(combination: str) -> str:
    """Return the short form of a key that hints and help show, such as `^s` for `ctrl+s`."""
    *modifiers, main_key = combination.split("+")
    prefix = "".join("^" if modifier == "ctrl" else f"{modifier}+" for modifier in modifiers)
    return prefix + (_SHORT_KEY_NAMES.get(main_key) or format_key(main_key))


def validate_keymap(keymap: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the entries whose keys all exist, and a warning for each of the others."""
    valid: dict[str, str] = {}
    warnings = []
    for binding_id, keys in keymap.items():
        names = keys.replace(" ", "").split(",")
        unknown = [name for name in names if not _is_key(name)]
        if unknown:
            warnings.append(
                f"Settings: '{unknown[0]}' is not a key, so {binding_id} keeps its default keys."
            )
        else:
            valid[binding_id] = ",".join(names)
    return valid, warnings


def find_unknown_key_ids(keymap: dict[str, str]) -> list[str]:
    """Return a warning for each id in the keymap that no binding has."""
    if not keymap:
        return []  # Most users have none, and are spared importing every screen.
    return [
        f"Settings: no action has the id '{binding_id}'. Press ? and then Tab to list the ids."
        for binding_id in sorted(keymap.keys() - all_bindings().keys())
    ]


def _is_key(combination: str) -> bool:
    if combination == "+":
        return True
    *modifiers, main_key = combination.split("+")
    known_names = {*(known.value for known in Keys), *KEY_NAME_REPLACEMENTS.values()}
    is_known = main_key in known_names or key_to_character(main_key) is not None
    return is_known and set(modifiers) <= _MODIFIERS
