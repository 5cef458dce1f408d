import asyncio
import subprocess
import sys
import threading
import webbrowser
from pathlib import Path

import httpx
import pytest

from fieldterm.agent.accounts import browser
from fieldterm.agent.providers.models import choose_models
from fieldterm.agent.providers.provider import greet
from fieldterm.files import write_atomically
from fieldterm.provider_keys import keys_path, provider_keys, saved_keys
from fieldterm.settings import load_settings, save_setting, settings_path
from tests.agent.accounts.oauth_server import CLIENT_ID, OAuthServer
from tests.agent.provider_server import ErrorReply, ModelReply


@pytest.fixture
def oauth(provider, monkeypatch):
    """The sign-in server of `gateway`, whose model takes only the newest access token."""
    server = OAuthServer()
    write_atomically(
        settings_path(),
        f"""model = "gateway/qwen3"
        [providers.gateway]
        api_base = "{provider.base("openai")}"
        [providers.gateway.sign_in]
        authorize_url = "{server.url}/authorize"
        token_url = "{server.url}/token"
        client_id = "{CLIENT_ID}"
        scopes = ["models", "offline"]
        """,
    )
    provider.otherwise = lambda body: (
        ModelReply("High at noon.")
        if provider.keys[-1] == f"Bearer {server.access}"
        else ErrorReply(401, "the token has expired")
    )
    monkeypatch.setattr(webbrowser, "open", lambda page: httpx.get(page, follow_redirects=True))
    yield server
    server.stop()


async def ask(harness):
    return await harness.say("When?", models=choose_models(load_settings()))


@pytest.mark.parametrize(("store", "rotates"), [("file", True), ("keychain", False)])
async def test_a_sign_in_is_refreshed_on_each_401(run, oauth, harness, store, rotates):
    save_setting("key_store", store)
    oauth.rotates = rotates
    assert "not signed in" in (await ask(harness)).problem
    assert run("account", "login", "gateway").out == "Signed in to gateway.\n"
    assert (await ask(harness)).reply == "High at noon."
    for _ in range(2):
        oauth.access = "expired"
        assert (await ask(harness)).reply == "High at noon."
    assert oauth.grants == ["authorization_code", "refresh_token", "refresh_token"]
    assert (oauth.refresh in keys_path().read_text()) == (store == "file")
    assert {oauth.access, oauth.refresh} == set(provider_keys())
    assert "signed in" in run("account", "list").out
    run("account", "logout", "gateway")
    assert saved_keys() == {}


async def test_requests_that_meet_a_401_together_share_one_refresh(run, oauth, provider):
    run("account", "login", "gateway")
    model = choose_models(load_settings()).main
    everyone_asked = threading.Barrier(4)
    answer = provider.otherwise

    def reject_the_first_four(body):
        if len(oauth.grants) > 1:
            return answer(body)
        everyone_asked.wait(30)
        return ErrorReply(401)

    provider.otherwise = reject_the_first_four
    assert await asyncio.gather(*(greet(model, 30) for _ in range(4))) == ["High at noon."] * 4
    assert oauth.grants.count("refresh_token") == 1


@pytest.mark.parametrize(("status", "refreshes"), [(401, 1), (403, 0)])
async def test_a_provider_that_keeps_refusing_ends_the_turn(
    run, oauth, harness, provider, status, refreshes
):
    run("account", "login", "gateway")
    provider.otherwise = lambda body: ErrorReply(status)
    assert "fieldterm account login gateway" in (await ask(harness)).problem
    assert oauth.grants.count("refresh_token") == refreshes


async def test_a_revoked_sign_in_says_how_to_sign_in_again(run, oauth, harness):
    run("account", "login", "gateway")
    oauth.access = oauth.refresh = "revoked"
    problem = (await ask(harness)).problem
    assert "invalid_grant" in problem and "fieldterm account login gateway" in problem


async def test_an_outage_of_the_sign_in_server_loses_no_token(run, oauth, harness):
    run("account", "login", "gateway")
    oauth.access, oauth.broken_answer = "expired", (503, b"down")
    assert "failed (503)" in (await ask(harness)).problem
    oauth.broken_answer = None
    assert (await ask(harness)).reply == "High at noon."


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"access_token": 5}'])
def test_an_answer_with_no_token_saves_nothing(run, oauth, body):
    oauth.broken_answer = 200, body
    failed = run("account", "login", "gateway")
    assert failed.code == 1 and "sign-in server of gateway" in failed.err and saved_keys() == {}


def test_declining_or_waiting_too_long_saves_nothing(run, oauth, monkeypatch):
    oauth.person_agrees = False
    assert "did not sign you in: access_denied" in run("account", "login", "gateway").err
    monkeypatch.setattr(webbrowser, "open", lambda page: None)
    monkeypatch.setattr(browser, "WAIT_SECONDS", 0)
    assert "Nobody signed in" in run("account", "login", "gateway").err
    assert saved_keys() == {}


def test_a_browser_elsewhere_hands_back_its_address_and_another_state_is_refused(oauth):
    command = [
        Path(sys.executable).with_name("fieldterm"),
        "account",
        "login",
        "gateway",
        "--no-browser",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as login:
        page = next(line for line in login.stderr if line.startswith("http"))
        address = httpx.get(page.strip()).headers["Location"]
        assert httpx.get(f"{address}-stale").status_code == 400
        out, err = login.communicate(f"nonsense\n{address}\n", timeout=60)
    assert out == "Signed in to gateway.\n" and "not the address of this sign-in" in err
    assert saved_keys()["gateway:access"] == oauth.access
