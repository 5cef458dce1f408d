"""Fa's session logs, which have Pi's format."""

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.pi import PiReader
from fieldterm.chatlog.sources.places import Place


class FaReader(PiReader):
    name = "fa"
    places = (Place("", "sessions", ("~/.fah",)),)

    def resume_command(self, chat: ChatInfo) -> list[str]:
        """Fa resumes by name only, and starts a new session for a name that it does not know."""
        named = chat.aliases and not chat.aliases[0].startswith("-")
        return ["fa", "--session", chat.aliases[0]] if named else []


READER = FaReader()
