"""Sends one streamed request through litellm, and looks up what litellm knows of a model."""

import asyncio
import gc
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from fieldterm.agent.accounts.named import shadowing_problem
from fieldterm.agent.accounts.tokens import SignedOutError, refreshed_token, required_token
from fieldterm.agent.providers.failures import ModelError, to_model_error
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.providers.responses import (
    Message,
    OnText,
    RefusalReader,
    Response,
    assemble_response,
)
from fieldterm.agent.providers.stream_rules import RuleMatchedError
from fieldterm.agent.providers.thinking import thinking_options
from fieldterm.errors import FieldtermError
from fieldterm.logs import logger

DEFAULT_CONTEXT_TOKENS = 32_000
OnArguments = Callable[[int, str], None]
"""Receives the position of a call, and each piece of its arguments."""
_T = TypeVar("_T")
_CONNECT_SECONDS = 180
_MAX_KEEP_ALIVE_SECONDS = 3600
"""How long a stream may send only keep-alives, as it does while a model thinks."""
_TOKENS_PER_PICTURE = 1000
_TOKENS_RESERVED_FOR_REPLY = 2000


@dataclass(frozen=True, slots=True)
class Limits:
    silence: float
    """How many seconds may pass without any byte from the server."""
    max_output_tokens: int = 0
    reasoning_effort: str = ""
    context_tokens: int = DEFAULT_CONTEXT_TOKENS


@cache
def _import_litellm() -> Any:
    # litellm makes many objects that live for good. Collections would add a fifth to its import,
    # and then stall a request now and then for half a second.
    gc.disable()
    try:
        import litellm

        litellm.token_counter(text="a")  # The first request would wait for this tokenizer.
        gc.freeze()
    finally:
        gc.enable()
    litellm.suppress_debug_info = True
    litellm.turn_off_message_logging = True
    logger().info("Loaded litellm")
    return litellm


def is_loaded() -> bool:
    return _import_litellm.cache_info().currsize > 0


async def load() -> Any:
    """Return the litellm module. Importing it takes seconds, so that is done in a thread."""
    if is_loaded():
        return _import_litellm()
    return await asyncio.to_thread(_import_litellm)


async def stream(
    model: Model,
    messages: list[Message],
    tools: list[Message],
    limits: Limits,
    on_text: OnText,
    on_arguments: OnArguments = lambda call, piece: None,
) -> Response:
    """Send a request, and pass on its text as it arrives. Raises ModelError."""
    return await with_account(
        model, lambda model: _stream(model, messages, tools, limits, on_text, on_arguments)
    )


async def with_account(model: Model, send: Callable[[Model], Awaitable[_T]]) -> _T:
    """Send a request with the model's current token, and once more if that has expired."""
    if model.account in (await load()).provider_list:
        raise ModelError("refused", shadowing_problem(model.account))
    if model.sign_in is None:
        return await send(model)
    # Another request may have refreshed the token since the turn began.
    model = await _with_token(model, required_token, model.account)
    try:
        return await send(model)
    except ModelError as error:
        if not error.is_unauthorized:
            raise
    model = await _with_token(model, refreshed_token, model.account, model.sign_in, model.key)
    return await send(model)


async def _with_token(model: Model, find_token: Callable[..., str], *arguments: object) -> Model:
    try:
        return replace(model, key=await asyncio.to_thread(find_token, *arguments))
    except SignedOutError as error:
        raise ModelError("key", str(error)) from None
    except FieldtermError as error:
        raise ModelError("outage", str(error)) from None


async def _stream(
    model: Model,
    messages: list[Message],
    tools: list[Message],
    limits: Limits,
    on_text: OnText,
    on_arguments: OnArguments,
) -> Response:
    litellm = await load()
    name = model.name
    if model.api_base and "/" not in name:
        name = f"{model.provider}/{name}"
    output_options = {"max_tokens": limits.max_output_tokens or None} | thinking_options(
        model, model_info(model), limits.reasoning_effort, limits.max_output_tokens
    )
    chunk_stream = None
    try:
        if model.is_ollama:
            await asyncio.to_thread(_check_fits_context, model, messages, tools, limits)
        chunk_stream = await litellm.acompletion(
            model=name,
            messages=messages,
            tools=tools or None,
            api_base=model.api_base or None,
            api_key=api_key(model),
            stream=True,
            stream_options={"include_usage": True},
            # This times each read of the socket, so keep-alives count, which yield no chunk.
            timeout=_timeout(limits.silence),
            max_retries=0,
            drop_params=True,
            **output_options,
            **_api_specific_options(model, name, tools, limits, output_options),
        )
        _skip_success_log(chunk_stream)
        refusal = RefusalReader(chunk_stream)
        chunks = await _read_chunks(chunk_stream, limits, on_text, on_arguments)
        return assemble_response(litellm, name, chunks, refusal.text)
    except TimeoutError as error:
        raise to_model_error(litellm, model, error, limits.silence) from None
    except RuleMatchedError:
        raise
    except OSError:
        raise  # This comes from writing the chat log. litellm wraps the network's errors.
    except Exception as error:  # litellm raises many kinds, with no base class of its own.
        raise to_model_error(litellm, model, error, limits.silence) from None
    finally:
        if chunk_stream is not None:  # Closing it makes the provider stop generating.
            with suppress(Exception):
                await chunk_stream.aclose()


def _skip_success_log(chunk_stream: Any) -> None:
    """litellm would copy the whole request and reply twice for its loggers, and we have none."""
    chunk_stream.logging_obj.model_call_details["has_dispatched_final_stream_success"] = True


def _timeout(silence: float) -> Any:
    """litellm keeps a client for each timeout, so this must be the same from call to call."""
    import httpx

    return httpx.Timeout(silence, connect=min(silence, _CONNECT_SECONDS))


async def _read_chunks(
    chunk_stream: Any, limits: Limits, on_text: OnText, on_arguments: OnArguments
) -> list[Any]:
    chunks: list[Any] = []
    while True:
        async with asyncio.timeout(max(_MAX_KEEP_ALIVE_SECONDS, limits.silence)):
            chunk = await anext(chunk_stream, None)
        if chunk is None:
            return chunks
        chunks.append(chunk)
        if chunk.choices:
            delta = chunk.choices[0].delta
            on_text(getattr(delta, "reasoning_content", None) or "", True)
            on_text(delta.content or "", False)
            for call in delta.tool_calls or ():
                on_arguments(call.index or 0, getattr(call.function, "arguments", None) or "")


def api_key(model: Model) -> str | None:
    if model.key:
        return model.key
    # Given no key, litellm would send the person's own server whatever key it can find.
    return "none" if model.api_base or model.account else None


def _api_specific_options(
    model: Model, name: str, tools: list[Message], limits: Limits, output_options: Message
) -> Message:
    from litellm.responses.bridge_check import chat_completion_ends_in_responses_api

    if model.is_ollama:  # `truncate` covers a model that cannot have so large a window.
        return {"num_ctx": limits.context_tokens, "extra_body": {"truncate": False}}
    if model.provider in ("openai", "azure") and chat_completion_ends_in_responses_api(
        name,
        None,
        tools=tools,
        reasoning_effort=output_options.get("reasoning_effort"),
        api_base=model.api_base or None,
    ):
        # The server is to store nothing, so it must give us the reasoning to send back.
        return {"extra_body": {"store": False, "include": ["reasoning.encrypted_content"]}}
    return {}


def _check_fits_context(
    model: Model, messages: list[Message], tools: list[Message], limits: Limits
) -> None:
    """Raise an overflow ourselves, since Ollama silently drops the start of a long prompt."""
    texts = [msgspec.json.encode(tools).decode()]
    pictures = 0
    for message in messages:
        if isinstance(message["content"], list):
            pictures += len([part for part in message["content"] if part["type"] == "image_url"])
            texts += [part["text"] for part in message["content"] if part["type"] == "text"]
        else:
            texts.append(msgspec.json.encode(message).decode())
    text = "\n".join(texts)
    window = limits.context_tokens
    # We do not have the model's own tokenizer, so take the greater of two estimates.
    tokens = max(_import_litellm().token_counter(text=text), len(text) // 4)
    tokens += pictures * _TOKENS_PER_PICTURE
    tokens += min(limits.max_output_tokens or _TOKENS_RESERVED_FOR_REPLY, window // 8)
    if tokens > window:
        raise ModelError(
            "overflow",
            f"it is too much for {model.name}: it needs about {tokens:,} tokens, and the window"
            f" has {window:,}.",
            advice="--context, or `context_tokens` in the settings, gives it more",
        )


def model_info(model: Model) -> dict[str, Any]:
    """Return a model's prices, window and abilities, if litellm knows it. Call `load` first."""
    price_list = _import_litellm().model_cost
    return next((price_list[name] for name in model.price_list_names if name in price_list), {})


def has_price(model: Model) -> bool:
    return "input_cost_per_token" in model_info(model)


def is_known_to_lack(model: Model, ability: str) -> bool:
    info = model_info(model)
    return bool(info) and not info.get(ability)


def context_tokens(models: Models) -> int:
    """Return the smallest of the models' windows. Ollama sets memory aside for this number."""
    if models.context_tokens:
        return models.context_tokens
    windows = []
    for model in models.all_models():
        if window := model_info(model).get("max_input_tokens"):
            windows.append(int(window))
        if model.is_ollama:
            windows.append(DEFAULT_CONTEXT_TOKENS)
    return min(windows, default=DEFAULT_CONTEXT_TOKENS)


async def load_context_tokens(models: Models) -> int:
    """Return `context_tokens`, loading litellm first if it is needed."""
    if models.main and not models.context_tokens:
        await load()
    return context_tokens(models)


async def greet(model: Model, silence: float) -> str:
    """Return the model's answer to a greeting, to show that it is set up correctly."""
    pieces: list[str] = []

    def on_text(text: str, is_thinking: bool) -> None:
        if not is_thinking:
            pieces.append(text)

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say hi."}]
    try:
        response = await stream(model, messages, [], Limits(silence), on_text)
    except ModelError as error:  # Drop its advice, which is to open the screen that called us.
        raise ModelError(error.kind, error.reason) from None
    return "".join(pieces) or response.refusal
