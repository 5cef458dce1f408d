from fieldterm.agent.types import Permissions
from tests.agent.helpers import AgentHarness, step


async def test_a_chat_has_the_file_tools_only_with_a_scope(checkout, tmp_path):
    harness = AgentHarness(tmp_path / "doc")
    file = checkout.put("long.txt", "a line of the file\n" * 1500 + "old\n")
    try:
        assert "There is no tool" in (await harness.call("repo.read", path="long.txt"))["message"]
        await harness.play(
            step("repo.read", path="long.txt"),
            step("repo.search", query="old"),
            step("repo.patch", path="long.txt", old="old", new="new"),
            step("repo.read", path="../doc"),
            permissions=Permissions(yes=True, scope=checkout.scope),
        )
        read, search, patch, escape = harness.results[-4:]
    finally:
        await harness.close()
    assert read["text"].endswith("1501:old")
    assert search["matches"] == [{"path": "long.txt", "line": 1501, "text": "old"}]
    assert patch["written"] == ["long.txt"]
    assert file.read_text().endswith("new\n")
    assert "refused" in escape["message"]
