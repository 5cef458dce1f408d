"""One open chat's place in the directory, and the moving of its inbox into the chat."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.mail import directory
from fieldterm.agent.mail.caps import MAX_TURNS_WITHOUT_A_PERSON
from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.mail.message import Message
from fieldterm.agent.providers.models import Models
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine.mail.waking import WakeOptions
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.runs.kernel_lock import REQUESTER
from fieldterm.settings import load_settings

_CAPPED = (
    f"Mail is waiting. After {MAX_TURNS_WITHOUT_A_PERSON} turns with no person, it starts no more."
    " Send a message to go on."
)


class Mailbox:
    """A file leaves the inbox only once its message is in the log, which then refuses its id."""

    def __init__(
        self, chat: Conversation, find_name: Callable[[], str], is_watched: Callable[[], bool]
    ) -> None:
        self.chat = chat
        self.address = directory.address_for(chat.log.tree.info().id, chat.log.document)
        self.entry: directory.Entry | None = None
        """None until the chat has a log, since its id does not last before that."""
        self._find_name = find_name
        self._inbox = Inbox(self.address)
        self._options = WakeOptions(chat, is_watched)
        self._queued: dict[str, str] = {}
        """The id in each file that the chat has been given, by the file's name."""
        chat.options_for_mail = self._options_for

    def publish(self) -> None:
        """Bring the chat's entry, its heartbeat and its saved options up to date."""
        log = self.chat.log
        if not log.path.exists():
            return
        entry = directory.Entry(
            address=self.address,
            name=self._find_name(),
            archive_name=log.tree.info().name,
            document=str(log.document),
            key=self.chat.session.key,
        )
        if entry == self.entry:
            directory.beat(entry)
        else:
            directory.register(entry)
            self.entry = entry
        self.save_options()

    def save_options(self) -> None:
        self._options.save(self.address)

    def collect(self) -> None:
        """Give the chat what is new in its inbox."""
        for name in self._inbox.names():
            if name in self._queued:
                if self._queued[name] in self.chat.log.tree.mail_ids:
                    self._remove(name)
            elif message := self._inbox.read(name):
                if message.is_from_outside and not load_settings().mail_wakes:
                    message = replace(message, wakes=False)
                self._queued[name] = message.id
                self.chat.session.incoming.put(message, partial(self._remove, name))

    def report_cap(self) -> None:
        if self.chat.session.incoming.is_capped:
            self._note(_CAPPED)

    def _note(self, text: str) -> None:
        """Tell the person, unless a turn is running or the chat already ends with these words."""
        log = self.chat.log
        last = log.tree.entries[log.tree.head].step if log.tree.head else None
        if not self.chat.is_busy and not (isinstance(last, r.Note) and last.text == text):
            log.append_or_defer(r.Note(*log.next_node(), "status", text))

    def _remove(self, name: str) -> None:
        with suppress(OSError):  # The next check tries again.
            self._inbox.remove(name)
            self._queued.pop(name, None)

    def _options_for(self, message: Message) -> tuple[Models, Permissions]:
        REQUESTER.set(self.chat.session.key)
        try:
            models, permissions = self._options.choose(message, self.address)
        except FieldtermError as error:
            self._note(f"Mail is waiting, but cannot start a turn: {describe(error)}")
            return Models(), Permissions()
        if not models.label:
            self._note("Mail is waiting. No model is set up, so it comes with your next message.")
        return models, permissions
