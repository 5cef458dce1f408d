"""One invented chat in each source's format, for the conformance suite.

Each module is named for its source (`-` as `_`) and has `write(folder, grown) -> Expected`. With
`grown`, it writes the same files over again as they would be after more was said.
"""

from dataclasses import dataclass


@dataclass
class Expected:
    """Over all branches of all the chats that were written, sub-agents left out."""

    requests: list[str]
    """The text of each `user` block: all that a person typed, once each."""
    replies: list[str]
    input_tokens: int = 0
    """Cached tokens included."""
    output_tokens: int = 0
