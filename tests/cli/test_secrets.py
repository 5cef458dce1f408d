"""Secrets planted in a log reach no export, MCP result, answer or remote request."""

import json

import pytest

from fieldterm.lenses.drafts import KINDS
from tests.agent.provider_server import ModelReply, calls
from tests.agent.test_lens_writing import write_valid_lens
from tests.agent.tools.test_work_tools import make_repository, write_file
from tests.claude_logs import ClaudeLog
from tests.cli.test_export import FORMATS
from tests.cli.test_model_commands import served
from tests.secret_forms import leaked, planted

PLANTED = planted(seed=7)
IN_A_TITLE, IN_AN_ARGUMENT = "Vb3Nq8ZtK1xWm5RjC7pLd2Hs", "Gy6Tk0PzM4cXr9WqB2vJn8Fd"
SECRETS = [secret for _, secret in PLANTED] + [IN_A_TITLE, IN_AN_ARGUMENT]


def leaks(text):
    return [piece for secret in SECRETS if (piece := leaked(secret, text))]


@pytest.fixture(autouse=True)
def log(home, run):
    """Each secret is in one place, at varied depths, so that every cut falls within some."""
    log = ClaudeLog()
    opening = f"Ask the harbour: psql --set=sslmode=require,dbname=postgres://r:{IN_A_TITLE}@db/x"
    log.turn(opening)
    log.result(log.call("Login", password=IN_AN_ARGUMENT), "harbour error: refused", failed=True)
    for number, (text, _) in enumerate(PLANTED):
        lead = f"harbour {'tide ' * (number * 7 % 36)}"
        if number % 4 == 0:
            log.turn(f"Please fix the {lead}{text}", "It failed again.")
        elif number % 4 == 1:
            log.turn("Why is it broken?", f"I found the {lead}{text}")
        elif number % 4 == 2:
            copying = log.call("Bash", command=f"cp {lead}{text}")
            log.result(copying, "error", failed=number % 8 == 2)
        else:
            log.result(log.call("Bash", command="make"), f"error: {lead}{text}", failed=True)
    log.turn(f"Never log in to the harbour with PASSWORD={IN_AN_ARGUMENT} again.", "That is all.")
    log.write(home)
    twin = ClaudeLog("aaaaaaab")
    twin.turn(f"psql --dbname=postgres://r:{IN_A_TITLE}@db/x")
    twin.write(home)
    run("index")
    for kind in KINDS:
        drafted = run("lens", "draft", log.name, kind, "--kind", kind, "--json")
        assert drafted.code == 0 and drafted.json["ungrounded"] == [], drafted.err
    return log


@pytest.fixture
def repo(home, tmp_path):
    """A chat asks for files with a sample of the secrets, and writes, edits and commits them."""
    coder = ClaudeLog("cccccccc", "quay")
    files = {}
    for number, (text, _) in enumerate(PLANTED[::7]):
        name = f"berth{number}.txt"
        files[name] = f"The ropes of berth {number} are new!\n{text}\n(moored)\n"
        coder.user(f"No, that is wrong. Note {'tide ' * (number * 7 % 48)}{text}")
        path, before = f"/home/someone/quay/{name}", files[name].replace("moored", "adrift")
        if number % 2:
            write_file(coder, name, before)
        # Here the secret is only in the lines around the change.
        edit = {"file_path": path, "old_string": "adrift", "new_string": "moored"}
        lines = [f" {line}" for line in before.splitlines()[:-1]] + ["-(adrift)", "+(moored)"]
        patch = [{"oldStart": 1, "newStart": 1, "lines": lines}]
        outcome = {"filePath": path, "originalFile": before, "structuredPatch": patch}
        coder.result(coder.call("Edit", **edit), "Updated.", toolUseResult=outcome)
        subject = "Note the ropes" if "\n" in text else f"Note {text}"
        commit = coder.call("Bash", command="git commit -F message")
        coder.result(commit, f"[main {0xABC0000 + number:x}] {subject}\n 1 file changed")
    coder.write(home)
    return make_repository(tmp_path / "quay", files)


def test_the_log_holds_every_secret(run, log):
    assert len(leaks(run("export", log.name, "--format", "md", "--no-redact").out)) == len(SECRETS)


@pytest.mark.parametrize("form", FORMATS)
def test_no_export_holds_one(run, log, form):
    for chat in (log.name, "series:tides/*", *(f"{log.name}#{kind}" for kind in KINDS)):
        exported = run("export", chat, "--format", form)
        assert "harbour" in exported.out and leaks(exported.out) == []


def test_no_draft_or_offline_answer_holds_one(run, log):
    for command in [
        *(("lens", "read", log.name, kind) for kind in KINDS),
        ("lens", "story", "tides"),
        ("lens", "handover", log.name, "--thread"),
        ("lens", "corrections", "tides"),
        ("recall", "harbour tide", "--offline", "--json"),
        ("recall", "harbour psql", "--offline", "--json"),
    ]:
        said = run(*command).out
        assert "harbour" in said and leaks(said) == []


async def test_no_moment_of_a_search_holds_one(home):
    """A search shows few blocks of one chat, so here each secret has a chat of its own."""
    for number, (text, _) in enumerate(PLANTED):
        log = ClaudeLog(f"d{number:07}")
        log.turn(f"Mend the jetty {'tide ' * (number * 7 % 40)}{text}")
        log.write(home)
    hits, page, more = [], 0, True
    async with served() as client:
        while more:
            page += 1
            result = await client.call_tool("chatlog_search", {"query": "jetties", "page": page})
            found = json.loads(result.content[0].text)
            hits += found["hits"]
            more = found["more"]
    hits = [hit for hit in hits if "jetty" in hit["snippet"]]
    assert len({hit["chat"] for hit in hits}) == len(hits) == len(PLANTED)
    assert leaks(json.dumps(hits, ensure_ascii=False)) == []


async def test_no_mcp_result_holds_one(log, repo):
    said, used = [], set()
    async with served("--repo", repo) as client:

        async def call(tool, **arguments):
            said.append((await client.call_tool(tool, arguments)).content[0].text)
            used.add(tool)
            return json.loads(said[-1])

        for tool, arguments in [
            ("chatlog_list", {}),
            ("chatlog_outline", {"chat": log.name}),
            ("chatlog_search", {"query": "harbour"}),
            ("chatlog_search", {"query": "harbour", "every_block": True}),
            ("chatlog_search", {"query": "file:*.txt"}),
            ("chatlog_images", {"chat": log.name}),
            ("chatlog_show", {"chat": log.name}),
            ("chatlog_show", {"chat": "quay"}),
            ("chatlog_diff", {"chat": "quay"}),
            ("chatlog_projects", {}),
            ("chatlog_why", {"commit": "HEAD"}),
            *(("chatlog_blame", {"path": file.name}) for file in repo.glob("*.txt")),
            ("lens_list", {}),
            ("lens_read", {"chat": log.name, "name": "trouble"}),
            ("lens_read", {"chat": log.name, "name": "storyline"}),
        ]:
            page, result = 1, await call(tool, **arguments)
            while result.get("more") or page < result.get("pages", 0):
                result = await call(tool, **arguments, page=(page := page + 1))
            assert "error" not in result
        for full in (False, True):
            result = {"next": {}}
            while "next" in result:
                result = await call("chatlog_read", chat=log.name, full=full, **result["next"])
            assert "That is all." in result["text"]
        assert "2 chats" in (await call("chatlog_read", chat="tides"))["message"]
        await call("lens_write", chat=log.name, name="a", markdown="<<ai>>\n<<source:no.b0>>\nNo.")
        assert used == {tool.name for tool in (await client.list_tools()).tools}
    everything = "\n".join(said)
    assert "+(moored)" in everything and '"request":"No, that is wrong.' in everything
    assert leaks(everything) == []


def test_no_remote_request_holds_one(run, log, provider, document, monkeypatch):
    monkeypatch.setenv("FIELDTERM_DOC", str(document))
    remote = "--model", "ollama_chat/m:cloud", "--api-base", provider.base("ollama")
    flags = *remote, "--allow-remote"
    provider.otherwise = write_valid_lens
    assert run("lens", "draft", log.name, "why", "--brief", "Why", *flags).code == 0
    provider.otherwise = lambda body: ModelReply("NO EVIDENCE")
    provider.will(
        calls("chatlog_outline", chat=log.name),
        calls("chatlog_read", chat=log.name, full=True),
        calls("lens_read", chat=log.name, name="trouble"),
        calls("chatlog_read", chat="tides"),
    )
    assert run("recall", "harbour tide", *flags).code == 0
    sent = json.dumps(provider.requests, ensure_ascii=False)
    assert not provider.plan and "That is all." in sent and leaks(sent) == []
