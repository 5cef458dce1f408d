"""Understands the words that a person types or says in answer to an approval."""

import re
from typing import Literal

Decision = Literal["once", "chat", "no", "never", "undo", "always"]
"""An answer to an approval. `chat` and `never` hold for the rest of the chat.

`always` lasts, in this folder.
`undo` refuses, and also undoes the edits that the approval showed, if it offered that.
"""

READING_SECONDS = 0.7
"""A key pressed this soon after a question appeared was meant for something else."""
APPROVING: tuple[Decision, ...] = ("once", "chat", "always")

_ANSWERS: dict[Decision, tuple[str, ...]] = {
    "once": (
        "1", "y", "yes", "once", "yes once", "yes please",
        "go ahead", "yes go ahead", "yes do it", "yes run it",
    ),
    "chat": ("2", "chat", "yes always in this chat"),
    "always": ("a", "yes always in this folder"),
    "no": ("3", "n", "no"),
    "never": ("4", "never", "no never in this chat"),
    "undo": ("5", "undo", "no undo", "no and undo", "no and undo the edits"),
}  # fmt: skip


def parse_decision(text: str) -> Decision | None:
    """Return None unless the whole text is a known answer. "yes, but…" and "yes?" are not."""
    words = " ".join(re.sub(r"[,.!]", " ", text).lower().split())
    for decision, answers in _ANSWERS.items():
        if words in answers:
            return decision
    return None
