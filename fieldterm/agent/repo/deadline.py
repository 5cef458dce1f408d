"""Ends work that runs in a thread, which cannot be cancelled from outside."""

import time


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def cancel(self) -> None:
        self._end = -float("inf")

    def is_cancelled(self) -> bool:
        return self._end == -float("inf")
