"""One streamed request through litellm, and what its failures mean."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from fieldterm.agent.providers.models import Model, Models
from fieldterm.chatlog.model import Usage
from fieldterm.errors import FieldtermError

Message = dict[str, Any]
OnWords = Callable[[str, bool], None]
"""Gets each piece of text, and whether it is thinking."""
Trouble = Literal["rate_limit", "outage", "silence", "overflow", "key", "refused"]
_SAID_BY_SERVER = re.compile(r"""["']message["']: ?(["'])((?:\\.|(?!\1).)+)\1""")
_LITELLMS_PREFIXES = re.compile(r"\A(?:[\w.]*(?:Error|Exception|Timeout)(?::| -) *)+")
_OVERFLOW = re.compile("context (length|window|size)|too many tokens|too long", re.IGNORECASE)
DEFAULT_CONTEXT = 32_000
_CACHED = {"cache_control": {"type": "ephemeral"}}


class ModelError(FieldtermError):
    def __init__(
        self, trouble: Trouble, fault: str, retry_after: float | None = None, advice: str = ""
    ) -> None:
        super().__init__(f"{fault} {advice}".rstrip())
        self.trouble, self.fault, self.retry_after = trouble, fault, retry_after


@dataclass
class Response:
    calls: list[tuple[str, str, str]] = field(default_factory=list)
    """Each one's id, tool and arguments."""
    usage: Usage = field(default_factory=Usage)
    extra: Message = field(default_factory=dict)
    cut_short: str = ""
    """The provider's word for why it did not finish."""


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
    model: Model,
    messages: list[Message],
    tools: list[Message],
    silence: float,
    on_words: OnWords,
    most_output: int = 0,
    reasoning_effort: str = "",
    window: int = DEFAULT_CONTEXT,
) -> Response:
    """Raises ModelError."""
    litellm, chunks, pieces = await load(), [], None
    name = (
        model.name if "/" in model.name or not model.api_base else f"{model.provider}/{model.name}"
    )
    if "claude" in name or model.provider == "anthropic":
        messages = [messages[0] | _CACHED, *messages[1:-1], messages[-1] | _CACHED]
    try:
        async with asyncio.timeout(silence):
            pieces = await litellm.acompletion(
                model=name,
                messages=messages,
                tools=tools or None,
                api_base=model.api_base or None,
                # Else litellm would send a server of the person's own whatever key it can find.
                api_key=model.key or ("none" if model.api_base else None),
                stream=True,
                stream_options={"include_usage": True},
                timeout=max(600, 2 * silence),
                max_retries=0,
                max_tokens=most_output or None,
                reasoning_effort=reasoning_effort or None,
                drop_params=True,
                **({"num_ctx": window} if is_ollama(model) else {}),
            )
        while True:
            async with asyncio.timeout(silence):
                if (chunk := await anext(pieces, None)) is None:
                    break
            chunks.append(chunk)
            for delta in (choice.delta for choice in chunk.choices[:1]):
                on_words(getattr(delta, "reasoning_content", None) or "", True)
                on_words(delta.content or "", False)
        return _response(litellm, name, chunks)
    except TimeoutError:
        raise ModelError("silence", f"{model.place} said nothing for {silence:g} s") from None
    except OSError:
        raise  # Ours, from writing the words down. litellm wraps those of the network.
    except Exception as error:  # litellm raises many kinds, with no base of its own.
        raise _explained(litellm, model, error) from None
    finally:
        if pieces is not None:  # So that the provider stops generating.
            with suppress(Exception):
                await pieces.aclose()


def _response(litellm: Any, name: str, chunks: list[Any]) -> Response:
    whole = litellm.stream_chunk_builder(chunks)
    if whole is None:
        raise ModelError("outage", "the reply was empty")
    message, finish = whole.choices[0].message, whole.choices[0].finish_reason
    used, cached = whole.usage, whole.usage.prompt_tokens_details
    read = getattr(cached, "cached_tokens", 0) or 0
    written = getattr(used, "cache_creation_input_tokens", 0) or 0
    usage = Usage(
        "", max(0, used.prompt_tokens - read - written), used.completion_tokens, read, written
    )
    with suppress(Exception):  # It has no price for this model.
        usage.cost = float(litellm.completion_cost(whole, model=name))
    fields = message.model_dump(exclude_none=True)
    return Response(
        [
            (c.id or "", c.function.name or "", c.function.arguments)
            for c in message.tool_calls or ()
        ],
        usage,
        {key: fields[key] for key in ("thinking_blocks", "reasoning_content") if fields.get(key)},
        finish if finish in ("length", "content_filter") else "",
    )


def _explained(litellm: Any, model: Model, error: Exception) -> ModelError:
    if isinstance(error, ModelError):
        return error
    text, status = str(error).partition(" Original exception")[0], getattr(error, "status_code", 0)
    found = _SAID_BY_SERVER.search(text)
    said = (
        (found[2] if found else _LITELLMS_PREFIXES.sub("", text)).strip().partition("\n")[0][:300]
    )
    said = said.replace(model.key, "[REDACTED]") if len(model.key) > 7 else said
    place = model.place
    if (
        isinstance(error, litellm.ContextWindowExceededError)
        or status == 413
        or (status == 400 and _OVERFLOW.search(said))
    ):
        return ModelError("overflow", f"it is too much for {model.name}: {said}")
    if (
        status in (401, 403)
        or isinstance(error, litellm.AuthenticationError)
        or (not (model.key or model.api_base) and "api_key" in text.lower())
    ):
        what = f"refused the key ({said})" if model.key else "needs a key"
        advice = f"Set {model.provider.upper()}_API_KEY, or give one under /model"
        return ModelError("key", f"{place} {what}.", advice=advice)
    if status == 429:
        return ModelError(
            "rate_limit", f"{place} is limiting requests: {said}", _retry_after(error)
        )
    if isinstance(error, litellm.exceptions.MidStreamFallbackError):
        return ModelError("outage", f"the stream from {place} broke: {said}")
    if said.startswith(("Connection error", "Cannot connect")):
        question = "Is the network up?" if model.is_remote else "Is its server running?"
        return ModelError("outage", f"{place} cannot be reached. {question}")
    if "LLM Provider NOT provided" in text:
        return ModelError(
            "refused", f"'{model.name}' names no provider; write it as provider/model"
        )
    if status == 408 or status >= 500:
        return ModelError("outage", f"{place} failed ({status}): {said}", _retry_after(error))
    return ModelError("refused", f"{place} refused the request for {model.name}: {said}")


def _retry_after(error: Exception) -> float | None:
    try:
        return max(0.0, float(getattr(error, "litellm_response_headers", {})["retry-after"]))
    except (KeyError, TypeError, ValueError):
        return None


def facts_of(model: Model) -> dict[str, Any]:
    """Its prices, window and abilities; empty if litellm, once loaded, does not know it."""
    known = _import_litellm().model_cost
    return known.get(model.name) or known.get(model.name.partition("/")[2]) or {}


def is_ollama(model: Model) -> bool:
    return model.provider.startswith("ollama")


def context_tokens(models: Models) -> int:
    """The smallest of their windows. Ollama is told this number, and sets memory aside for it."""
    if models.context_tokens:
        return models.context_tokens
    windows = [int(facts_of(model).get("max_input_tokens") or 0) for model in models.each()]
    if any(map(is_ollama, models.each())):
        windows.append(DEFAULT_CONTEXT)
    return min(filter(None, windows), default=DEFAULT_CONTEXT)


def is_known_to_lack(model: Model, ability: str) -> bool:
    return bool(facts := facts_of(model)) and not facts.get(ability)


async def try_out(model: Model, silence: float) -> str:
    """What the model answers to a greeting."""
    words: list[str] = []
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say hi."}]
    try:
        await stream(
            model, messages, [], silence, lambda text, thinks: words.append(text * (not thinks))
        )
    except ModelError as error:  # Its advice is to come to the set-up, where the person is.
        raise ModelError(error.trouble, error.fault) from None
    return "".join(words)
