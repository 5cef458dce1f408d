"""The actions on a transcript: moving, finding, copying, and writing lenses over it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from fieldterm.chatlog.addresses import AddressError, split_range
from fieldterm.chatlog.branches import branch_ends
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.sources.work import may_edit
from fieldterm.chatlog.text import display_text, format_count
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.screens.chat import lens_actions
from fieldterm.screens.chat.chat_screen import ChatScreen, ExportScope
from fieldterm.screens.dialogs import Choice, Prompt, prompt_until_accepted
from fieldterm.screens.external_programs import show_in_pager
from fieldterm.screens.keys import key
from fieldterm.screens.saved_state.model import BlockDraft, Location
from fieldterm.screens.widgets.transcript import Transcript
from fieldterm.screens.widgets.work_lines import Folders, drawable_work

_WRITING_KEY_IDS = ("lens.draft", "lens.write", "viewer.change", "viewer.update")


class TranscriptScreen(ChatScreen):
    """The base class of the reader and the lens viewer."""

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
        key("Y", "chat.copy_address", "Copy the address of the block or the range"),
        key("p", "chat.page", "Show the whole block or range in $PAGER"),
        key("d", "lens.draft", "Draft a lens from the chat's own words", "draft"),
        key("D", "lens.brief", "Have a model write a lens, from a sentence or a preset"),
        key("C", "chat.continue", "Continue from this block, with fieldterm's agent"),
        key("O", "chat.origin", "Open the chat that this one continues"),
        key("v", "lens.mark", "Mark a range from here, or unmark it", "mark"),
        key("w", "lens.write", "Write a lens block about the marked range", "write"),
        key("e", "lens.edit", "Edit a lens in $EDITOR"),
        key("escape,q", "screen.back", "Clear the mark or the matches, or else go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._find_text = ""
        self._match_addresses: list[str] = []
        self._match_index = 0
        self._matches_are_moments = False
        """Whether the matches came from the archive's search, to which Esc then returns at once."""
        self._block_drafts: dict[str, BlockDraft] = {}
        if self.services.shown_team:
            self.key_hints = dict.fromkeys(_WRITING_KEY_IDS, "")

    @property
    def transcript(self) -> Transcript:
        """The transcript that the actions apply to."""
        raise NotImplementedError

    def cursor_moved(self) -> None:
        """Update the rest of the screen after the transcript's cursor has moved."""
        raise NotImplementedError

    async def lens_saved(self, chat: Chat, name: str, is_draft: bool) -> None:
        """Update the screen after the lens `name` has been saved over `chat`."""
        raise NotImplementedError

    def with_whole_chat(self, action: Callable[[], object]) -> None:
        """Call `action` once the whole chat is loaded. Only a long chat's screen has to wait."""
        action()

    def with_address(self, address: str, action: Callable[[], object]) -> None:
        """Call `action` once the part of the chat that has this address is loaded."""
        action()

    async def load_range(self, item: str) -> None:
        """Load the part of the chat that has this address or range, if it is not loaded."""

    @property
    def chat(self) -> Chat:
        assert self.transcript.chat is not None
        return self.transcript.chat

    def current_chat_id(self) -> str | None:
        return self.transcript.chat.info.id if self.transcript.chat else None

    def location(self) -> Location:
        transcript = self.transcript
        chat_id = self.current_chat_id() or ""
        return Location("reader", chat_id, transcript.address or "", transcript.mark or "")

    def current_path(self) -> str | None:
        info = self.chat.info
        for block in self.transcript.blocks_at_cursor:
            if may_edit(block) and (work := drawable_work(block)) and work.edits:
                return Folders(info.folder, info.root).path_of(work.edits[0])
        return None

    def export_scopes(self) -> list[Choice[ExportScope]]:
        transcript = self.transcript
        scopes = []
        if transcript.mark:
            scope = ExportScope(address_range=address_range(transcript.selection))
            scopes.append(Choice(scope, "The marked range"))
        tips = branch_ends(self.chat)
        if len(tips) > 1 and transcript.tip is not None and transcript.tip in tips:
            scope = ExportScope(branch_number=tips.index(transcript.tip) + 1)
            scopes.append(Choice(scope, "This branch"))
        return scopes

    def mark_or_find_status(self) -> str:
        """Describe the marked range or the current match, for the status bar."""
        if self.transcript.mark:
            blocks = format_count(len(self.transcript.selection), "block")
            if self.services.shown_team:
                return f"{blocks} marked"
            write_key = self.app.key_label("lens.write", "w")
            return f"{blocks} marked: {write_key} writes a lens block"
        if self._match_addresses:
            next_key = self.app.key_label("chat.next_match", "n")
            total = len(self._match_addresses)
            noun = "moment" if self._matches_are_moments else "match"
            return f"{noun} {self._match_index + 1} of {total:,}: {next_key} for the next"
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chat = self.transcript.chat
        if action == "origin":
            return chat is not None and chat.info.source == "fieldterm"
        if action == "next_branch":
            return chat is not None and chat.info.branches > 1
        return True

    def action_back(self) -> None:
        if self.transcript.mark:
            self.action_mark()
        elif self._match_addresses and not self._matches_are_moments:
            self.clear_matches()
            self.cursor_moved()
        else:
            super().action_back()

    # Moving

    def action_fold(self) -> None:
        self.transcript.toggle_fold()
        self.cursor_moved()

    def action_next_request(self) -> None:
        self.go_to_request(1)

    def action_previous_request(self) -> None:
        self.go_to_request(-1)

    def go_to_request(self, direction: int) -> bool:
        """Go to the next request, or the previous one for -1. Returns False if there is none."""
        rows = self.transcript.rows
        stop = len(rows) if direction > 0 else -1
        for index in range(self.transcript.cursor + direction, stop, direction):
            if rows.first_block(rows[index]).kind == "user":
                self.transcript.move_to_row(index)
                self.cursor_moved()
                return True
        return False

    def action_next_branch(self) -> None:
        self.with_whole_chat(self._show_next_branch)

    def _show_next_branch(self) -> None:
        """Show the next branch, with the cursor on the first block that differs."""
        transcript = self.transcript
        tips = branch_ends(self.chat)
        current = tips.index(transcript.tip) if transcript.tip in tips else -1
        old_rows = transcript.rows
        transcript.show(self.chat, tips[(current + 1) % len(tips)])
        blocks = transcript.rows.blocks
        new_positions = (
            position
            for position, block in enumerate(blocks)
            if old_rows.position_of(block.address) is None
        )
        transcript.move_to_row(transcript.rows.index_at(next(new_positions, len(blocks))))
        self.cursor_moved()

    def action_go_to(self) -> None:
        async def go_to(typed: str) -> None:
            target = typed.strip("[]")
            await self.load_range(target)
            self.chat.resolve(target)  # Raises if the address or the range is wrong.
            first, last = split_range(target)
            self.transcript.reveal(last, unfold=first == last)
            if first != last:
                self.transcript.mark = last
                self.transcript.reveal(first, unfold=False)
            self.cursor_moved()

        placeholder = f"an address, such as {self.transcript.address or 'node.b0'}"
        self.start_worker(lambda: prompt_until_accepted(self.app, "Go to", go_to, placeholder))

    def action_continue(self) -> None:
        if self.services.is_only_in_team(self.chat.info.id):
            hand_over_key = self.app.key_label("whole.hand_over", "H")
            self.app.show_message(
                "The agent continues only chats that are on this machine."
                f" {hand_over_key} drafts a hand-over to paste into it.",
                "warning",
            )
        elif blocks := self.transcript.blocks_at_cursor:
            command = f"/continue {self.chat.info.id} {blocks[-1].address}"
            self.app.navigator.open_agent_chat(box="", message=command)

    def action_origin(self) -> None:
        self.with_whole_chat(self._open_origin)

    def _open_origin(self) -> None:
        branch = self.transcript.rows.blocks
        self.start_worker(lambda: self.app.navigator.open_origin(branch), group="open")

    # Finding

    def action_find(self) -> None:
        transcript = self.transcript
        self.start_worker(lambda: self._find(transcript), group="find")

    def action_next_match(self) -> None:
        self._go_to_match(self._match_index + 1)

    def action_previous_match(self) -> None:
        self._go_to_match(self._match_index - 1)

    def set_moments(self, addresses: list[str], current: str) -> None:
        """Make the keys for matches step through a search's moments, if there are several."""
        if len(addresses) > 1:
            self._match_addresses = addresses
            self._match_index = addresses.index(current)
            self._matches_are_moments = True
            self.redraw_bars()

    def clear_matches(self) -> None:
        self._match_addresses = []
        self.transcript.highlight(None)

    async def find_matches(self, matcher: Matcher) -> tuple[list[str], int]:
        """The matching blocks of every branch, and the index of the first one to show."""
        transcript = self.transcript
        addresses = await self.app.run_in_thread(_matching_addresses, self.chat, matcher)
        return addresses, _first_index_from_cursor(transcript, addresses)

    async def _find(self, transcript: Transcript) -> None:
        prompt = Prompt("Find in this chat", "any text", self._find_text)
        text = await self.app.push_screen_wait(prompt)
        if not text:
            return
        self._find_text = text
        matcher = Matcher(literal=text)
        self._match_addresses, first_index = await self.find_matches(matcher)
        self._matches_are_moments = False
        if not self._match_addresses:
            transcript.highlight(None)
            self.cursor_moved()
            raise FieldtermError(f"'{text}' is not in this chat.")
        transcript.highlight(matcher)
        self._go_to_match(first_index)

    def _go_to_match(self, index: int) -> None:
        if not self._match_addresses:
            return
        self._match_index = index % len(self._match_addresses)
        address = self._match_addresses[self._match_index]
        self.with_address(address, lambda: self._reveal_match(address))

    def _reveal_match(self, address: str) -> None:
        try:
            self.transcript.reveal(address)
        except AddressError:  # The chat has changed since the search.
            self.clear_matches()
        self.cursor_moved()

    # Marking and copying

    def action_mark(self) -> None:
        transcript = self.transcript
        transcript.mark = None if transcript.mark else transcript.address
        transcript.redraw()
        self.cursor_moved()

    def action_copy_text(self) -> None:
        blocks = self.transcript.selection

        async def copy() -> None:
            text = await self.app.run_in_thread(lambda: "\n\n".join(map(display_text, blocks)))
            self.app.copy_to_clipboard(text, f"{format_count(len(blocks), 'block')}.")

        self.start_worker(copy)

    def action_copy_address(self) -> None:
        if blocks := self.transcript.selection:
            address = address_range(blocks)
            self.app.copy_to_clipboard(address, description=address)

    def action_page(self) -> None:
        blocks = self.transcript.selection

        def full_text() -> str:
            return "\n".join(
                f"[{block.address}] {block.kind}\n{display_text(block)}\n" for block in blocks
            )

        async def show() -> None:
            show_in_pager(self.app, await self.app.run_in_thread(full_text))

        self.start_worker(show)

    # Writing lenses

    def action_draft(self) -> None:
        self.run_lens_action(lambda chat: lens_actions.draft_offline(self.app, chat), is_draft=True)

    def action_brief(self) -> None:
        self.run_lens_action(
            lambda chat: lens_actions.draft_with_model(self.app, chat), is_draft=True
        )

    def action_write(self) -> None:
        self.with_whole_chat(self._write_block)

    def _write_block(self) -> None:
        if blocks := self.transcript.selection:
            draft = self.block_draft(self.chat)
            self.add_class("-writing")
            self.run_lens_action(lambda chat: lens_actions.add_block(self.app, chat, blocks, draft))

    def action_edit(self) -> None:
        blocks = self.transcript.selection
        self.run_lens_action(lambda chat: lens_actions.edit_markup(self.app, chat, None, blocks))

    def block_draft(self, chat: Chat) -> BlockDraft:
        """Return the unsaved lens block for a chat, which may be from an earlier run."""
        saved = self.services.app_state.lens_blocks
        chat_id = chat.info.id
        if chat_id in saved and saved[chat_id].text:
            self._block_drafts[chat_id] = saved[chat_id]
        saved[chat_id] = self._block_drafts.setdefault(chat_id, BlockDraft())
        return saved[chat_id]

    def run_lens_action(
        self,
        action: Callable[[Chat], Awaitable[str | None]],
        over: Chat | None = None,
        is_draft: bool = False,
    ) -> None:
        """Run a function of `lens_actions` on the chat `over`, by default the one that is shown."""
        transcript = self.transcript

        async def run(chat: Chat) -> None:
            try:
                lens_actions.require_own_archive(self.app)
                name = await action(chat)
            finally:
                self.remove_class("-writing")
            if name:
                transcript.mark = None
                self.block_draft(chat).lens = name.partition("#")[0]
                await self.lens_saved(chat, name, is_draft)

        self.with_whole_chat(lambda: self.start_worker(partial(run, over or self.chat), "write"))


def _matching_addresses(chat: Chat, matcher: Matcher) -> list[str]:
    return [block.address for block in chat.blocks() if matcher.spans(block.text, 1)]


def _first_index_from_cursor(transcript: Transcript, addresses: list[str]) -> int:
    """Return the index of the first address at or after the cursor on this branch, or else 0."""
    rows = transcript.rows
    cursor_position = rows[transcript.cursor].start if rows else 0
    for index, address in enumerate(addresses):
        position = rows.position_of(address)
        if position is not None and position >= cursor_position:
            return index
    return 0
