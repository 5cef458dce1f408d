"""The training loop: a falling rate, a live curve of the loss, and a stop if it diverges."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable

import numpy as np

from .blas import one_thread
from .checks import Array, check_count, check_positive
from .views import curves, show

_SECONDS_BETWEEN_REPORTS = 0.5
_run_numbers = itertools.count(1)


@one_thread()
def train(
    step: Callable[[int, float], float],
    steps: int,
    rates: tuple[float, float],
    title: str,
    progress: bool = True,
) -> Array:
    """Call `step(index, rate)`, which returns its loss, and return all the losses.

    The rate moves linearly from the first of `rates` to the second. An interrupt is not caught, so
    that a half-trained model is never taken for a whole one.
    """
    check_count(steps, "steps", minimum=0)
    for rate in rates:
        check_positive(rate, "a learning rate")
    channel = f"training {next(_run_numbers)}"
    losses = np.zeros(steps)
    reported = time.monotonic()
    has_reported = False
    with np.errstate(over="ignore", invalid="ignore"):  # Divergence gets one error, below.
        for index, rate in enumerate(np.linspace(*rates, steps).tolist()):
            losses[index] = loss = step(index, rate)
            if not math.isfinite(loss):
                raise ValueError(
                    f"{title} diverged: the loss is {loss} at step {index + 1}."
                    " Lower the learning rate."
                )
            is_due = time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS
            if progress and (is_due or (has_reported and index == steps - 1)):
                status = f"{title}: step {index + 1:,} of {steps:,}"
                show(curves({"loss": losses[: index + 1]}, status), channel)
                reported, has_reported = time.monotonic(), True
    return losses
