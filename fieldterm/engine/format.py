"""Describes a box's state and a job's cost, in the same words for screens and commands."""

from fieldterm.engine.protocol import Box, Estimate, Output
from fieldterm.lenses.record import ModelUsage

_STATE_LABELS = {"idle": "not run", "ok": "ran"}
_STALE_LABELS = {
    "code": "edited since",
    "ancestor": "an ancestor changed since",
    "lost": "in an earlier kernel",
}


def format_box_status(box: Box) -> str:
    if box.question:
        return "waiting for input"
    state = _STATE_LABELS.get(box.state, box.state)
    return f"{state}, {_STALE_LABELS[box.stale]}" if box.stale else state


def format_dropped_output(output: Output) -> str:
    return f"… too much output: {output.dropped_chars:,} characters were left out …"


def format_estimate(estimate: Estimate) -> str:
    cost = f"about ${estimate.cost:.2f}" if estimate.cost else "no price is known for this model"
    tokens = f"{round(estimate.input, -3):,} tokens in and {round(estimate.output, -2):,} out"
    return f"Expect about {tokens}: {cost}."


def format_usage(model: str, usage: ModelUsage) -> str:
    amounts = f"{usage.input:,} tokens in, {usage.cached:,} cached, {usage.output:,} out"
    if usage.cost:
        amounts += f", ${usage.cost:.3f}"
    if usage.left_machine:
        return f"{model}: {amounts}. Text left this machine, redacted."
    return f"{model}: {amounts}. Nothing left this machine."
