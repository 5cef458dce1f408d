"""A document's mail: it checks the inboxes of its chats, and takes what comes by the socket."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from fieldterm.agent.conversation import Conversation
from fieldterm.agent.identity import split_child_key
from fieldterm.agent.mail import directory
from fieldterm.agent.mail.inbox import Inbox, addresses_with_inboxes, deliver
from fieldterm.agent.mail.message import Message
from fieldterm.agent.provenance import read_marks
from fieldterm.engine import protocol as p
from fieldterm.engine.mail import sending
from fieldterm.engine.mail.mailbox import Mailbox
from fieldterm.engine.mail.tools import MailTools
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.notebook.catalog import document_name
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import DEMO_ARCHIVE_VARIABLE

CHECK_SECONDS = 2.0


async def _refuse_mail(argument: str) -> str:
    raise FieldtermError("The chats of the demo, of tasks and of MCP calls have no mail.")


class MailService:
    """`open_chat` takes a chat's key. `is_watched` says whether an app could ask a person."""

    def __init__(
        self,
        document: Document,
        open_chat: Callable[[str], Conversation],
        announce: Callable[[str], None],
        is_watched: Callable[[], bool],
    ) -> None:
        self._document = document
        self._open_chat = open_chat
        self._announce = announce
        self._is_watched = is_watched
        self._mailboxes: dict[str, Mailbox] = {}
        self._foreign_addresses: set[str] = set()
        self._problems: set[str] = set()
        self._task: asyncio.Task[None] | None = None
        self._is_closed = False

    def add_chat(self, chat: Conversation) -> None:
        """The demo and the evals use no real archive, and so must not reach real chats either."""
        key = chat.session.key
        if key == p.OUTSIDE_CHAT or os.environ.get(DEMO_ARCHIVE_VARIABLE):
            chat.commands.add("/mail", _refuse_mail)
            return
        mailbox = Mailbox(chat, partial(self._name_of, key), self._is_watched)
        self._mailboxes[key] = mailbox
        tools = MailTools(mailbox, self.send)
        chat.session.tools.added += tools.tools()
        chat.commands.add("/mail", tools.mail_command)
        self._attempt(partial(self._check, mailbox))
        if self._task is None:
            # It must not run as the chat whose turn happened to open this one.
            self._task = asyncio.create_task(self._keep_checking(), context=contextvars.Context())

    def on_chat_changed(self, key: str) -> None:
        """Save a turn's options at once, in case the engine is killed.

        A sub-agent is left to the regular check, so that starting many of them waits for no disk.
        """
        mailbox = self._mailboxes.get(key)
        if mailbox and not (self._is_closed or mailbox.chat.session.parent):
            self._attempt(mailbox.save_options if mailbox.entry else mailbox.publish)

    def accept(self, message: Message) -> None:
        """Store a message for one of this document's chats, and give it to the chat now."""
        entry = directory.read_entry(message.to)
        if entry is None or entry.document != str(self._document.folder) or not entry.exists:
            raise FieldtermError(f"This document has no chat at '{message.to[:80]}'.")
        deliver(message)
        self._open_chat(entry.key)
        if mailbox := self._mailboxes.get(entry.key):
            self._check(mailbox)

    def check(self) -> None:
        self._attempt(self._open_chats_with_mail)
        for mailbox in list(self._mailboxes.values()):
            self._attempt(partial(self._check, mailbox))

    def close(self) -> None:
        self._is_closed = True
        if self._task:
            self._task.cancel()
        for mailbox in self._mailboxes.values():
            if mailbox.entry:
                directory.mark_stopped(mailbox.entry)

    async def _keep_checking(self) -> None:
        has_pruned = False
        while not self._is_closed:
            await asyncio.sleep(CHECK_SECONDS)
            self.check()
            # Not before a chat is listed, since a moved document's entries name its old place.
            if not has_pruned and any(mailbox.entry for mailbox in self._mailboxes.values()):
                has_pruned = True
                with suppress(OSError):  # The next engine tries again.
                    await asyncio.to_thread(directory.prune)

    def _check(self, mailbox: Mailbox) -> None:
        if not (self._document.read_only or self._is_closed):
            mailbox.publish()
            mailbox.collect()
            mailbox.report_cap()

    def _open_chats_with_mail(self) -> None:
        opened = {mailbox.address for mailbox in self._mailboxes.values()}
        for address in addresses_with_inboxes() - opened - self._foreign_addresses:
            entry = directory.read_entry(address)
            if entry is None or entry.document != str(self._document.folder):
                self._foreign_addresses.add(address)
            elif Inbox(address).names() and entry.exists:
                self._attempt(partial(self._open_chat, entry.key))

    async def send(self, message: Message, recipient: directory.Entry) -> sending.Receipt:
        if recipient.document != str(self._document.folder):
            return await asyncio.to_thread(sending.send, message, recipient)
        self.accept(replace(message, to=recipient.address))
        return sending.Receipt(message.id, recipient.address, recipient.name, "delivered")

    def _name_of(self, key: str) -> str:
        """Other agents read names, so a box whose name may quote the archive goes by its id."""
        folder = self._document.folder
        if child := split_child_key(key):
            parent_key, child_id = child
            return f"{self._name_of(parent_key)}/{child_id}"
        if key == p.DOCUMENT_CHAT:
            return document_name(folder)
        box = self._document.boxes.get(key)
        own_name = box.name if box and key not in read_marks(folder).boxes else key
        return f"{document_name(folder)}/{own_name}"

    def _attempt(self, action: Callable[[], object]) -> None:
        """A fault in the mail never stops a chat, and a lasting one is announced only once."""
        try:
            action()
        except (FieldtermError, OSError) as error:
            if describe(error) not in self._problems:
                self._problems.add(describe(error))
                logger().exception("Could not check the mail")
                self._announce(f"Mail cannot be checked: {describe(error)}")
