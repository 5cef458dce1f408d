"""A whole coding job through the real app, in a real terminal and a real git repository."""

import json
import os
import sys
import threading
import time

from fieldterm.agent.decisions import READING_SECONDS
from fieldterm.engine.shutdown import stop_engine
from fieldterm.folders import config_folder
from fieldterm.notebook.catalog import document_path_for
from tests.agent.provider_server import ModelReply, calls
from tests.claude_logs import ClaudeLog
from tests.git_repositories import GitRepository
from tests.requirements import require_programs
from tests.screens.test_terminal import terminal  # noqa: F401 (a fixture)

BROKEN = "def total(prices):\n    return sum(prices[1:])  # The first row is a heading.\n"
TEST = "from till import total\n\nassert total([2, 3]) == 5, 'wrong total'\nprint('all passed')\n"
RUN_TESTS = f"{sys.executable} -B test_till.py"


def make_shop(home):
    """Return a repository whose failing line an earlier chat wrote, and that chat's log."""
    shop = GitRepository(home.resolve() / "shop")
    shop.git("config", "user.name", "Tester")
    shop.git("config", "user.email", "tester@example.com")
    log = ClaudeLog(project="shop")
    log.user("Skip the heading row of the export.")
    log.result(log.call("Write", file_path="/home/someone/shop/till.py", content=BROKEN), "Done")
    log.write(home)
    shop.commit({"till.py": BROKEN, "test_till.py": TEST}, time=log.time + 60)
    return shop, log


def last_result(provider):
    results = [said for said in provider.requests[-1]["messages"] if said["role"] == "tool"]
    return json.loads(results[-1]["content"])


def test_the_agent_mends_a_test_and_the_person_rewinds_it(
    terminal,  # noqa: F811
    provider,
    home,
    archive,
    run,
    monkeypatch,
):
    require_programs("bwrap")
    shop, earlier = make_shop(home)
    config_folder().mkdir(parents=True)
    settings = f'model = "openai/gpt-4o"\napi_base = "{provider.base("openai")}"\n'
    (config_folder() / "settings.toml").write_text(settings)
    monkeypatch.chdir(shop.folder)
    steered = threading.Event()

    def approve(shown, then):
        terminal.send(then=shown)
        time.sleep(READING_SECONDS + 0.1)  # A quicker yes would count as typed ahead.
        terminal.send("y", "Enter", then=then)

    provider.will(
        calls("bash", command=RUN_TESTS),
        calls("describe_tools", names=["chatlog.blame"]),
        calls("chatlog_blame", path="till.py", first=2, last=2),
        calls("repo_write", path="test_till.py", content="pass\n", overwrite=True),
        ModelReply("I will mend the code.", [("repo_read", {"path": "till.py"})], wait=steered),
        calls("repo_patch", path="till.py", old="[1:])  # The first row is a heading.", new=")"),
        calls("bash", command=RUN_TESTS),
        calls("bash", command="git commit -am 'Count the first price'"),
        "Mended and committed.",
    )
    try:
        terminal.start()
        terminal.send(then="1 chat")
        terminal.send("F2", then="boxes")
        terminal.send("A", then="in shop/")
        terminal.send("Make the tests pass.", "Enter", then="Let bash")
        approve("test_till.py", then="Let repo.write")
        assert earlier.name in json.dumps(last_result(provider))
        assert "Skip the heading row" in provider.sent and "wrong total" in provider.sent

        terminal.send("n", "Enter", then="I will mend the code.")
        terminal.send("Drop the comment too.", "Enter", then="queued: Drop the comment")
        steered.set()
        terminal.send(then="Let repo.patch")
        diff = terminal.send(then="till.py waits for approval")
        assert "sum(prices[1:])" in diff and "return sum(prices)" in diff
        assert "code that may run" not in diff
        assert "Let repo.patch" in diff and "no result" not in diff
        assert "Drop the comment too." in provider.sent
        approve("Let repo.patch", then="Let bash")
        approve("Let bash", then="git commit")
        assert last_result(provider)["output"].strip() == "all passed"
        assert last_result(provider)["sandbox"] == "bubblewrap"
        approve("Let bash", then="Mended and committed.")
        assert shop.git("log", "-1", "--format=%s") == "Count the first price"
        assert shop.git("status", "--porcelain", "--ignored") == ""

        terminal.send("/rewind", "Enter", then="Those turns edited till.py")
        terminal.send("Down", "Enter", then="Undid the edits to till.py")
        assert (shop.folder / "till.py").read_text() == BROKEN
        assert (shop.folder / "test_till.py").read_text() == TEST
        assert sorted(os.listdir(shop.folder)) == [".git", "test_till.py", "till.py"]
    finally:
        steered.set()
        stop_engine(document_path_for(shop.folder))

    why = run("why", "HEAD").out
    (ours,) = [chat for chat in archive.chats() if chat.source == "fieldterm"]
    assert ours.name in why and "Make the tests pass." in why
