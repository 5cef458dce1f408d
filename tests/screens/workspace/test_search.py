from fieldterm.agent.providers.models import Model, Models
from tests.screens.driver import run_workspace, wait_for_text


async def test_search_opens_a_box_at_its_match_and_shows_other_files(archive, boxes):
    boxes.new("First", "x = 1")
    boxes.new("Tides", "# [b]Ports[/b]\n\ndef high_water(port):\n    return 'Noon'")
    async with run_workspace(archive, boxes) as app:
        workspace = app.screen
        await app.press("slash")
        await app.type("noon")
        assert "boxes/tides.py:4" in app.text and "# [b]Ports[/b]" not in app.text
        await app.press("ctrl+o", "enter")
        assert type(app.screen).__name__ == "SourceScreen" and "boxes/tides.py@1" in app.text
        await app.press("home")
        assert "# [b]Ports[/b]" in app.text

        await app.press("escape", "tab")
        assert "Nothing in this document" in app.text
        await app.press("ctrl+u")
        await app.type("water", "enter")
        await app.until(lambda: workspace.editor.cursor_location == (2, 0))
        assert app.screen is workspace and workspace.box.name == "Tides"


async def test_the_manual_shows_passages_and_then_a_models_answers(
    archive, boxes, provider, monkeypatch
):
    async with run_workspace(archive, boxes) as app:
        await app.app.run_action("ask_manual")
        await app.settle()
        await app.type("jupyter", "enter")
        first = app.screen.passages.selected
        assert "passages only" in app.text and app.screen.answer.text == first.text
        await app.press("down")
        assert app.screen.answer.text == app.screen.passages.items[1].text
        await app.press("up", "enter")
        assert type(app.screen).__name__ == "SourceScreen" and first.path in app.text

        await app.press("escape")
        app.app.services.settings.model = "openai/any"
        models = Models(Model("openai/any", provider.base("openai"), "test-key"))
        monkeypatch.setattr("fieldterm.screens.search.manual.choose_models", lambda _: models)
        provider.will("Import it [1].", "Export it [2].")
        await app.type("jupyter", "enter")
        await wait_for_text(app, "Import it [1].")
        await app.type("back?", "enter")
        await wait_for_text(app, "Export it [2].")
        assert "Import it" in provider.sent and first.title in provider.sent
