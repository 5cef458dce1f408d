"""Works out what a failed request to a model means, and whether to try it again."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from fieldterm.agent.providers.models import Model
from fieldterm.chatlog.redaction import REDACTED
from fieldterm.errors import FieldtermError

ErrorKind = Literal[
    "rate_limit", "quota", "outage", "silence", "overflow", "key", "refused", "declined"
]
"""`refused` means that the server rejected the request, and `declined` that the model did."""
_SERVER_MESSAGE = re.compile(r"""["'](?:message|error)["']: ?(["'])((?:\\.|(?!\1).)+)\1""")
_QUOTE_ESCAPES = re.compile(r"""\\+(?=["'])""")
_LITELLM_PREFIXES = re.compile(r"\A(?:[\w.]*(?:Error|Exception|Timeout)(?::| -) *)+")
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|maximum prompt length|too many (input )?tokens"
    r"|(prompt|input|conversation) (is )?too long",
    re.IGNORECASE,
)
_ABOUT_ONE_FIELD = re.compile(r"\btools[.\[]\d|string too long", re.IGNORECASE)
_MIN_HIDDEN_KEY_CHARS = 8
_MAX_MESSAGE_CHARS = 300


class ModelError(FieldtermError):
    def __init__(
        self, kind: ErrorKind, reason: str, retry_after: float | None = None, advice: str = ""
    ) -> None:
        super().__init__(f"{reason} {advice}".rstrip())
        self.kind = kind
        self.reason = reason
        self.retry_after = retry_after
        self.is_unauthorized = False
        """The server answered 401, so a refreshed token may help."""

    @property
    def is_temporary(self) -> bool:
        return self.kind in ("rate_limit", "outage", "silence")


def to_model_error(litellm: Any, model: Model, error: Exception, silence: float) -> ModelError:
    """Classify an error that litellm raised, and word it for a person."""
    if isinstance(error, ModelError):
        return error
    text = str(error).partition(" Original exception")[0]
    status = getattr(error, "status_code", 0)
    message = _server_message(text, model.key)
    server = model.destination

    if any(isinstance(cause, TimeoutError) for cause in _causes(error)):
        return ModelError("silence", f"{server} said nothing for {silence:g} s")
    if _is_overflow(litellm, error, message):
        return ModelError("overflow", f"it is too much for {model.name}: {message}")
    lacks_key = not model.key and not model.api_base and "api_key" in text.lower()
    if status in (401, 403) or isinstance(error, litellm.AuthenticationError) or lacks_key:
        problem = f"refused the key ({message})" if model.key else "needs a key"
        advice = f"Set {model.key_variable}, or give one under /model"
        if model.account:
            action = "login" if model.sign_in else "key"
            advice = f"Run `fieldterm account {action} {model.account}`."
        elif not model.may_have_provider_key:
            advice = (
                f"{model.key_variable} goes only to its own provider. Give a key under /model, or"
                f' set `key_variables = {{"{server}" = "VARIABLE"}}` in the settings'
            )
        refusal = ModelError("key", f"{server} {problem}.", advice=advice)
        refusal.is_unauthorized = status == 401
        return refusal
    if status == 402 or "insufficient_quota" in f"{text} {getattr(error, 'body', '')}":
        return ModelError("quota", f"the account at {server} is out of credit: {message}")
    if status == 429:
        reason = f"{server} is limiting requests: {message}"
        return ModelError("rate_limit", reason, _retry_after(error))
    if isinstance(error, litellm.exceptions.MidStreamFallbackError):
        return ModelError("outage", f"the stream from {server} broke: {message}")
    if message.startswith(("Connection error", "Cannot connect")):
        question = "Is the network up?" if model.is_remote else "Is its server running?"
        return ModelError("outage", f"{server} cannot be reached. {question}")
    if "LLM Provider NOT provided" in text:
        reason = f"'{model.name}' names no provider; write it as provider/model"
        return ModelError("refused", reason)
    if status == 408 or status >= 500:
        return ModelError("outage", f"{server} failed ({status}): {message}", _retry_after(error))
    return ModelError("refused", f"{server} refused the request for {model.name}: {message}")


def _server_message(error_text: str, key: str) -> str:
    """Return the first line of what the server said, without litellm's wrapping or the key."""
    if match := _SERVER_MESSAGE.search(error_text):
        message = _QUOTE_ESCAPES.sub("", match[2])
    else:
        message = _LITELLM_PREFIXES.sub("", error_text)
    if len(key) >= _MIN_HIDDEN_KEY_CHARS:
        message = message.replace(key, REDACTED)
    return message.strip().partition("\n")[0][:_MAX_MESSAGE_CHARS]


def _is_overflow(litellm: Any, error: Exception, message: str) -> bool:
    status = getattr(error, "status_code", 0)
    if _ABOUT_ONE_FIELD.search(message):  # litellm mistakes some of these for overflows.
        return False
    if status == 413 or isinstance(error, litellm.ContextWindowExceededError):
        return True
    return status == 400 and bool(_OVERFLOW.search(message))


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Yield an error and each one that it wraps, since litellm drops details as it wraps them."""
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def _retry_after(error: Exception) -> float | None:
    """Return the seconds that the server asks us to wait, in any of three forms."""
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
