"""Decides which of a turn's models to ask, and with which key. Every change of either is told."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.models import Model, Models

REST_SECONDS = 60.0


class KeyRests:
    """When each key that met a limit may be used again. Limits are set for each model."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[tuple[str, str, str], float] = {}

    def rest(self, model: Model, seconds: float) -> None:
        self._until[model.destination, model.name, model.key] = self._clock() + seconds

    def seconds_left(self, model: Model, key: str) -> float:
        until = self._until.get((model.destination, model.name, key))
        return 0.0 if until is None else max(0.0, until - self._clock())


RESTS = KeyRests()
"""Shared by all the chats and sub-agents of an engine."""


class ModelChain:
    def __init__(
        self,
        models: Models,
        note: Callable[[str], None],
        rests: KeyRests,
        on_new_model: Callable[[], None],
    ) -> None:
        self._candidates = models.main_and_fallback()
        """The first is the one to ask. It is dropped when it has failed for good."""
        self._last_resort = models.fallback
        self._note = note
        self._rests = rests
        self._on_new_model = on_new_model
        self._key_index = 0
        self._limited_keys: set[str] = set()
        """The keys that met a limit during the present response."""

    @property
    def current(self) -> Model:
        model = self._candidates[0]
        return replace(model, key=model.all_keys[self._key_index])

    def begin_response(self) -> None:
        """Pass over keys that rest. A key that works is kept, since the provider's cache is too."""
        self._limited_keys.clear()
        while self._rests.seconds_left(self.current, self.current.key):
            reason = f"{self.current.name} met a rate limit a moment ago"
            if not (self._next_key(reason) or self._next_in_role(reason)):
                return

    def hand_over(self, error: ModelError) -> bool:
        """After a limit, move to another key or model. Returns False if we must wait instead."""
        if error.kind not in ("rate_limit", "quota"):
            return False
        self._rests.rest(self.current, max(REST_SECONDS, error.retry_after or 0))
        self._limited_keys.add(self.current.key)
        return self._next_key(str(error)) or self._next_in_role(str(error))

    def fall_back(self, reason: str) -> bool:
        """Move to the next model. Returns False if there is none."""
        if len(self._candidates) == 1:
            return False
        del self._candidates[0]
        self._key_index = 0
        self._on_new_model()
        self._note(f"Falling back to {self.current.name}: {reason}")
        self.begin_response()
        return True

    def _next_key(self, reason: str) -> bool:
        model = self._candidates[0]
        for index, key in enumerate(model.all_keys):
            if key not in self._limited_keys and not self._rests.seconds_left(model, key):
                self._key_index = index
                self._note(f"Switching to key {index + 1} of {len(model.all_keys)}: {reason}")
                return True
        return False

    def _next_in_role(self, reason: str) -> bool:
        """`fallback_model` is a last resort, so it takes over only once waiting has not helped."""
        if len(self._candidates) == 1 or self._candidates[1] is self._last_resort:
            return False
        return self.fall_back(reason)
