"""The words for a box's state and a job's cost, the same on screen and in commands."""

from fieldterm.engine.protocol import Box, Estimate, Output
from fieldterm.lenses.record import ModelUsage

_STALE = {
    "code": "edited since",
    "ancestor": "an ancestor changed since",
    "lost": "in an earlier kernel",
}


def format_box_status(box: Box) -> str:
    state = {"idle": "not run", "ok": "ran"}.get(box.state, box.state)
    return f"{state}, {_STALE[box.stale]}" if box.stale else state


def format_dropped_output(output: Output) -> str:
    return f"… too much output: {output.dropped_chars:,} characters were left out …"


def format_estimate(estimate: Estimate) -> str:
    cost = f"about ${estimate.cost:.2f}" if estimate.cost else "no price is known for this model"
    tokens = f"{round(estimate.input, -3):,} tokens in and {round(estimate.output, -2):,} out"
    return f"Expect about {tokens}: {cost}."


def format_usage(model: str, spend: ModelUsage) -> str:
    tokens = f"{spend.input:,} tokens in, {spend.cached:,} cached, {spend.output:,} out"
    where = (
        "Text left this machine, redacted." if spend.left_machine else "Nothing left this machine."
    )
    return f"{model}: {tokens}{f', ${spend.cost:.3f}' * bool(spend.cost)}. {where}"
