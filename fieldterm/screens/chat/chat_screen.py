"""The actions on a whole chat: its card and diff, resume, export, rename, star and tag."""

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from textual.binding import BindingType

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.labels import Label, parse_tags
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Consent, Picker, Prompt, prompt_until_accepted
from fieldterm.screens.external_programs import run_in_terminal
from fieldterm.screens.keys import key

CARD_KEY = key("i", "whole.card", "Show the chat's card: goal, ending, files and commits", "card")
"""A screen repeats this binding to put it earlier in its footer."""

_CITED_HTML = "cited.html"
_EXPORT_FORMATS = (
    Choice("html", "A web page", "one file, with lenses beside the chat"),
    Choice("md", "Markdown"),
    Choice("json", "JSON", "every node and block"),
    Choice("atif", "ATIF", "a trajectory for each branch"),
    Choice(_CITED_HTML, "Only what lenses cite", "a web page without the rest of the chat"),
)


class ExportScope(NamedTuple):
    """The part of a chat to export. If neither field is set, it is the whole chat."""

    address_range: str | None = None
    branch_number: int | None = None


class ChatScreen(BaseScreen[None]):
    """The base class of screens on which one chat is selected or open."""

    BINDINGS: ClassVar[list[BindingType]] = [
        CARD_KEY,
        key("equals_sign", "whole.diff", "Show the chat's whole change, as a diff", "diff"),
        key("m", "whole.related", "List related chats: its plan, its forks, others on its files"),
        key("r", "whole.resume", "Resume the chat in the program that wrote it"),
        key("H", "whole.hand_over", "Hand the chat or its thread over to a new agent"),
        key("E", "whole.export", "Export the chat, with secrets redacted", "export"),
        key("R", "whole.rename", "Rename the chat"),
        key("asterisk", "whole.star", "Star or unstar the chat"),
        key("number_sign", "whole.tag", "Tag the chat"),
    ]

    def current_chat_id(self) -> str | None:
        """Return the id of the chat that the actions apply to."""
        raise NotImplementedError

    def current_path(self) -> str | None:
        """Return the path of the file at which the chat's diff opens, if one is selected."""
        return None

    def current_project(self) -> str:
        chat_id = self.current_chat_id() or ""
        chat = self.services.known_chat(chat_id.partition("#")[0])
        return chat.project if chat else ""

    def export_scopes(self) -> list[Choice[ExportScope]]:
        """Return the parts of the chat that can be exported on their own."""
        return []

    def run_on_current_chat(
        self, work: Callable[[ChatInfo], Awaitable[None]], group: str = ""
    ) -> None:
        """Start `work` on the current chat or, if that is a lens, on the chat under it."""
        chat_id = self.current_chat_id()
        if not chat_id:
            return
        chat = self.services.known_chat(chat_id.partition("#")[0])
        if chat:
            self.start_worker(lambda: work(chat), group)
        else:
            self.app.show_message("A series is several chats. Open one of them to do this.")

    def action_card(self) -> None:
        self.run_on_current_chat(lambda chat: self.app.navigator.open_card(chat.id), "open")

    def action_diff(self) -> None:
        path = self.current_path()
        self.run_on_current_chat(lambda chat: self.app.navigator.open_diff(chat.id, path), "open")

    def action_related(self) -> None:
        self.run_on_current_chat(self.app.navigator.open_related, "open")

    def action_resume(self) -> None:
        self.run_on_current_chat(self._resume)

    def action_hand_over(self) -> None:
        from fieldterm.screens.chat.briefing_actions import hand_over

        self.run_on_current_chat(lambda chat: hand_over(self.app, chat), "open")

    def action_rename(self) -> None:
        self.run_on_current_chat(self._rename)

    def action_star(self) -> None:
        self.run_on_current_chat(self._toggle_star)

    def action_tag(self) -> None:
        self.run_on_current_chat(self._edit_tags)

    def action_export(self) -> None:
        if chat_id := self.current_chat_id():
            scopes = self.export_scopes()
            self.start_worker(lambda: self._export(chat_id, scopes), group="export")

    async def _resume(self, chat: ChatInfo) -> None:
        from fieldterm.chatlog.resume import build_resume_command

        app = self.app
        # Only this machine's copy may say which program is run, and where.
        archive = self.services.own_archive
        own_chat = archive.get(chat.id)
        if own_chat is None:
            hand_over_key = app.key_label("whole.hand_over", "H")
            raise FieldtermError(
                f"This chat's log is on {chat.person}'s machine, so it cannot be resumed here."
                f" {hand_over_key} hands it over to a new agent."
            )
        resume = await app.run_locally(build_resume_command, archive, own_chat)
        if not resume.obstacle:
            run_in_terminal(app, resume.command, folder=resume.folder or None)
            return
        choices = [Choice(True, "Copy this command")]
        picker = Picker(resume.obstacle, choices, [resume.line], notes_are_errors=False)
        if await app.push_screen_wait(picker):
            app.copy_to_clipboard(resume.line, "the command.")

    async def _rename(self, chat: ChatInfo) -> None:
        prompt = Prompt("Rename the chat", "leave empty to restore its original title", chat.title)
        typed = await self.app.push_screen_wait(prompt)
        if typed is not None and typed != chat.title:
            title = one_line(typed, 200)
            await self._change_label(chat, lambda label: replace(label, title=title))

    async def _toggle_star(self, chat: ChatInfo) -> None:
        await self._change_label(chat, lambda label: replace(label, starred=not label.starred))

    async def _edit_tags(self, chat: ChatInfo) -> None:
        async def save(typed: str) -> None:
            tags = parse_tags(typed.replace(",", " ").split())
            await self._change_label(chat, lambda label: replace(label, tags=tags))

        await prompt_until_accepted(
            self.app,
            "Tags",
            save,
            placeholder="words; tag:WORD finds them in a search",
            value=" ".join(chat.tags),
            allow_empty=True,
        )

    async def _change_label(self, chat: ChatInfo, change: Callable[[Label], Label]) -> None:
        await self.app.run_locally(self.services.archive.labels.change, chat.id, change)
        self.services.index_events.publish(IndexEvent(changed=True))

    async def _export(self, chat_id: str, scopes: list[Choice[ExportScope]]) -> None:
        """Ask what to export, in which format and where to, and then write the file."""
        app = self.app
        scope = ExportScope()
        if scopes:
            choices = [*scopes, Choice(ExportScope(), "The whole chat")]
            chosen = await app.push_screen_wait(Picker("Export", choices))
            if chosen is None:
                return
            scope = chosen
        file_format = await app.push_screen_wait(Picker("Export as", _EXPORT_FORMATS))
        if file_format is None:
            return

        chat = await app.run_in_thread(self.services.library.open_chat, chat_id)
        stem = re.sub(r"\W+", "-", chat.info.name).strip("-")[:80]
        extension = "atif.json" if file_format == "atif" else file_format
        await prompt_until_accepted(
            app,
            "Save as",
            lambda typed: self._write_export(chat, scope, file_format, typed),
            value=f"{stem}.{extension}",
        )

    async def _write_export(
        self, chat: Chat, scope: ExportScope, file_format: str, typed_path: str
    ) -> None:
        from fieldterm.lenses.export import export

        app = self.app
        path = Path(os.path.expanduser(typed_path)).absolute()
        if self.services.own_archive.is_source_file(path):
            raise FieldtermError(f"{path} is a source of the archive, and is never overwritten.")
        if path.exists():
            choices = [Choice(False, "Keep the existing file"), Choice(True, "Replace it")]
            if not await app.push_screen_wait(Consent(f"{typed_path} exists", choices)):
                return

        app.show_message("Exporting…")
        exported = await app.run_in_thread(
            export,
            self.services.library,
            chat,
            "html" if file_format == _CITED_HTML else file_format,
            cited_only=file_format == _CITED_HTML,
            span=scope.address_range,
            branch=scope.branch_number,
        )
        files = await app.run_in_thread(exported.save, path)
        app.clear_notifications()
        other_files = f" and {len(files) - 1} more" if len(files) > 1 else ""
        app.show_message(
            f"Wrote {path}{other_files}. {exported.redaction_note}",
            "warning" if exported.redacted else "information",
        )
