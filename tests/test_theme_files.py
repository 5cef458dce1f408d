import pytest
from msgspec.structs import replace

from fieldterm.folders import config_folder
from fieldterm.theme_files import load_themes


def save(name, text):
    (config_folder() / "themes").mkdir(parents=True, exist_ok=True)
    (config_folder() / "themes" / f"{name}.toml").write_text(text)


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("high-contrast", 7)])
def test_shipped_themes_have_readable_text(name, least):
    palette = load_themes().palettes[name]
    for role in ("foreground", "muted", "user", "reply", "lens", "code", "warning", "error"):
        low, high = sorted(map(luminance, (getattr(palette, role), palette.background)))
        assert (high + 0.05) / (low + 0.05) >= least, role


def test_own_themes_extend_and_replace_others_in_any_order():
    shipped = load_themes().palettes
    save("autumn", 'extends = "winter"\nuser = "#111111"')
    save("winter", 'extends = "light"\nlens = "#222222"')
    save("light", 'code = "#333333"')
    themes = load_themes()
    assert themes.problems == []
    assert themes.palettes["light"] == replace(shipped["light"], code="#333333")
    assert themes.palettes["autumn"] == replace(
        shipped["light"], user="#111111", lens="#222222", code="#333333"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('user = "blue"', "#rrggbb"),
        ('usr = "#111111"', "usr"),
        ('extends = "absent"', "'absent'"),
        ('extends = "mine"', "'mine'"),
        ("user = #111111", "not valid TOML"),
    ],
)
def test_a_broken_theme_is_named_and_the_rest_load(text, cause):
    save("mine", text)
    themes = load_themes()
    (problem,) = themes.problems
    assert "mine.toml" in problem and cause in problem
    assert set(themes.palettes) == {"dark", "light", "high-contrast"}
