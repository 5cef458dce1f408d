"""What can be done to a transcript, in the reader and in each column of the lens viewer."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.binding import BindingType

from fieldterm.chatlog.addresses import AddressError, split_range
from fieldterm.chatlog.branches import branch_ends
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import display_text, format_count
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.screens import external_programs
from fieldterm.screens.dialogs import Choice, Prompt, ask_until_accepted
from fieldterm.screens.keys import key
from fieldterm.screens.lenses import actions
from fieldterm.screens.lenses.block_editor import BlockDraft
from fieldterm.screens.reader.chat_actions import ChatActions, Part
from fieldterm.screens.widgets.transcript import Transcript


class ChatScreen(ChatActions):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "chat.fold", "Unfold or fold tool calls, thinking or a picture"),
        key("right_square_bracket,J", "chat.next_request", "Go to the next request"),
        key("left_square_bracket,K", "chat.previous_request", "Go to the previous request"),
        key("b", "chat.next_branch", "Switch to the next branch", "branch"),
        key("slash", "chat.find", "Find text in this chat, on any branch", "find"),
        key("n", "chat.next_match", "Go to the next match"),
        key("N", "chat.previous_match", "Go to the previous match"),
        key("a", "chat.go_to", "Go to an address or a range"),
        key("y", "chat.copy_text", "Copy the block, or the marked range"),
        key("Y", "chat.copy_address", "Copy its address"),
        key("p", "chat.page", "Show it whole in $PAGER"),
        key("d", "lens.draft", "Draft a lens from the chat's own words", "draft"),
        key("D", "lens.brief", "Have a model write a lens, from a sentence or a preset"),
        key("C", "chat.continue", "Continue from this block, with fieldterm's agent"),
        key("O", "chat.origin", "Open the chat that this one continues"),
        key("v", "lens.mark", "Mark a range from here, or unmark it", "mark"),
        key("w", "lens.write", "Write a lens block over the marked range", "write"),
        key("e", "lens.edit", "Edit a lens in $EDITOR"),
        key("escape,q", "screen.back", "Unmark, end the find, or go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._sought = ""
        self._matches: list[str] = []
        self._match = 0
        self._block_drafts: dict[str, BlockDraft] = {}

    @property
    def transcript(self) -> Transcript:
        raise NotImplementedError

    @property
    def chat(self) -> Chat:
        assert self.transcript.chat is not None
        return self.transcript.chat

    def chat_in_hand(self) -> str | None:
        return self.transcript.chat.info.id if self.transcript.chat else None

    def parts_to_export(self) -> list[Choice[Part]]:
        transcript, ends, parts = self.transcript, branch_ends(self.chat), list[Choice[Part]]()
        if transcript.mark:
            parts.append(Choice((address_range(transcript.selection), None), "The marked range"))
        if len(ends) > 1 and transcript.tip in ends:
            parts.append(Choice((None, ends.index(transcript.tip or "") + 1), "This branch"))
        return parts

    def cursor_moved(self) -> None:
        raise NotImplementedError

    async def lens_saved(self, chat: Chat, name: str, drafted: bool) -> None:
        raise NotImplementedError

    def block_draft(self, chat: Chat) -> BlockDraft:
        return self._block_drafts.setdefault(chat.info.id, BlockDraft())

    def activity(self) -> str:
        """What is going on in the transcript, for the status line."""
        if self.transcript.mark:
            marked = format_count(len(self.transcript.selection), "block")
            return f"{marked} marked: {self.app.key_for('lens.write', 'w')} writes over them"
        if self._matches:
            step = self.app.key_for("chat.next_match", "n")
            return f"match {self._match + 1} of {len(self._matches):,}: {step} goes on"
        return ""

    def end_find(self) -> None:
        self._matches = []
        self.transcript.highlight(None)

    def write_with(
        self,
        way: Callable[[Chat], Awaitable[str | None]],
        over: Chat | None = None,
        drafted: bool = False,
    ) -> None:
        chat, transcript = over or self.chat, self.transcript

        async def write() -> None:
            try:
                name = await way(chat)
            finally:
                self.remove_class("-writing")
            if name:
                transcript.mark = None
                self.block_draft(chat).lens = name.partition("#")[0]
                await self.lens_saved(chat, name, drafted)

        self.attempt(write, group="write")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chat = self.transcript.chat
        if action == "origin":
            return chat is not None and chat.info.source == "fieldterm"
        return action != "next_branch" or (chat is not None and chat.info.branches > 1)

    def action_back(self) -> None:
        if self.transcript.mark:
            self.action_mark()
        elif self._matches:
            self.end_find()
            self.cursor_moved()
        else:
            super().action_back()

    def action_fold(self) -> None:
        self.transcript.toggle_fold()
        self.cursor_moved()

    def action_next_request(self) -> None:
        self._to_request(range(self.transcript.cursor + 1, len(self.transcript.rows)))

    def action_previous_request(self) -> None:
        self._to_request(range(self.transcript.cursor - 1, -1, -1))

    def _to_request(self, indexes: range) -> None:
        rows = self.transcript.rows
        found = next((n for n in indexes if rows.blocks[rows[n].start].kind == "user"), None)
        if found is not None:
            self.transcript.move_to(found)
            self.cursor_moved()

    def action_next_branch(self) -> None:
        transcript, chat = self.transcript, self.chat
        ends = branch_ends(chat)
        at = ends.index(transcript.tip) if transcript.tip in ends else -1
        before = transcript.rows
        transcript.show(chat, ends[(at + 1) % len(ends)])
        blocks = transcript.rows.blocks
        new = (n for n, block in enumerate(blocks) if before.place_of(block.address) is None)
        transcript.move_to(transcript.rows.index_at(next(new, len(blocks))))
        self.cursor_moved()

    def action_find(self) -> None:
        transcript, chat = self.transcript, self.chat

        def find(matcher: Matcher) -> list[str]:
            return [block.address for block in chat.blocks() if matcher.spans(block.text, 1)]

        async def ask() -> None:
            prompt = Prompt("Find in this chat", "any text", self._sought)
            if not (sought := await self.app.push_screen_wait(prompt)):
                return
            self._sought, matcher = sought, Matcher(literal=sought)
            self._matches = await self.app.in_thread(find, matcher)
            transcript.highlight(matcher if self._matches else None)
            if not self._matches:
                self.cursor_moved()
                raise FieldtermError(f"'{sought}' is not in this chat.")
            here = transcript.rows[transcript.cursor].start if transcript.rows else 0
            places = map(transcript.rows.place_of, self._matches)
            ahead = (n for n, place in enumerate(places) if place is not None and place >= here)
            self._to_match(next(ahead, 0))

        self.attempt(ask, group="find")

    def action_next_match(self) -> None:
        self._to_match(self._match + 1)

    def action_previous_match(self) -> None:
        self._to_match(self._match - 1)

    def _to_match(self, number: int) -> None:
        if self._matches:
            self._match = number % len(self._matches)
            try:
                self.transcript.reveal(self._matches[self._match])
            except AddressError:  # The chat has changed since the find.
                self.end_find()
            self.cursor_moved()

    def action_go_to(self) -> None:
        async def go(typed: str) -> None:
            self.chat.resolve(typed := typed.strip("[]"))
            first, last = split_range(typed)
            self.transcript.reveal(last, unfold=first == last)
            if first != last:
                self.transcript.mark = last
                self.transcript.reveal(first, unfold=False)
            self.cursor_moved()

        what = f"an address, such as {self.transcript.address or 'node.b0'}"
        self.attempt(lambda: ask_until_accepted(self.app, "Go to", go, what))

    def action_copy_text(self) -> None:
        blocks = self.transcript.selection

        async def copy() -> None:
            text = await self.app.in_thread(lambda: "\n\n".join(map(display_text, blocks)))
            self.app.copy_to_clipboard(text, f"{format_count(len(blocks), 'block')}.")

        self.attempt(copy)

    def action_copy_address(self) -> None:
        if blocks := self.transcript.selection:
            self.app.copy_to_clipboard(address_range(blocks), address_range(blocks))

    def action_page(self) -> None:
        blocks = self.transcript.selection

        async def show() -> None:
            parts = (f"[{block.address}] {block.kind}\n{display_text(block)}\n" for block in blocks)
            external_programs.page(self.app, await self.app.in_thread("\n".join, parts))

        self.attempt(show)

    def action_mark(self) -> None:
        transcript = self.transcript
        transcript.mark = None if transcript.mark else transcript.address
        transcript.redraw()
        self.cursor_moved()

    def action_draft(self) -> None:
        self.write_with(lambda chat: actions.draft(self.app, chat), drafted=True)

    def action_brief(self) -> None:
        self.write_with(lambda chat: actions.draft_from_brief(self.app, chat), drafted=True)

    def action_continue(self) -> None:
        if blocks := self.transcript.blocks_at_cursor:
            self.app.rooms.open_agent_chat(
                "", f"/continue {self.chat.info.id} {blocks[-1].address}"
            )

    def action_origin(self) -> None:
        from fieldterm.screens.reader.screen import open_origin

        self.attempt(lambda: open_origin(self.app, self.transcript), group="open")

    def action_write(self) -> None:
        if blocks := self.transcript.selection:
            draft = self.block_draft(self.chat)
            self.add_class("-writing")
            self.write_with(lambda chat: actions.add_block(self.app, chat, blocks, draft))

    def action_edit(self) -> None:
        blocks = self.transcript.selection
        self.write_with(lambda chat: actions.edit_outside(self.app, chat, None, blocks))
