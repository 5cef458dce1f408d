"""The words for a box's state, the same on screen and in commands."""

from fieldterm.engine.protocol import Box, Output

_STALE = {
    "code": "edited since",
    "ancestor": "an ancestor changed since",
    "lost": "in an earlier kernel",
}


def standing(box: Box) -> str:
    state = {"idle": "not run", "ok": "ran"}.get(box.state, box.state)
    return f"{state}, {_STALE[box.stale]}" if box.stale else state


def dropped_note(output: Output) -> str:
    return f"… too much output: {output.dropped_chars:,} characters were left out …"
