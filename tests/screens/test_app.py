from fieldterm.folders import config_folder
from fieldterm.screens.keys import all_bindings
from fieldterm.settings import load_settings
from tests.screens.driving import running


async def test_the_keymap_moves_keys_and_the_footer_and_help_follow(demo):
    async with running(demo, keys={"move.down": "n", "archive.search": "s", "no.such": "x"}) as app:
        await app.press("j", "n", "n")
        assert app.screen.list.index == 2 and "s search" in app.text
        assert "no action has the id 'no.such'" in app.told
        await app.press("?")
        assert "s               Search the text" in app.text


async def test_the_palette_runs_the_screens_actions(demo):
    async with running(demo) as app:
        await app.press("enter", ":")
        await app.type("next branch")
        await app.until(lambda: "Switch to the next branch" in app.text)
        await app.press("enter")
        await app.until(lambda: "abandoned" in app.text)


async def test_a_users_theme_is_used_and_a_new_choice_is_saved(demo):
    folder = config_folder() / "themes"
    folder.mkdir(parents=True)
    (folder / "mine.toml").write_text('extends = "light"\nbackground = "#fff0e0"\n')
    async with running(demo, theme="mine") as app:
        assert next(iter(app.screen.list.lines()[-1])).style.bgcolor.name == "#fff0e0"
        app.app.theme = "high-contrast"
        await app.until(lambda: load_settings().theme == "high-contrast")
        assert next(iter(app.screen.list.lines()[-1])).style.bgcolor.name == "#000000"


async def test_an_unknown_theme_is_named(demo):
    async with running(demo, theme="neon") as app:
        assert app.app.theme == "dark" and "no theme 'neon'" in app.told


def test_every_key_survives_ssh_and_tmux():
    keys = {key for binding in all_bindings().values() for key in binding.key.split(",")}
    assert {"j", "down", "ctrl+s"} <= keys
    chords = {key for key in keys if "+" in key} - {"shift+tab"}
    chords -= set(all_bindings()["message.new_line"].key.split(",")[1:])  # Extras, where they work.
    # Ctrl with a letter is one byte; these letters are Backspace, Tab, Enter or tmux's prefix.
    assert all(key[:-1] == "ctrl+" and key[-1] not in "hijmb" for key in chords)
