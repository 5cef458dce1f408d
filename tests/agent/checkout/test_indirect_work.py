"""Edits and commits that the model's own calls did not make: those of programs and skills."""

import json

import pytest

from fieldterm.agent.secrets import chat_secrets
from fieldterm.chatlog.indexing.run import index
from fieldterm.chatlog.redaction import vendors
from tests.agent.helpers import eventually, step
from tests.agent.project.helpers import write_skill
from tests.agent.provider_server import calls

COMMIT = "git add -A && git -c user.name=T -c user.email=t@example.com commit -m 'Add the rates'"
RATES = "standard_rate_of_tax = 0.2\nreduced_rate_of_tax = 0.05\n"


@pytest.fixture
def indexed_chat(checkout, archive):
    def indexed():
        index(archive, [checkout.harness.folder / "chats"])
        (chat,) = archive.chats()
        return chat

    return indexed


async def test_a_programs_commit_is_indexed_though_its_output_is_dropped(
    checkout, indexed_chat, run
):
    checkout.write({"rates.txt": RATES})
    await checkout.play(step("run_program", code=f"bash(command={COMMIT!r})\nNone"))
    name = indexed_chat().name
    assert "Add the rates" in run("show", name).out
    assert name in run("why", "HEAD", "--repo", checkout.folder).out


async def test_a_forked_skill_that_the_person_invokes_can_be_blamed_and_rewound(
    checkout, indexed_chat, run
):
    write_skill(checkout.folder / ".claude" / "skills", "rates", "Add rates.", context="fork")
    checkout.commit({"README": "A shop.\n"})
    provider = checkout.harness.provider
    write = calls("repo_write", path="rates.txt", content=RATES)
    provider.will(write, calls("bash", command=COMMIT), "They are added.", "Done.")
    assert (await checkout.say("/rates")).reply == "Done."
    assert "They are added." in provider.sent and "standard_rate" not in provider.sent

    name = indexed_chat().name
    assert name in run("blame", checkout.folder / "rates.txt").out
    assert name in run("why", "HEAD", "--repo", checkout.folder).out
    assert "edited rates.txt" in await checkout.command("/rewind")
    await checkout.command("/undo-edits")
    assert checkout.files == {}


async def test_a_message_that_waits_for_the_rules_says_so(checkout, monkeypatch):
    monkeypatch.setattr(chat_secrets, "_UNNOTICED_WAIT_SECONDS", 0)
    harness = checkout.harness
    harness.provider.will("Seen.")
    with vendors._scanner_lock:
        turn = harness.begin("See build a1B2c3D4e5F6g7H8i9J0k1", checkout.permissions)
        await eventually(lambda: "rules that find secrets" in harness.chat.status.activity)
    assert (await turn).reply == "Seen." and harness.chat.status.activity == ""


def test_a_task_takes_the_tool_flags(checkout, run, tmp_path):
    script = tmp_path / "script.json"
    write = {"tool": "repo.write", "arguments": {"path": "a.txt", "content": "a"}}
    script.write_text(json.dumps([write, {"final": "Done."}]))
    flags = ["--script", script, "--repo", checkout.folder, "--yes", "--disable-tool", "repo.write"]
    assert "switched off" in run("task", "--goal", "Write", *flags).err
    assert checkout.files == {}


async def test_the_model_is_told_of_the_checkouts_environment(checkout):
    provider = checkout.harness.provider
    provider.will("Seen.", "Seen.")
    await checkout.say("Look")
    assert ".venv/bin/python" not in provider.sent
    checkout.write({".venv/pyvenv.cfg": "home = /usr/bin\n"})
    await checkout.say("Look again")
    assert ".venv/bin/python" in provider.sent
