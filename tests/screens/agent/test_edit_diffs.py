"""The agent's edits to boxes as a person sees them, in the app and in line mode."""

from tests.agent.provider_server import calls
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.screens.agent.test_agent_chat import send
from tests.screens.driver import LARGE, run_workspace, wait_for_text

OLD = "total = sum(sales)\nprint(total)\n"
NEW = "total = max(sales)  # [b]\x1b[31m\nprint(total)\n"


def edit_and_run(boxes, provider):
    boxes.new("Chart", OLD)
    provider.will(calls("set_box", box="Chart", code=NEW), calls("run_box", box="Chart"), "Done.")


async def test_diffs_a_refused_run_and_a_switch_of_branch(archive, boxes, provider):
    edit_and_run(boxes, provider)
    provider.will(calls("delete_box", box="Chart"), "Deleted.")
    model = {"model": "openai/any", "api_base": provider.base("openai")}
    async with run_workspace(archive, boxes, LARGE, **model) as app:
        await app.press("A")
        await send(app, "Use the peak", until="No, and undo the edits")
        chat, _, approval = app.text.partition("Let run_box run code?")
        for part in (chat, approval):
            assert "- total = sum(sales)" in part and "+ total = max(sales)  # [b]" in part
        assert "\x1b" not in app.text
        await send(app, "5", until="Done.")
        assert boxes.box("Chart").code == OLD
        assert "Its edits were undone:" in app.text and "run_box refused" in app.text
        assert "+ total = sum(sales)" in app.text
        assert "failed" not in app.text and "build step" not in app.text

        await send(app, "/edit 1 Delete it", until="Deleted.")
        assert "- print(total)" in app.text
        await send(app, "/branch 1", until="Bring the boxes to this branch")
        await app.press("down", "enter")
        await wait_for_text(app, "Brought to this point of the chat: Chart.")
        assert boxes.box("Chart").code == OLD


def test_line_mode(boxes, provider):
    edit_and_run(boxes, provider)
    model = "--model", "openai/any", "--api-base", provider.base("openai")
    terminal = Terminal([*FIELDTERM, "chat", "--doc", boxes.folder, *model])
    removed = "\x1b[31m-total = sum(sales)\x1b[0m"
    try:
        terminal.expect("\x1b[?2004h", then="Use the peak\r")
        terminal.expect(removed)
        terminal.expect("have not run yet")
        terminal.expect(removed)
        terminal.expect("or never: ", then="undo\r")
        terminal.expect("[run_box refused: ")
        terminal.expect("Done.")
    finally:
        terminal.process.kill()
    assert boxes.box("Chart").code == OLD
