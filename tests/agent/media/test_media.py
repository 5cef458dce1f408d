import socket
from pathlib import Path

import pytest

from fieldterm.agent.media import requests
from fieldterm.agent.providers.models import Model, Models, Script, choose_models
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.settings import load_settings, settings_path
from tests.agent.helpers import KEY, YES, eventually, step
from tests.agent.media.media_server import MP3, MP4, PNG, MediaServer
from tests.agent.provider_server import calls


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """litellm does not always keep to `api_base`."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror("Only loopback is allowed.")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(requests, "POLL_SECONDS", 0.001)
    server = MediaServer()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def media(server):
    return {
        "image": Model("openai/gpt-image-1", f"{server.url}/v1", KEY),
        "speech": Model("openai/tts-1", f"{server.url}/v1", KEY),
        "music": Model("gemini/lyria-3.5", f"{server.url}/v1beta", KEY),
        "video": Model("openai/sora-2", f"{server.url}/v1", KEY),
    }


@pytest.fixture
def make(harness, media):
    async def make(kind, permissions=YES, before=(), **arguments):
        arguments.setdefault("text" if kind == "speech" else "prompt", "A harbour at dawn")
        script = Script([*before, step(f"generate_{kind}", **arguments)])
        await harness.say("go", permissions, models=Models(script=script, media=media))
        return harness.results[-1]

    return make


@pytest.mark.parametrize(
    ("kind", "content", "suffix"),
    [("image", PNG, ".png"), ("speech", MP3, ".mp3"), ("music", MP3, ".mp3")],
    ids=["image", "speech", "music"],
)
async def test_each_kind_is_made_by_its_model_and_kept(
    harness, server, media, make, kind, content, suffix
):
    result = await make(kind)
    assert "file" in result, result
    file = Path(result["file"])
    assert (file.read_bytes(), file.suffix) == (content, suffix)
    [(_path, body)] = server.requests
    assert "A harbour at dawn" in str(body)
    assert f"{media[kind].name}: 1 request (0 failed)" in await harness.command("/usage")


async def test_a_video_is_polled_until_it_is_done_despite_a_failed_poll(server, make):
    server.statuses = ["in_progress", 503, "in_progress", "completed"]
    result = await make("video", seconds=8)
    assert "file" in result, result
    assert Path(result["file"]).read_bytes() == MP4
    assert server.requests[0][1]["seconds"] == "8" and len(server.requests) == 6


async def test_a_video_that_fails_or_never_ends_is_an_error(server, make, monkeypatch):
    server.statuses = ["failed"]
    assert "It was blocked." in (await make("video"))["message"]
    server.statuses = ["in_progress"]
    monkeypatch.setattr(requests, "MAX_SECONDS", 0.3)
    assert "may still finish" in (await make("video"))["message"]


async def test_stopping_the_turn_ends_the_polling(harness, server, media):
    server.statuses = ["in_progress"]
    script = Script([step("generate_video", prompt="Waves")])
    turn = harness.begin("go", models=Models(script=script, media=media))
    await eventually(lambda: "40%" in harness.chat.status.activity)
    await harness.chat.stop()
    assert (await turn).ending == "stopped"


async def test_the_model_sees_its_picture_and_has_only_the_tools_with_a_model(
    harness, provider, media
):
    harness.models.media = {"image": media["image"]}
    provider.will(calls("generate_image", prompt="A harbour"), "There.")
    await harness.say("Draw a harbour.")
    assert "data:image/png;base64," in provider.sent and "generate_image" not in provider.tools
    assert [name for name in harness.chat.tools() if "generate" in name] == ["generate_image"]


async def test_a_linked_picture_is_fetched_only_from_the_local_models_server(
    server, media, make, provider
):
    media["image"].name = "openai/dall-e-3"
    assert Path((await make("image"))["file"]).read_bytes() == PNG
    server.link = f"{provider.base('openai')}/models"
    assert "another server" in (await make("image"))["message"] and not provider.keys


async def test_a_providers_failure_is_an_error_of_the_call(harness, server, media, make):
    assert "Invalid value for size" in (await make("image", size="33x33"))["message"]
    server.picture = b"<html>"
    assert "returned none of .png" in (await make("image"))["message"]
    media["speech"].key = "sk-wrong-0123456789"
    assert "refused the key" in (await make("speech"))["message"]
    assert len(server.requests) == 3 and not (harness.folder / "media").exists()


async def test_a_server_that_litellm_would_pass_over_is_refused(server, media, make):
    media["speech"].name = "gemini/gemini-2.5-flash-preview-tts"
    assert "at another `api_base`" in (await make("speech"))["message"]
    assert not server.requests


async def test_a_copy_goes_only_to_a_new_file_that_the_scope_allows(server, make, tmp_path):
    (tmp_path / "repo").mkdir()
    allowed = Permissions(yes=True, scope=Scope(str(tmp_path / "repo"), write=("art/**",)))
    assert (await make("image", allowed, path="art/logo.png"))["path"] == "art/logo.png"
    assert (tmp_path / "repo/art/logo.png").read_bytes() == PNG
    assert "exists already" in (await make("image", allowed, path="art/logo.png"))["message"]
    assert "may not be written" in (await make("image", allowed, path="logo.png"))["message"]
    assert "no repository" in (await make("image", path="logo.png"))["message"]
    assert len(server.requests) == 1


async def test_a_remote_model_gets_nothing_unapproved_secret_or_from_the_archive(
    server, make, monkeypatch
):
    monkeypatch.setattr(Model, "is_remote", True)
    assert "needs a person's approval" in (await make("image", Permissions()))["message"]
    await make("speech", text="Open postgres://tides:Xk29sLq81zP@localhost/tides")
    assert "[REDACTED]" in server.requests[0][1]["input"]
    refused = await make("image", before=[step("chatlog.list")])
    assert "has read the archive" in refused["message"] and len(server.requests) == 1


def test_the_models_come_from_the_settings_and_their_keys_are_secrets(monkeypatch):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(
        'model = "ollama_chat/qwen3"\n[media_models]\nimage = "openai/gpt-image-1"\n'
        'speech = {model = "openai/kokoro", api_base = "http://localhost:8880/v1"}\n'
    )
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    models = choose_models(load_settings())
    assert [model.is_remote for model in models.media.values()] == [True, False]
    assert KEY in models.api_keys()
    assert not any(models.map(lambda model: Model(model.name)).api_keys())
