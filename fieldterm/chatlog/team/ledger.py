"""What this machine has pushed, so that a push with nothing new needs no connection.

It is a log with a line for each chat that was pushed or withdrawn, where the last line wins. A line
says that something was sent only after the server has committed it. Losing the log loses nothing:
the next push compares every chat with the team's copy instead.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.team.settings import TeamSettings, joined_team
from fieldterm.files import append_line, write_atomically
from fieldterm.locks import fast_file_lock

VERSION = 1


class Pushed(Struct, kw_only=True):
    version: int = VERSION
    chat: str
    stamp: str = ""
    """The `chat_stamp` that the chat had."""
    revision: int = 0
    """The revision of the team's copy after the push, or 0 if nothing was sent."""
    chunks: dict[int, str] = {}
    """A hash of each of our chunks that the team has, by its number."""
    chunks_with_secrets: set[int] = set()
    """The chunks that taught the redactor a secret, which later text may repeat."""
    withdrawn: bool = False
    """The chat is withheld, and the team's archive is known not to have it."""
    refusal: str = ""
    """Why the team's archive does not take the chat."""


def chat_stamp(chat: ChatInfo, settings: TeamSettings) -> str:
    """This changes whenever there may be something to push for the chat."""
    facts = chat.revision, chat.updated, chat.chars, chat.title, chat.root, settings.images
    return short_id(repr((*facts, settings.projects[chat.project])))


class Ledger:
    """The log for one server. Only the holder of the push lock writes to it."""

    def __init__(self, archive_folder: Path, url: str) -> None:
        self._path = archive_folder / "team-pushed" / f"{short_id(url)}.jsonl"
        self.by_chat: dict[str, Pushed] = {}
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        self._line_count = len(lines)
        decoder = msgspec.json.Decoder(Pushed)
        for line in lines:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A crash cut it off.
                pushed = decoder.decode(line)
                if pushed.version == VERSION:
                    self.by_chat[pushed.chat] = pushed

    def get(self, chat_id: str) -> Pushed:
        return self.by_chat.get(chat_id) or Pushed(chat=chat_id)

    def add(self, *entries: Pushed) -> None:
        if entries:
            append_line(self._path, b"\n".join(map(msgspec.json.encode, entries)))
            self.by_chat.update((pushed.chat, pushed) for pushed in entries)
            self._line_count += len(entries)

    def reset(self, *chat_ids: str) -> None:
        """Record that these chats are not on the server, and may be pushed."""
        self.add(*(Pushed(chat=chat_id) for chat_id in chat_ids))

    def announce(self, *chat_ids: str) -> None:
        """Record that these are about to be sent, so that even a failed push leaves a trace."""
        self.add(*(Pushed(chat=chat_id) for chat_id in chat_ids if chat_id not in self.by_chat))

    def outdate(self, *chat_ids: str) -> None:
        """Have the next push compare the whole of these chats with the team's copies."""
        self.add(*(Pushed(chat=each, revision=self.get(each).revision) for each in chat_ids))

    def compact(self) -> None:
        """Drop the lines that later ones replace, once they are half of the log."""
        if self._line_count > 2 * len(self.by_chat):
            lines = msgspec.json.Encoder().encode_lines(list(self.by_chat.values()))
            write_atomically(self._path, lines)
            self._line_count = len(self.by_chat)


@contextmanager
def locked_ledger(archive_folder: Path, on_wait: Callable[[], None] | None) -> Iterator[Ledger]:
    """Take the push lock, so that one process at a time changes the team's archive from here."""
    with fast_file_lock(archive_folder / "team-push.lock", on_wait):
        ledger = Ledger(archive_folder, joined_team(archive_folder).url)
        yield ledger
        ledger.compact()
