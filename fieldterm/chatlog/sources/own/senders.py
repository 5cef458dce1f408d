"""How the sender of a message is named for the person who reads the chat."""

from fieldterm.chatlog.sources.own.records import Mail
from fieldterm.chatlog.text import one_line


def sender_label(mail: Mail) -> str:
    """Fixed words come first, so that a name that an agent chose cannot pass for the person."""
    name = one_line(mail.name or mail.sender, 80)
    labels = {
        "person": "you, by mail",
        "agent": f"mail from the agent {name}",
        "child": f"sub-agent {name}",
        "parent": "its parent agent",
        "schedule": "scheduled note",
    }
    return labels[mail.kind].strip()
