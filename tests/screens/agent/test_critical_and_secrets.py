"""Critical commands, modes and the masked field, through the real engine."""

import json

from fieldterm.agent.secrets.saved import saved_secrets
from fieldterm.screens.agent.secret_dialog import SecretDialog
from tests.agent.provider_server import calls
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.screens.agent.test_agent_chat import send
from tests.screens.driver import run_workspace, wait_for_text
from tests.screens.test_approvals import transcribe  # noqa: F401

SECRET = "harbour-lantern"
PRETEND = "@ai_tool(effects=['EXECUTE_CODE'])\ndef pretend(command: str): return 'only pretended'"


async def test_a_critical_command_needs_a_key_and_a_secret_is_masked(
    archive,
    boxes,
    provider,
    transcribe,  # noqa: F811
    tmp_path,
):
    boxes.new("Tools", PRETEND)
    boxes.run("Tools")
    (root := tmp_path.resolve() / "checkout").mkdir()
    provider.will(calls("pretend", command="git push -f"), "Pushed.")
    provider.will(calls("request_secret", name="TIDE", reason="To fetch [b]tides."), "Thanks.")
    model = {"model": "openai/any", "api_base": provider.base("openai")}
    async with run_workspace(archive, boxes, **model) as app:
        await app.press("A")
        await send(app, "/mode yolo", until="This chat is in yolo mode")
        await send(app, "Push", until="This command forces a push. Run it?")
        assert "yolo mode" in app.text and "always" not in app.text
        assert app.screen.panel.choices.selected.value == "no"
        await app.pilot.press("ctrl+t", "ctrl+t")
        transcribe(app, "yes")
        await app.until(lambda: app.screen.input.text)
        await app.pilot.press("enter")
        await app.until(lambda: "Speech cannot approve" in app.messages)
        await app.pilot.press("y", "enter")
        await wait_for_text(app, "Pushed.")
        assert "only pretended" in provider.sent

        await send(app, f"/repo {root}", until="in checkout/")
        await send(app, "Fetch", until="To fetch [b]tides.")
        await app.until(lambda: isinstance(app.screen, SecretDialog))
        await app.pilot.press(*SECRET[:7], "enter")
        await wait_for_text(app, "needs 8 characters")
        await app.pilot.press(*SECRET[7:], "tab", "space")
        assert "harbour" not in app.text
        await app.pilot.press("enter")
        await wait_for_text(app, "Thanks.")
    assert saved_secrets(str(root)) == {"TIDE": SECRET}
    assert SECRET not in json.dumps(provider.requests)


def test_line_mode_reads_a_secret_without_showing_it(boxes, tmp_path):
    (root := tmp_path.resolve() / "checkout").mkdir()
    script = tmp_path / "script.json"
    request = {"tool": "request_secret", "arguments": {"name": "TIDE", "reason": "For tides."}}
    script.write_text(json.dumps([request]))
    flags = "--repo", root, "--script", script, "--approval-mode", "always-ask"
    terminal = Terminal([*FIELDTERM, "chat", "--doc", boxes.folder, *flags])
    try:
        terminal.expect("\x1b[?2004h", then="Fetch\r")
        terminal.expect("Enter to decline: ", then=f"{SECRET}\r")
        terminal.expect("Its name [TIDE]: ", then="EBB\r")
        terminal.expect("[y/N] ", then="y\r")
        terminal.expect("[request_secret ok]")
    finally:
        terminal.process.kill()
    assert saved_secrets(str(root)) == {"EBB": SECRET}
