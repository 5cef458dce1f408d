"""What can be done to a chat as a whole, from the list and from within it."""

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from textual.binding import BindingType

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.store.labels import Label, parse_tags
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.screens import external_programs
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Choice, Consent, Picker, Prompt, ask_until_accepted
from fieldterm.screens.keys import key

Part = tuple[str | None, int | None]
"""A range, or a branch's number; neither for the whole chat."""
_FORMATS = (
    Choice("html", "A web page", "one file, with lenses beside the chat"),
    Choice("md", "Markdown"),
    Choice("json", "JSON", "every node and block"),
    Choice("atif", "ATIF", "a trajectory for each branch"),
)


class ChatActions(BaseScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("r", "whole.resume", "Resume the chat in the program that wrote it"),
        key("E", "whole.export", "Export the chat, with secrets redacted", "export"),
        key("R", "whole.rename", "Rename the chat"),
        key("asterisk", "whole.star", "Star the chat, or take its star away"),
        key("number_sign", "whole.tag", "Tag the chat"),
    ]

    def chat_in_hand(self) -> str | None:
        """The id of the chat that these keys are about."""
        raise NotImplementedError

    def parts_to_export(self) -> list[Choice[Part]]:
        """Any besides the whole."""
        return []

    def action_resume(self) -> None:
        async def resume(chat: ChatInfo) -> None:
            from fieldterm.chatlog.resume import build_resume_command

            app = self.app
            way = await app.in_thread(build_resume_command, app.archive, chat)
            if not way.obstacle:
                external_programs.run(app, way.command, folder=way.folder or None)
            elif await app.push_screen_wait(
                Picker(
                    way.obstacle, [Choice(True, "Copy this command")], [way.line], alarming=False
                )
            ):
                app.copy_to_clipboard(way.line, "the command.")

        self._with_chat(resume)

    def action_rename(self) -> None:
        async def rename(chat: ChatInfo) -> None:
            prompt = Prompt("Rename the chat", "empty gives it its own title back", chat.title)
            if (title := await self.app.push_screen_wait(prompt)) not in (None, chat.title):
                await self._label(
                    chat, lambda label: replace(label, title=one_line(title or "", 200))
                )

        self._with_chat(rename)

    def action_star(self) -> None:
        self._with_chat(
            lambda chat: self._label(chat, lambda it: replace(it, starred=not it.starred))
        )

    def action_tag(self) -> None:
        async def tag(chat: ChatInfo) -> None:
            async def use(typed: str) -> None:
                tags = parse_tags(typed.replace(",", " ").split())
                await self._label(chat, lambda label: replace(label, tags=tags))

            what, now = "words; tag:WORD finds them in a search", " ".join(chat.tags)
            await ask_until_accepted(self.app, "Tags", use, what, now, may_be_empty=True)

        self._with_chat(tag)

    def action_export(self) -> None:
        if name := self.chat_in_hand():
            parts = self.parts_to_export()
            self.attempt(lambda: self._export(name, parts), group="export")

    async def _export(self, name: str, parts: list[Choice[Part]]) -> None:
        from fieldterm.lenses.export import export

        app, whole = self.app, Choice[Part]((None, None), "All of it")
        part = (
            await app.push_screen_wait(Picker("Export", [*parts, whole])) if parts else whole.value
        )
        if not (part and (form := await app.push_screen_wait(Picker("Export as", _FORMATS)))):
            return
        chat = await app.in_thread(app.library.open_chat, name)
        stem = re.sub(r"\W+", "-", chat.info.name).strip("-")[:80]
        suggested = f"{stem}.{'atif.json' if form == 'atif' else form}"

        async def save(typed: str) -> None:
            path = Path(os.path.expanduser(typed)).absolute()
            if app.archive.is_source_file(path):
                raise FieldtermError(f"{path} is a source of the archive, which is only ever read.")
            replacing = [Choice(False, "Leave it"), Choice(True, "Replace it")]
            if path.exists() and not await app.push_screen_wait(
                Consent(f"{typed} exists", replacing)
            ):
                return
            app.tell("Exporting…")
            made = await app.in_thread(
                export, app.library, chat, form, span=part[0], branch=part[1]
            )
            files = await app.in_thread(made.save, path)
            app.clear_notifications()
            others = f" and {len(files) - 1} more" * (len(files) > 1)
            app.tell(
                f"Wrote {path}{others}. {made.redaction_note}",
                "warning" if made.redacted else "information",
            )

        await ask_until_accepted(app, "Save as", save, value=suggested)

    def _with_chat(self, work: Callable[[ChatInfo], Awaitable[None]]) -> None:
        """From a lens, it is the chat at the bottom."""
        if name := self.chat_in_hand():
            if chat := self.app.archive.get(name.partition("#")[0]):
                self.attempt(lambda: work(chat))
            else:
                self.app.tell("A series is several chats. Do this in one of them.")

    async def _label(self, chat: ChatInfo, edit: Callable[[Label], Label]) -> None:
        await self.app.in_thread(self.app.archive.labels.change, chat.id, edit)
        self.app.indexed.publish(IndexEvent(changed=True))
