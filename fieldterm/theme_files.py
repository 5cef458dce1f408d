"""Theme files: those that ship with fieldterm, and the user's own, which may replace them."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import config_folder
from fieldterm.settings import read_toml

Colour = Annotated[str, Meta(pattern=r"\A#[0-9a-fA-F]{6}\Z")]
_PACKAGE = Path(__file__).parent
# In the package once it is installed; beside it in a checkout.
SHIPPED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parent / "themes"


class Palette(Struct, frozen=True, forbid_unknown_fields=True):
    dark: bool
    background: Colour
    surface: Colour
    cursor: Colour
    foreground: Colour
    muted: Colour
    faint: Colour
    user: Colour
    reply: Colour
    lens: Colour
    band: Colour
    code: Colour
    warning: Colour
    error: Colour


class Themes(Struct):
    palettes: dict[str, Palette] = {}
    problems: list[str] = []


def load_themes() -> Themes:
    """A user's theme gives only what differs from the theme that it `extends`."""
    themes = Themes()
    for path in sorted(SHIPPED.glob("*.toml")):
        themes.palettes[path.stem] = msgspec.convert(read_toml(path), Palette)
    unread = {path.stem: path for path in sorted((config_folder() / "themes").glob("*.toml"))}
    while unread:
        _add_user_theme(next(iter(unread)), unread, themes)
    return themes


def _add_user_theme(name: str, unread: dict[str, Path], themes: Themes) -> None:
    path = unread.pop(name)
    try:
        values = read_toml(path)
        base = str(values.pop("extends", name if name in themes.palettes else "dark"))
        if base in unread:
            _add_user_theme(base, unread, themes)
        if base not in themes.palettes:
            raise FieldtermError(f"{path} extends '{base}', which is not a theme")
        values = msgspec.structs.asdict(themes.palettes[base]) | values
        themes.palettes[name] = msgspec.convert(values, Palette)
    except msgspec.ValidationError as error:
        themes.problems.append(f"{path}: {error}. Colours are written as #rrggbb.")
    except (FieldtermError, OSError) as error:
        themes.problems.append(describe(error))
