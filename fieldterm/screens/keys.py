"""Key bindings. Each has an id, by which the settings can give it other keys."""

from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import KEY_NAME_REPLACEMENTS, Keys, format_key, key_to_character
from textual.screen import Screen


def key(
    keys: str, binding_id: str, description: str, hint: str = "", *, first: bool = False
) -> Binding:
    """The action is the id's last word. With a `hint`, the key is shown in the footer.

    `first` takes the key before a text field can.
    """
    action = binding_id.rpartition(".")[2]
    return Binding(
        keys, action, hint, show=bool(hint), tooltip=description, id=binding_id, priority=first
    )


def all_bindings() -> dict[str, Binding]:
    """Every binding of ours, by id. Imports every screen."""
    import pkgutil
    from importlib import import_module

    from fieldterm import screens

    found: dict[str, Binding] = {}
    for listed in pkgutil.walk_packages(screens.__path__, f"{screens.__name__}."):
        for value in vars(import_module(listed.name)).values():
            if isinstance(value, type) and issubclass(value, DOMNode):
                own = vars(value).get("BINDINGS", ()) if value.__module__ == listed.name else ()
                found |= {binding.id: binding for binding in own}
    return found


def key_name(keys: str) -> str:
    """A key as hints and help write it."""
    *modifiers, last = keys.split("+")
    name = {"pagedown": "pgdn", "pageup": "pgup", "enter": "enter"}.get(last) or format_key(last)
    return "".join("^" if modifier == "ctrl" else f"{modifier}+" for modifier in modifiers) + name


def usable_keymap(keymap: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Without the entries that would leave an action with no key, and why each was left out."""
    usable, problems = {}, []
    for name, keys in keymap.items():
        named = keys.replace(" ", "").split(",")
        if wrong := [each for each in named if not _is_key(each)]:
            problems.append(f"Settings: '{wrong[0]}' is not a key, so {name} keeps its own.")
        else:
            usable[name] = ",".join(named)
    return usable, problems


def _is_key(name: str) -> bool:
    *modifiers, last = [name] if name == "+" else name.split("+")
    names = {"+", *(known.value for known in Keys), *KEY_NAME_REPLACEMENTS.values()}
    is_named = last in names or key_to_character(last) is not None
    return is_named and {*modifiers} <= {"ctrl", "shift", "alt", "meta", "super"}


def keymap_problems(keymap: dict[str, str]) -> list[str]:
    unknown = keymap.keys() - all_bindings().keys() if keymap else ()
    return [
        f"Settings: no action has the id '{name}'; ? then Tab lists them."
        for name in sorted(unknown)
    ]


def active_keys(screen: Screen[Any]) -> dict[str, list[tuple[DOMNode, Binding]]]:
    """Our bindings that work now, by id: the screen's own first, in the order of its class."""
    declared = [
        binding.id
        for holder in type(screen).__mro__
        for binding in vars(holder).get("BINDINGS", ())
        if isinstance(binding, Binding)
    ]
    found: dict[str, list[tuple[DOMNode, Binding]]] = {name: [] for name in declared if name}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.id and binding.tooltip:
            found.setdefault(binding.id, []).append((node, binding))
    # Textual lists a key where a base class first bound it; the main key is to come first.
    return {
        name: sorted(keys, key=lambda pair: pair[1].key in ("tab", "shift+tab", "f1"))
        for name, keys in found.items()
        if keys
    }
