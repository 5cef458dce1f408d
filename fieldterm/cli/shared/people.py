"""Saying whose chat it is, in a team's archive."""

from fieldterm.chatlog.text import one_line

_MAX_PERSON_CHARS = 63


def with_person(text: str, person: str) -> str:
    """Add the person to a line about a chat. Chats in one's own archive have none."""
    return f"{text}  by {one_line(person, _MAX_PERSON_CHARS)}" if person else text
