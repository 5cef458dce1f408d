"""How the sender of a message is named for the person who reads the chat."""

import re

from fieldterm.chatlog.sources.own.records import Mail, SenderKind
from fieldterm.chatlog.text import one_line

# The first line of each phrase in the agent's `mail.md`.
_HEADINGS: list[tuple[SenderKind, re.Pattern[str]]] = [
    ("agent", re.compile(r"Mail from the agent (?P<name>.*) \(address [^ ]*\):")),
    ("agent", re.compile(r"Mail from the program (?P<name>.*), which has no address:")),
    ("person", re.compile(r"Mail from the person:")),
    ("child", re.compile(r"From your sub-agent (?P<name>.*):")),
    ("parent", re.compile(r"From the agent that gave you this task:")),
    ("schedule", re.compile(r"A scheduled message is due:")),
]


def sender_label(mail: Mail) -> str:
    """Fixed words come first, so that a name that an agent chose cannot pass for the person."""
    name = one_line(mail.name or mail.sender, 80)
    labels = {
        "person": "you, by mail",
        "agent": f"mail from the agent {name}",
        "child": f"sub-agent {name}",
        "parent": "its parent agent",
        "schedule": "scheduled message",
    }
    return labels[mail.kind].strip()


def read_mail(text: str) -> Mail | None:
    """Find the sender and the words in what a model was sent, which is all that the archive has."""
    heading, _, rest = text.partition("\n\n")
    if not rest.startswith(">"):
        return None
    for kind, pattern in _HEADINGS:
        if match := pattern.fullmatch(heading):
            quoted = rest.partition("\n\n")[0].split("\n")
            words = "\n".join(line[2:] for line in quoted)
            return Mail("", kind, "", match.groupdict().get("name", ""), words)
    return None
