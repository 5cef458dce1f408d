"""Asking for a secret, and keeping secrets out of the log and the requests."""

import asyncio
import json
import stat

import pytest

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.agent.secrets.saved import secrets_path
from fieldterm.agent.types import Permissions
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from tests.agent.helpers import AgentHarness, eventually, step
from tests.agent.provider_server import calls

SECRET = "harbour-lantern-quietly"
PASSWORD_LINE = 'password = "Ebb7flow9x"'


@pytest.fixture
def root(tmp_path):
    (tmp_path / "checkout").mkdir()
    return (tmp_path / "checkout").resolve()


@pytest.fixture
def yolo(root):
    scope = Scope(str(root), write=("**",), sandbox="off")
    return Permissions(attended=True, mode="yolo", scope=scope)


async def call(harness, permissions, tool, /, **arguments):
    await harness.play(step(tool, **arguments), permissions=permissions)
    return harness.results[-1]


async def give(harness, secret):
    approval = await eventually(lambda: harness.chat.status.approval)
    await harness.do(p.Approve(approval.id, "once" if secret else "no", secret=secret))


def files_holding(folder, text):
    return [f for f in folder.rglob("*") if f.is_file() and text.encode() in f.read_bytes()]


async def test_a_secret_echoed_in_two_chunks_is_in_no_file_and_no_request(
    harness, provider, yolo, tmp_path
):
    echo = 'printf %s "${TIDE:0:9}"; sleep 0.05; printf "%s\\n" "${TIDE:9}"; echo ${#TIDE}'
    provider.will(
        calls("request_secret", name="TOKEN", reason="To fetch the tides."),
        calls("bash", command=echo),
        calls("bash", command=echo, background=True),
        "Started.",
    )
    provider.otherwise = lambda body: "Done."
    turn = harness.begin(f"Use {PASSWORD_LINE}", yolo)
    for bad in (SecretAnswer("tide", SECRET), SecretAnswer("PATH", SECRET), SecretAnswer("A", "x")):
        with pytest.raises(FieldtermError):
            await give(harness, bad)
    await give(harness, SecretAnswer("TIDE", SECRET))
    await turn
    await eventually(
        lambda: not any(job.is_running for job in harness.chat.session.jobs.all.values())
    )
    given, echoed, _ = harness.results
    assert given == {"given": True, "name": "TIDE"}
    mark, length = echoed["output"].split()
    assert mark.startswith("[REDACTED") and int(length) == len(SECRET)
    for piece in (SECRET[:9], SECRET[9:], "Ebb7flow9x"):
        assert piece not in json.dumps(provider.requests)
        assert not files_holding(tmp_path, piece) and not files_holding(
            secrets_path().parent, piece
        )


async def test_a_saved_secret_is_for_one_checkout_and_can_be_forgotten(harness, yolo, root):
    (root / ".env").write_text("TIDE=from-the-dotenv-file\n")
    asking = asyncio.create_task(call(harness, yolo, "request_secret", name="TIDE", reason=""))
    await give(harness, SecretAnswer("TIDE", SECRET, save=True))
    await asking
    assert stat.S_IMODE(secrets_path().stat().st_mode) == 0o600

    async def length(chat, permissions):
        return int((await call(chat, permissions, "bash", command="echo ${#TIDE}"))["output"])

    other = AgentHarness(root.parent / "other")
    elsewhere = Permissions(yes=True, scope=Scope(str(other.folder.resolve()), sandbox="off"))
    assert (await length(other, yolo), await length(other, elsewhere)) == (len(SECRET), 0)
    await other.play(text="/redact forget TIDE", permissions=yolo)
    assert await length(other, yolo) == 0 and SECRET not in secrets_path().read_text()
    await other.close()


async def test_declining_and_having_nobody_to_ask_are_ordinary_results(harness, yolo):
    request = step("request_secret", name="TIDE", reason="")
    turn = asyncio.create_task(harness.play(request, permissions=yolo))
    await give(harness, None)
    declined = await turn
    alone = await harness.play(request, permissions=Permissions(yes=True, scope=yolo.scope))
    assert declined.tool_calls[0].ok and alone.tool_calls[0].ok
    assert [result["given"] for result in harness.results] == [False, False]


async def test_reads_are_redacted_and_counted_and_no_mark_is_written_back(harness, yolo, root):
    (root / "db.py").write_text(f"{PASSWORD_LINE}\nport = 1\n")
    read = await call(harness, yolo, "repo.read", path="db.py")
    assert "[REDACTED:keyword]" in read["text"] and not files_holding(harness.folder, "Ebb7flow9x")
    report = (await harness.say("/redact", yolo)).reply
    assert "repo.read 1" in report and "keyword         on     1" in report
    for mark in ("[REDACTED:keyword]", "[REDACTED]"):
        content = f'password = "{mark}"\nport = 2\n'
        refusal = await call(
            harness, yolo, "repo.write", path="db.py", content=content, overwrite=True
        )
        assert "Nothing was written" in refusal["message"]
    await call(harness, yolo, "repo.patch", path="db.py", old="port = 1", new='mark = "[REDACTED]"')
    assert (root / "db.py").read_text() == f'{PASSWORD_LINE}\nmark = "[REDACTED]"\n'
    await harness.say("/redact keyword off", yolo)
    assert "Ebb7flow9x" in (await call(harness, yolo, "repo.read", path="db.py"))["text"]


async def test_each_request_is_redacted_but_for_the_agents_own_writing(harness, provider, yolo):
    provider.will(
        "Noted.", calls("repo_write", path="a.py", content='token = "Fix7ure9xQ2z"'), "Ok."
    )
    await harness.say(PASSWORD_LINE)
    assert "Ebb7flow9x" in provider.sent  # With no checkout, the layers are off.
    await harness.say("Write it", yolo)
    assert "Ebb7flow9x" not in provider.sent and "Fix7ure9xQ2z" in provider.sent


async def test_credential_files_are_masked_or_blocked(harness, yolo, root):
    (root / ".env").write_bytes(b"\xef\xbb\xbfAPI_TOKEN=Ebb7flow9xQ\r\nHOOK=quiet-harbour\r\n")
    (root / "log.txt").write_text("saw Ebb7flow9xQ\n")
    (root / ".env.example").write_text("HOOK=\n")
    assert "quiet" not in (await call(harness, yolo, "repo.read", path=".env"))["text"]
    assert "[REDACTED:known]" in (await call(harness, yolo, "repo.read", path="log.txt"))["text"]
    await harness.say("/redact block on", yolo)
    for path in (".env", ".env:1-2"):
        assert "blocked" in (await call(harness, yolo, "repo.read", path=path))["message"]
    for command in ("cat .env", "wc < ./.env", "cat .en*", "sh -c 'cat a/id_rsa'", "x --f=.npmrc"):
        assert "blocked" in (await call(harness, yolo, "bash", command=command))["message"]
    assert "HOOK" in (await call(harness, yolo, "bash", command="cat .env.example *"))["output"]
