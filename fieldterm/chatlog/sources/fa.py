"""Fa's session logs, which have Pi's format."""

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.pi import PiReader
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.shared.chat_names import worktree_aliases


class FaReader(PiReader):
    name = "fa"
    places = (Place("", "sessions", ("~/.fah",)),)

    def resume_command(self, chat: ChatInfo) -> list[str]:
        """Fa resumes by name only, and starts a new session for a name that it does not know."""
        names = [alias for alias in chat.aliases if alias not in worktree_aliases(chat)]
        if not names or names[0].startswith("-"):
            return []
        return ["fa", "--session", names[0]]


READER = FaReader()
