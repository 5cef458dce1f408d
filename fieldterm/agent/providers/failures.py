"""What a failed request means, and so whether to try it again."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from fieldterm.agent.providers.models import Model
from fieldterm.errors import FieldtermError

Trouble = Literal[
    "rate_limit", "quota", "outage", "silence", "overflow", "key", "refused", "declined"
]
"""`refused` is of a request that the server rejects, `declined` of one that the model does."""
_SAID_BY_SERVER = re.compile(r"""["'](?:message|error)["']: ?(["'])((?:\\.|(?!\1).)+)\1""")
_ESCAPED_QUOTE = re.compile(r"""\\+(?=["'])""")
_LITELLMS_PREFIXES = re.compile(r"\A(?:[\w.]*(?:Error|Exception|Timeout)(?::| -) *)+")
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|maximum prompt length|too many (input )?tokens"
    r"|(prompt|input|conversation) (is )?too long",
    re.IGNORECASE,
)
_ABOUT_ONE_FIELD = re.compile(r"\btools[.\[]\d|string too long", re.IGNORECASE)


class ModelError(FieldtermError):
    def __init__(
        self, error_kind: Trouble, fault: str, retry_after: float | None = None, advice: str = ""
    ) -> None:
        super().__init__(f"{fault} {advice}".rstrip())
        self.error_kind, self.fault, self.retry_after = error_kind, fault, retry_after


def explained(litellm: Any, model: Model, error: Exception, silence: float) -> ModelError:
    if isinstance(error, ModelError):
        return error
    text, status = str(error).partition(" Original exception")[0], getattr(error, "status_code", 0)
    found = _SAID_BY_SERVER.search(text)
    said = _ESCAPED_QUOTE.sub("", found[2]) if found else _LITELLMS_PREFIXES.sub("", text)
    if len(model.key) > 7:
        said = said.replace(model.key, "[REDACTED]")
    said, destination = said.strip().partition("\n")[0][:300], model.destination
    if any(isinstance(cause, TimeoutError) for cause in _causes(error)):
        return ModelError("silence", f"{destination} said nothing for {silence:g} s")
    if _is_overflow(litellm, error, said):
        return ModelError("overflow", f"it is too much for {model.name}: {said}")
    if (
        status in (401, 403)
        or isinstance(error, litellm.AuthenticationError)
        or (not (model.key or model.api_base) and "api_key" in text.lower())
    ):
        what = f"refused the key ({said})" if model.key else "needs a key"
        advice = f"Set {model.provider.upper()}_API_KEY, or give one under /model"
        return ModelError("key", f"{destination} {what}.", advice=advice)
    if status == 402 or "insufficient_quota" in f"{text} {getattr(error, 'body', '')}":
        return ModelError("quota", f"the account at {destination} is out of credit: {said}")
    if status == 429:
        return ModelError(
            "rate_limit", f"{destination} is limiting requests: {said}", _retry_after(error)
        )
    if isinstance(error, litellm.exceptions.MidStreamFallbackError):
        return ModelError("outage", f"the stream from {destination} broke: {said}")
    if said.startswith(("Connection error", "Cannot connect")):
        question = "Is the network up?" if model.is_remote else "Is its server running?"
        return ModelError("outage", f"{destination} cannot be reached. {question}")
    if "LLM Provider NOT provided" in text:
        return ModelError(
            "refused", f"'{model.name}' names no provider; write it as provider/model"
        )
    if status == 408 or status >= 500:
        return ModelError("outage", f"{destination} failed ({status}): {said}", _retry_after(error))
    return ModelError("refused", f"{destination} refused the request for {model.name}: {said}")


def _is_overflow(litellm: Any, error: Exception, said: str) -> bool:
    status = getattr(error, "status_code", 0)
    if _ABOUT_ONE_FIELD.search(said):  # litellm takes some of these for overflows.
        return False
    if status == 413 or isinstance(error, litellm.ContextWindowExceededError):
        return True
    return status == 400 and bool(_OVERFLOW.search(said))


def _causes(error: BaseException) -> Iterator[BaseException]:
    """It, and each that it wraps. litellm drops details as it converts one into another."""
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def _retry_after(error: Exception) -> float | None:
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
