"""What is on its way into one chat: mail, its children's results and scheduled messages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.mail.caps import turns_are_used_up
from fieldterm.agent.mail.message import MAX_HOPS, Message
from fieldterm.agent.templates import prompt_from
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line

Step = TypeVar("Step", r.Wake, r.Steer)
_MAX_CHARS_IN_A_ROUND = 40_000
_MAX_NAME_CHARS = 120


@dataclass
class _Pending:
    message: Message
    on_logged: Callable[[], None]
    may_wake: bool


class Incoming:
    """A message enters the running turn before its next round, or else starts a turn.

    Its text is never read as a slash command, a skill, or the answer to a question.
    """

    def __init__(self, log: ChatLog, secrets: KnownSecrets) -> None:
        self.listeners: list[Callable[[Message], None]] = []
        """Each is called with every new message, as it is queued."""
        self._log = log
        self._secrets = secrets
        self._pending: dict[str, _Pending] = {}

    @property
    def pending(self) -> list[Message]:
        self._settle()
        return [pending.message for pending in self._pending.values()]

    @property
    def is_capped(self) -> bool:
        """Whether only the cap on turns keeps a message from starting one."""
        wants_turn = any(pending.may_wake for pending in self._pending.values())
        return wants_turn and self.waking_message() is None

    def put(self, message: Message, on_logged: Callable[[], None] = lambda: None) -> None:
        """Queue a message, unless the chat has had it. The queue is only in memory.

        `on_logged` is called once the message is safely in the chat's log, even if it was before.
        """
        if message.id in self._log.tree.mail_ids:
            on_logged()
        elif message.id not in self._pending:
            may_wake = message.wakes and message.hops <= MAX_HOPS
            self._pending[message.id] = _Pending(message, on_logged, may_wake)
            for listener in list(self.listeners):
                listener(message)

    def withdraw(self, message_id: str) -> None:
        """Take a message out of the queue, unless it has reached the log."""
        if message_id not in self._log.tree.mail_ids:
            self._pending.pop(message_id, None)

    def hold(self) -> None:
        """Let what is queued wait for the next turn, without starting one."""
        for pending in self._pending.values():
            pending.may_wake = False

    def waking_message(self) -> Message | None:
        """Return the first message that is entitled to start a turn."""
        self._settle()
        messages = [pending.message for pending in self._pending.values() if pending.may_wake]
        if messages and turns_are_used_up(self._log.tree):
            messages = [message for message in messages if message.kind in ("person", "parent")]
        return messages[0] if messages else None

    def take_wake(self, message: Message) -> r.Wake:
        """Return the record that starts a turn. If it cannot be written, it is not tried again."""
        self._pending[message.id].may_wake = False
        return self._record(r.Wake, message)

    def write_pending(self) -> None:
        """Add the queued messages to the running turn. A flood is spread over several rounds."""
        batch: list[Message] = []
        room = _MAX_CHARS_IN_A_ROUND
        for message in self.pending:
            if room <= 0:
                break
            batch.append(message)
            room -= len(message.text) + _MAX_NAME_CHARS
        for message in batch:
            self._log.append(self._record(r.Steer, message), sync=message is batch[-1])
        self._settle()

    def _settle(self) -> None:
        for message_id in [each for each in self._pending if each in self._log.tree.mail_ids]:
            self._pending.pop(message_id).on_logged()

    def _record(self, step: type[Step], message: Message) -> Step:
        hide = self._secrets.hide
        mail = r.Mail(
            id=message.id,
            kind=message.kind,
            sender=one_line(hide(message.sender), _MAX_NAME_CHARS),
            name=one_line(hide(message.sender_name or message.sender), _MAX_NAME_CHARS),
            text=hide(message.text),
            hops=message.hops,
            from_archive=message.from_archive,
        )
        # Every line is quoted, so that the text cannot pass for the words around it.
        quoted = "\n".join(f"> {line}" for line in mail.text.splitlines())
        phrase = "program" if mail.kind == "agent" and not mail.sender else mail.kind
        text = prompt_from("mail.md", phrase, name=mail.name, sender=mail.sender, text=quoted)
        return step(*self._log.next_node(), text, mail=mail)
