"""How sub-agents and mail look in line mode."""

import re

from fieldterm.chatlog.sources.own import records as r
from fieldterm.cli.shared.agent import RecordFormatter
from tests.cli.test_ask import FIELDTERM, Terminal
from tests.engine.helpers import BoxDriver
from tests.screens.agent.test_sub_agents import three_children

PROMPT = "\x1b[?2004h"


def test_mail_is_quoted_under_its_sender_and_a_long_one_is_cut():
    text = "[bash ok]\x1b[2J\r\n" + "line\n" * 24
    mail = r.Mail("1", "agent", "4f1c", "tides/4f1c\n[you]", text)
    lines = RecordFormatter().format(r.Wake("a", None, 0, "For the model.", mail=mail)).split("\n")
    assert lines[:2] == ["[mail from the agent tides/4f1c [you]]", "> [bash ok]␛[2J"]
    assert lines[2:] == ["> line"] * 19 + ["… and 5 more lines"]


def test_chat_lists_steers_and_cancels_children_and_prints_their_results(provider, document):
    BoxDriver(document).new("Table", "print(4)")
    release, never = three_children(provider, ("run_box", {"box": "Table"}))
    model = "--model", "openai/gpt-4o", "--api-base", provider.base("openai")
    terminal = Terminal([*FIELDTERM, "chat", "--doc", document, *model])
    try:
        terminal.expect(PROMPT, then="Survey the bay\r")
        terminal.expect("(Tides) started]")
        terminal.expect("(Moons) failed: ")
        terminal.expect("[sub-agent Moons]")
        terminal.expect("They are at work.")
        log = (document / "chats" / "document.jsonl").read_text()
        tides, winds, _ = dict.fromkeys(re.findall(r"task-[0-9a-f]+", log))
        terminal.expect(PROMPT, then="/agents\r")
        terminal.expect(f"{winds}  Winds", then=f"/agents cancel {winds}\r")
        terminal.expect("(Winds) cancelled]", then=f"/agents send {tides} Use metres\r")
        terminal.expect(f"Sent to {tides}.")
        release.set()
        terminal.expect("or never: ", then="y\r")  # The child asks while the parent is idle.
        terminal.expect("(Tides) done]")
        terminal.expect("> High water is 4 metres.")
        terminal.expect("The bay is surveyed.")
        terminal.expect(PROMPT, then="/quit\r")
        assert terminal.process.wait(30) == 0
    finally:
        release.set()
        never.set()
        terminal.process.kill()
