"""One streamed request through litellm, and what litellm knows of a model."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from fieldterm.agent.providers.failures import ModelError, explained
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.providers.responses import Message, Refusal, Response, assembled

OnWords = Callable[[str, bool], None]
"""Gets each piece of text, and whether it is thinking."""
DEFAULT_CONTEXT = 32_000
_LONGEST_THOUGHT = 3600
"""Seconds for which a stream may send only keep-alives."""
_TOKENS_OF_A_PICTURE = 1000
_TOKENS_FOR_A_REPLY = 2000


@dataclass(frozen=True, slots=True)
class Limits:
    silence: float
    """Seconds for which no byte may arrive."""
    most_output: int = 0
    reasoning_effort: str = ""
    window: int = DEFAULT_CONTEXT


@cache
def _import_litellm() -> Any:
    import litellm

    litellm.suppress_debug_info = True
    litellm.turn_off_message_logging = True
    return litellm


def is_loaded() -> bool:
    return bool(_import_litellm.cache_info().currsize)


async def load() -> Any:
    """The first call takes seconds."""
    return _import_litellm() if is_loaded() else await asyncio.to_thread(_import_litellm)


async def stream(
    model: Model, messages: list[Message], tools: list[Message], limits: Limits, on_words: OnWords
) -> Response:
    """Raises ModelError."""
    litellm, chunks, pieces = await load(), [], None
    name = (
        model.name if "/" in model.name or not model.api_base else f"{model.provider}/{model.name}"
    )
    try:
        if is_ollama(model):
            await asyncio.to_thread(_require_room, model, messages, tools, limits)
        pieces = await litellm.acompletion(
            model=name,
            messages=messages,
            tools=tools or None,
            api_base=model.api_base or None,
            # Else litellm would send a server of the person's own whatever key it can find.
            api_key=model.key or ("none" if model.api_base else None),
            stream=True,
            stream_options={"include_usage": True},
            # This times each read of the socket, so keep-alives count, which yield no chunk.
            timeout=limits.silence,
            max_retries=0,
            max_tokens=limits.most_output or None,
            reasoning_effort=limits.reasoning_effort or None,
            drop_params=True,
            **_options(model, name, tools, limits),
        )
        refusal = Refusal(pieces)
        while True:
            async with asyncio.timeout(max(_LONGEST_THOUGHT, limits.silence)):
                if (chunk := await anext(pieces, None)) is None:
                    break
            chunks.append(chunk)
            for delta in (choice.delta for choice in chunk.choices[:1]):
                on_words(getattr(delta, "reasoning_content", None) or "", True)
                on_words(delta.content or "", False)
        return assembled(litellm, name, chunks, refusal.words)
    except TimeoutError as error:
        raise explained(litellm, model, error, limits.silence) from None
    except OSError:
        raise  # Ours, from writing the words down. litellm wraps those of the network.
    except Exception as error:  # litellm raises many kinds, with no base of its own.
        raise explained(litellm, model, error, limits.silence) from None
    finally:
        if pieces is not None:  # So that the provider stops generating.
            with suppress(Exception):
                await pieces.aclose()


def _options(model: Model, name: str, tools: list[Message], limits: Limits) -> Message:
    """Those that only some APIs take."""
    from litellm.responses.bridge_check import chat_completion_ends_in_responses_api

    if is_ollama(model):  # `truncate` covers a model that cannot have so large a window.
        return {"num_ctx": limits.window, "extra_body": {"truncate": False}}
    if model.provider in ("openai", "azure") and chat_completion_ends_in_responses_api(
        name,
        None,
        tools=tools,
        reasoning_effort=limits.reasoning_effort or None,
        api_base=model.api_base or None,
    ):  # The server is to keep nothing, so it must hand us the reasoning to send back.
        return {"extra_body": {"store": False, "include": ["reasoning.encrypted_content"]}}
    return {}


def _require_room(
    model: Model, messages: list[Message], tools: list[Message], limits: Limits
) -> None:
    """Ollama drops the start of a prompt that is too long, and reports nothing."""
    words, pictures = [msgspec.json.encode(tools).decode()], 0
    for message in messages:
        if isinstance(message["content"], list):
            pictures += sum(part["type"] == "image_url" for part in message["content"])
        else:
            words.append(msgspec.json.encode(message).decode())
    text = "\n".join(words)
    # The model's own tokenizer is not at hand, so take the greater of two estimates.
    tokens = max(_import_litellm().token_counter(text=text), len(text) // 4)
    tokens += pictures * _TOKENS_OF_A_PICTURE
    tokens += min(limits.most_output or _TOKENS_FOR_A_REPLY, limits.window // 8)
    if tokens > limits.window:
        raise ModelError(
            "overflow",
            f"it is too much for {model.name}: it needs about {tokens:,} tokens, and the window"
            f" has {limits.window:,}.",
            advice="--context, or `context_tokens` in the settings, gives it more",
        )


def facts_of(model: Model) -> dict[str, Any]:
    """Its prices, window and abilities; empty if litellm, once loaded, does not know it."""
    known = _import_litellm().model_cost
    return next((known[name] for name in model.price_list_names if name in known), {})


def is_ollama(model: Model) -> bool:
    return model.provider.startswith("ollama")


def is_claude(model: Model) -> bool:
    return "claude" in model.name or model.provider == "anthropic"


def context_tokens(models: Models) -> int:
    """The smallest of their windows. Ollama is told this number, and sets memory aside for it."""
    if models.context_tokens:
        return models.context_tokens
    windows = [int(facts_of(model).get("max_input_tokens") or 0) for model in models.all_models()]
    if any(map(is_ollama, models.all_models())):
        windows.append(DEFAULT_CONTEXT)
    return min(filter(None, windows), default=DEFAULT_CONTEXT)


def is_known_to_lack(model: Model, ability: str) -> bool:
    return bool(facts := facts_of(model)) and not facts.get(ability)


async def try_out(model: Model, silence: float) -> str:
    """What the model answers to a greeting."""
    words: list[str] = []

    def hear(text: str, thinking: bool) -> None:
        if not thinking:
            words.append(text)

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say hi."}]
    try:
        response = await stream(model, messages, [], Limits(silence), hear)
    except ModelError as error:  # Its advice is to come to the set-up, where the person is.
        raise ModelError(error.error_kind, error.fault) from None
    return "".join(words) or response.refusal
