"""An empty workspace offers kits, and `I` adds, compares and exports them."""

from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook import catalog
from tests.screens.driver import run_app, wait_for_text


async def test_an_empty_workspace_offers_kits(archive, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: stop_engine(catalog.document_path_for(tmp_path)))
    async with run_app(archive, demo=False) as app:
        await app.press("W")
        await wait_for_text(app, "Which tools fail most")
        await app.press("I")
        await wait_for_text(app, "Add a kit")
        await app.press("enter")
        await wait_for_text(app, "Cost by model")
        assert "Added 5 boxes, and ran nothing" in app.messages
        assert app.screen.box.name == "Costs" and app.screen.box.state == "idle"

        await app.press("I")
        await wait_for_text(app, "added, 0 differences")
        await app.type("Export", "enter")
        await app.type("mine", "enter")
        assert "came from the kit costs" in app.messages

        await app.press("I")
        await wait_for_text(app, "Add a kit")
        await app.type("in a folder", "enter")
        await app.type("mine", "enter")
        await wait_for_text(app, "Costs 2")
        assert "read them first" in app.messages
