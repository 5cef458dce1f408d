"""A box asks the agent in a real engine, and the agent shows the person another box."""

from tests.screens.driver import run_workspace


async def test_the_agent_opens_a_box_at_a_line(archive, boxes):
    script = [{"tool": "show_box", "arguments": {"box": "Tides", "line": 3}}]
    boxes.new("Asker", f"await ask_agent('Show me', ['tool-ok:show_box'], script={script})")
    boxes.new("Tides", "low = 1\nmid = 2\nhigh = 3")
    async with run_workspace(archive, boxes) as app:
        await app.pilot.press("r")  # The message may be gone by the time that the run ends.
        await app.until(lambda: "The agent points to Tides, line 3." in app.messages)
        await app.until(lambda: app.screen.editor.cursor_location == (2, 0))
        assert app.screen.box.name == "Tides"
