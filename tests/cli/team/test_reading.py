"""Reading everyone's chats with --team, from a machine that has none of them."""

import json

import pytest

from fieldterm.chatlog.team.settings import changing_team_settings
from fieldterm.engine import protocol as p
from fieldterm.folders import data_folder
from tests.agent.helpers import AgentHarness
from tests.cli.team.members import adas_chat, bos_chat, cys_chat
from tests.cli.test_model_commands import called, served

ADAS, BOS = "tides/aaaaaaaa", "tides/bbbbbbbb"


@pytest.fixture(autouse=True)
def team(members):
    """Bo reads. He has his own chat, may read Ada's, and may not read Cy's."""
    members.push("ada", adas_chat())
    members.push("cy", cys_chat())
    members.push("bo", bos_chat())


@pytest.fixture
async def harness(team, tmp_path, provider):
    yield (opened := AgentHarness(tmp_path / "doc", provider))
    await opened.close()


def people(rows):
    return {row["name"]: row["person"] for row in rows}


def test_lists_and_searches_name_the_person_and_filter_by_them(run):
    everyone = {ADAS: "ada", BOS: "bo"}
    assert people(run("list", "--json").json) == {BOS: ""}
    assert f"  ada  {ADAS}" in run("list", "--team").out
    for command in (["list"], ["search", "midnight"], ["search", "--chats", "midnight"]):
        assert people(run(*command, "--team", "--json").json) == everyone
        for by, names in [("ADA", {ADAS}), ("me", {BOS}), ("cy", set())]:
            assert people(run(*command, "--team", "--by", by, "--json").json).keys() == names
    for query, names in [
        ("midnight by:ada", {ADAS}),
        ("midnight -by:me", {ADAS}),
        ("midnight by:ada by:bo", {ADAS, BOS}),
        ("by:ada", {ADAS}),
    ]:
        for mode in ([], ["--chats"]):
            assert people(run("search", "--team", query, *mode, "--json").json).keys() == names
            assert "by ada" in run("search", "--team", query, *mode).out

    forgot_the_flag = run("search", "midnight by:ada")
    assert not forgot_the_flag.out and "Add --team" in forgot_the_flag.err
    assert people(run("search", "midnight by:me", "--json").json) == {BOS: ""}


def test_a_teammates_chat_reads_as_it_does_on_their_machine(members, run):
    def outputs(*flags):
        commands = ["tree", "diff", "trajectory view", "show", "stats"]
        return [run(*command.split(), ADAS, "--json", *flags).json for command in commands]

    *through_team, card, stats = outputs("--team")
    for command in ("read", "outline", "tree", "show"):
        assert "by ada" in run(command, ADAS, "--team").out
    assert "chart datum" in run("export", ADAS, "--team").out
    assert "No chat is named" in run("read", "payroll/cccccccc", "--team").err
    *_, hint = run("read", ADAS, "--team", "--page-size", 60).out.splitlines()
    assert run(*hint.partition("fieldterm ")[2].split()).code == 0

    members.become("ada")
    *own, own_card, own_stats = outputs()
    assert through_team == own
    assert card == own_card | {"person": "ada"}
    assert stats | {"people": []} == own_stats


def test_totals_related_chats_and_answers_say_whose(run):
    stats = run("stats", "--team", "--json").json
    assert [(use["name"], use["chats"], use["requests"]) for use in stats["people"]] == [
        ("ada", 1, 1),
        ("bo", 1, 2),
    ]
    assert "People" in run("stats", "--team").out and "People" not in run("stats").out
    assert [(p["name"], p["chats"]) for p in run("projects", "--team", "--json").json] == [
        ("tides", 2)
    ]
    assert people(run("related", BOS, "--team", "--json").json) == {ADAS: "ada"}
    answer = run("recall", "Which datum did we choose for the table?", "--team").out
    assert f"[1] {ADAS} {adas_chat().answer}  by ada" in answer


def test_what_belongs_to_this_machine_is_refused(members, run):
    assert run("search", "midnight", "--team", "--semantic").code == 2
    assert run("projects", "--team", "merge", "tides", "payroll").code == 2
    assert run("lens", "delete", ADAS, "story", "--team").code == 2
    own_log = bos_chat().path(members.become("bo"))
    assert "only ever read" in run("export", ADAS, "--team", "-o", own_log).err
    assert own_log.read_bytes() == bos_chat().data()


async def test_mcp_serves_the_team_and_outlives_a_failure(members):
    admin = members.database.connect()
    async with served("--team") as client:
        tools = (await client.list_tools()).tools
        assert all(tool.annotations.read_only_hint for tool in tools) and len(tools) == 12
        admin.execute("INSERT INTO migrations VALUES ('999_10_future')")
        failed, result = await called(client, "chatlog_list")
        assert failed and "newer" in result["message"]
        admin.execute("DELETE FROM migrations WHERE name = '999_10_future'")
        _, found = await called(client, "chatlog_search", query="datum by:ada")
        assert people(found["hits"]) == {ADAS: "ada"}
        _, page = await called(client, "chatlog_read", chat=ADAS)
        assert "chart datum" in page["text"]


async def test_the_agent_has_the_teams_tools_on_demand_while_there_is_a_team(
    harness, tmp_path, run
):
    assert people((await harness.call("team.list"))["chats"]) == {ADAS: "ada", BOS: "bo"}
    assert people((await harness.call("team.list", words="ada"))["chats"]) == {ADAS: "ada"}
    assert ADAS not in json.dumps(await harness.call("chatlog.list"))
    tools = harness.chat.session.tools
    assert not [tool for tool in tools.offered() if tool.namespace == "team"]

    with changing_team_settings(data_folder()) as settings:
        settings.url = f"host={tmp_path} port=1"
    assert "Cannot reach" in (await harness.call("team.read", chat=ADAS))["message"]
    run("team", "leave")
    assert "team." not in json.dumps(await harness.call("describe_tools"))


async def test_a_model_answers_from_the_teams_chats(harness, provider, run):
    chat_id = run("show", ADAS, "--team", "--json").json["chat"]
    provider.will(f"Chart datum [{chat_id} {adas_chat().answer}].")
    models = harness.models_for("openai")
    answer = await harness.do(p.Recall("job", "Which datum did we choose?", models, team=True))
    assert [(citation.name, citation.person) for citation in answer.citations] == [(ADAS, "ada")]
