import json

import pytest

from fieldterm.agent.customization.skills.catalog import user_skills_folder
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import step
from tests.agent.project.helpers import write, write_skill
from tests.agent.provider_server import calls


async def test_the_model_gets_context_files_and_reads_a_skill_when_it_needs_it(harness, checkout):
    provider = harness.provider
    checkout.write("AGENTS.md", "Indent with tabs.")
    path = checkout.skill("tides", "Tide of $0.")
    write(path.parent / "table.md", "High at noon.")
    checkout.write("secret.md", "private")
    checkout.skill("deploy", disable_model_invocation="true")
    provider.will(
        calls("skill", name="tides", arguments="Brest"),
        calls("skill", name="tides", file="table.md"),
        calls("skill", name="tides", file="../../../secret.md"),
        calls("skill", name="deploy"),
        "Done.",
    )
    await harness.say("go", checkout.permissions())
    first = json.dumps(provider.requests[0])
    assert "Indent with tabs." in first and "tides: About tides." in first
    assert "Tide of" not in first and "deploy" not in first
    body, table, outside, closed = harness.results
    assert "Tide of Brest." in body["text"] and table["text"] == "High at noon."
    assert "has no file" in outside["message"] and "no skill 'deploy'" in closed["message"]


async def test_the_person_invokes_a_skill(harness, checkout):
    checkout.skill("deploy", "Deploy to $ARGUMENTS.", disable_model_invocation="true")
    checkout.skill("help", "Explain.")
    checkout.skill("inner", user_invocable="false")
    permissions = checkout.permissions()
    assert "/deploy" in (await harness.do(p.ReadChat(checkout=str(checkout.root)))).commands
    harness.provider.will("Deployed.", "Explained.")
    await harness.say("/deploy staging", permissions)
    await harness.say("/skill:help", permissions)
    assert "Deploy to staging." in harness.provider.sent and "Explain." in harness.provider.sent
    assert [kind for kind, _ in harness.blocks][1:3] == ["context", "reply"]

    commands = harness.chat.commands.descriptions()
    assert {"/deploy", "/skill:help"} <= commands.keys() and "/inner" not in commands
    for text, error in [("/inner", "Only the model"), ("/skill:none", "no skill 'none'")]:
        with pytest.raises(FieldtermError, match=error):
            await harness.say(text, permissions)
    assert "closed to the model" in (await harness.say("/skills", permissions)).reply
    assert (await harness.say("/rewind 1", permissions)).draft == "/deploy staging"


async def test_a_skill_with_paths_appears_once_a_file_is_touched(harness, checkout):
    checkout.skill("sql", paths="'**/*.sql'")
    checkout.write("a.py", "x")
    checkout.write("db/a.sql", "x")
    provider = harness.provider
    provider.will(calls("repo_read", path="a.py"), calls("repo_read", path="db/a.sql:1"), "Done.")
    await harness.say("go", checkout.permissions())
    assert ["About sql." in json.dumps(body) for body in provider.requests] == [False, False, True]
    await harness.say("/rewind", checkout.permissions())
    assert "skill" not in harness.chat.tools()


async def test_a_fresh_clone_runs_nothing(harness, checkout):
    body = "Status: !`touch ran`"
    path = checkout.skill("status", body, allowed_tools="Bash(touch *)")
    ran, granted = checkout.root / "ran", checkout.root / "granted"
    asking = checkout.permissions()

    async def invoke(permissions):
        await harness.play(
            step("bash", command="touch granted"), text="/status", permissions=permissions
        )

    await harness.play(step("skill", name="status"), permissions=checkout.permissions(yes=True))
    await invoke(asking)
    assert not ran.exists() and not granted.exists()
    assert "/trust status" in harness.notes
    with pytest.raises(FieldtermError, match="/trust first"):
        await harness.say("/trust yes", asking)

    shown = await harness.say("/trust", asking)
    assert "runs: touch ran" in shown.reply and "Bash(touch *)" in shown.reply
    text = path.read_text()
    path.write_text(f"{text} !`touch more`")  # Between the showing and the consent.
    await harness.say(shown.choices[0], asking)
    await invoke(asking)
    assert not ran.exists()

    path.write_text(text)
    await invoke(asking)
    assert ran.exists() and granted.exists()
    granted.unlink()
    await harness.play(step("bash", command="touch granted"), permissions=asking)
    assert not granted.exists()

    ran.unlink()
    assert "1 file" in (await harness.say("/trust revoke", asking)).reply
    await invoke(asking)
    assert not ran.exists()


async def test_commands_are_approved_and_a_failure_keeps_its_end(harness, checkout):
    write_skill(user_skills_folder(), "mine", "A !`echo fine` B !`seq 5000; exit 3`")
    harness.provider.will("Done.")
    turn = harness.begin("/mine", checkout.permissions(attended=True))
    assert (await harness.decide("once")).detail == "echo fine"
    await harness.decide("once")
    await turn
    (text,) = [text for kind, text in harness.blocks if kind == "context"]
    sent = harness.provider.sent
    assert "A fine B [This command failed" in sent and "4999" in sent and "4000" not in sent
    assert "✓ bash echo fine" in harness.notes and "mine" in text


async def test_a_denial_needs_no_trust_and_lasts_one_turn(harness, checkout):
    checkout.skill("look", disallowed_tools="Write")
    yes = checkout.permissions(yes=True)
    writing = step("repo.write", path="a", content="x")
    await harness.play(step("skill", name="look"), writing, permissions=yes)
    assert not (checkout.root / "a").exists()
    await harness.play(writing, permissions=yes)
    assert (checkout.root / "a").exists()


async def test_a_fork_has_its_own_context_and_its_parents_permissions(harness, checkout):
    checkout.skill("survey", "Survey the code.", context="fork")
    checkout.write("a.py", "a long detail")
    provider = harness.provider
    provider.will(
        calls("skill", name="survey"),
        calls("repo_read", path="a.py"),
        calls("repo_write", path="b.py", content="x"),
        "All is well.",
        "Done.",
    )
    await harness.say("the parent's request", checkout.permissions())
    child = json.dumps(provider.requests[3])
    assert "a long detail" in child and "parent's request" not in child
    assert "All is well." in provider.sent and "a long detail" not in provider.sent
    assert not (checkout.root / "b.py").exists()


async def test_a_secret_in_a_projects_file_is_neither_logged_nor_sent(harness, checkout):
    secret = "postgres://app:" + "Zq7vXk29LmPw" + "@db.example.com/app"
    checkout.write("AGENTS.md", f"Connect to {secret}")
    checkout.skill("db", f"Query {secret}")
    harness.provider.will("Done.")
    await harness.say("/db", checkout.permissions())
    assert "Query postgres" in harness.provider.sent
    stored = [path.read_bytes() for path in harness.folder.rglob("*") if path.is_file()]
    assert b"Zq7vXk29LmPw" not in b"".join(
        [*stored, json.dumps(harness.provider.requests).encode()]
    )
