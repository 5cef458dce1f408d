# `fieldterm read CHAT ADDRESS` shows an example in full.
import re

SOUNDS_LIKE_ERROR = re.compile(r"error|fail|fatal|not found|no such|denied|cannot|invalid", re.I)


def wording(call):
    """Return the line that says what went wrong, without what differs from call to call."""
    text = re.sub(r"</?\w*error\w*>|\x1b\[[\d;]*m", "", call.error)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    telling = [line for line in lines if SOUNDS_LIKE_ERROR.search(line) and line[0] != "…"]
    line = (telling or lines or ["(no message)"])[0]
    if line.startswith("Exit code"):
        return line
    line = re.sub(r"[\w.~-]*/[\w./-]+", "PATH", line)
    return re.sub(r"\b\d+\b", "N", line)[:70]


[
    {
        "times": len(rows),
        "tool": tool,
        "error": error,
        "chat": rows[-1].name,
        "address": rows[-1].address,
    }
    for (tool, error), rows in grouped(failures, lambda call: (call.tool, wording(call)))[:50]
] or "No call failed."
