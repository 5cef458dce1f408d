"""Tells the model which files came with a message."""

from fieldterm.agent.templates import prompt_file
from fieldterm.chatlog.sources.own.tree import LogEntry


def with_attachments(text: str, entry: LogEntry) -> str:
    if not entry.attachments:
        return text
    files = "\n".join(f"- {attachment.description}" for attachment in entry.attachments)
    return f"{text}\n\n{prompt_file('attachments.md').format(files=files).strip()}"
