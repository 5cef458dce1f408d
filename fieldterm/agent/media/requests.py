"""Asks a provider for one piece of media, through litellm."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fieldterm.agent.providers import provider
from fieldterm.agent.providers.failures import ModelError, to_model_error
from fieldterm.agent.providers.models import Model
from fieldterm.agent.tools.definition import JsonObject
from fieldterm.chatlog.text import one_line
from fieldterm.settings import MediaKind

POLL_SECONDS = 3.0
MAX_SECONDS = 240.0
_MAX_DOWNLOAD_BYTES = 64 << 20


class MediaRequest(NamedTuple):
    kind: MediaKind
    model: Model
    prompt: str
    options: JsonObject


class Media(NamedTuple):
    data: bytes
    cost: float | None
    """In US dollars, if litellm has a price."""


async def request_media(request: MediaRequest, report: Callable[[str], None]) -> Media:
    """Raises ModelError. Nothing is tried twice, since each try may be charged."""
    _check_server_is_used(request)
    litellm = await provider.load()

    async def send(model: Model) -> Media:
        server = {
            "api_base": model.api_base or None,
            "api_key": provider.api_key(model),
            "timeout": MAX_SECONDS,
            "max_retries": 0,
        }
        name = model.name if "/" in model.name else f"{model.provider}/{model.name}"
        arguments = {"model": name if model.api_base else model.name, **request.options, **server}
        try:
            async with asyncio.timeout(MAX_SECONDS):
                if request.kind == "image":
                    return await _image(litellm, model, request.prompt, arguments)
                if request.kind == "video":
                    video = await litellm.avideo_generation(prompt=request.prompt, **arguments)
                    return await _finished_video(litellm, model, video, server, report)
                if _is_gemini_music(request):
                    return await _gemini_music(litellm, model, request.prompt, arguments)
                sound = await litellm.aspeech(input=request.prompt, **arguments)
                return Media(sound.content, _cost(sound))
        except TimeoutError:
            raise ModelError(
                "silence",
                f"{model.destination} had not finished after {MAX_SECONDS:g} s. It may still"
                " finish, and charge for it.",
            ) from None
        except Exception as error:  # litellm raises many kinds, with no base class of its own.
            raise to_model_error(litellm, model, error, MAX_SECONDS) from None

    return await provider.with_account(request.model, send)


def _is_gemini_music(request: MediaRequest) -> bool:
    return request.kind == "music" and request.model.provider == "gemini"


def _check_server_is_used(request: MediaRequest) -> None:
    """For some providers' media litellm drops `api_base`, and would ask the provider itself."""
    model = request.model
    if model.api_base and model.provider != "openai" and not _is_gemini_music(request):
        raise ModelError(
            "refused",
            f"{model.name} cannot make {request.kind} at another `api_base`. Write a server that"
            " follows OpenAI's API as openai/MODEL.",
        )


async def _gemini_music(litellm: Any, model: Model, prompt: str, arguments: JsonObject) -> Media:
    """These are chat models, which reply with a sound."""
    messages = [{"role": "user", "content": prompt}]
    response = await litellm.acompletion(messages=messages, modalities=["audio"], **arguments)
    sound = getattr(response.choices[0].message, "audio", None)
    if sound is None:
        raise ModelError("declined", f"{model.name} returned no music.")
    return Media(base64.b64decode(sound.data), _cost(response))


async def _image(litellm: Any, model: Model, prompt: str, arguments: JsonObject) -> Media:
    response = await litellm.aimage_generation(prompt=prompt, **arguments)
    for image in response.data or ():
        if image.b64_json:
            return Media(base64.b64decode(image.b64_json), _cost(response))
        if image.url:
            return Media(await _download(model, image.url), _cost(response))
    raise ModelError("declined", f"{model.name} returned no picture.")


async def _download(model: Model, url: str) -> bytes:
    """Some providers return a link. It is not sent the key, and no redirect is followed."""
    import httpx

    link = urlsplit(url)
    is_own_server = link[:2] == urlsplit(model.api_base)[:2]
    if not is_own_server and not (link.scheme == "https" and model.is_remote):
        raise ModelError("refused", f"{model.name} linked to a picture on another server.")
    data = bytearray()
    async with httpx.AsyncClient(timeout=60) as client, client.stream("GET", url) as response:
        if response.status_code != 200:
            raise ModelError("outage", f"The picture's link gave status {response.status_code}.")
        async for piece in response.aiter_bytes():
            data += piece
            if len(data) > _MAX_DOWNLOAD_BYTES:
                raise ModelError("refused", "The picture is larger than 64 MiB.")
    return bytes(data)


async def _finished_video(
    litellm: Any, model: Model, video: Any, server: JsonObject, report: Callable[[str], None]
) -> Media:
    video_id, cost = video.id, _cost(video)
    reported = ""
    while video.status != "completed":
        if video.status in ("failed", "cancelled", "expired"):
            reason = one_line(str((video.error or {}).get("message", video.status)), 300)
            raise ModelError("declined", f"{model.name} made no video: {reason}")
        progress = f"making the video, {video.progress or 0}%"
        if progress != reported:
            report(reported := progress)
        await asyncio.sleep(POLL_SECONDS)
        try:
            video = await litellm.avideo_status(video_id=video_id, **server)
        except Exception as error:  # The video is paid for, so one failed poll does not end it.
            if not to_model_error(litellm, model, error, MAX_SECONDS).is_temporary:
                raise
    return Media(await litellm.avideo_content(video_id=video_id, **server), cost)


def _cost(response: Any) -> float | None:
    with suppress(AttributeError, KeyError, TypeError):
        return float(response._hidden_params["response_cost"]) or None
    return None
