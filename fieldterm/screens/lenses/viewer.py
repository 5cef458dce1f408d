"""The lens viewer: a column for each level, with a band from each block to its evidence."""

from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.lenses.claims.model_files import describe_model, find_model
from fieldterm.lenses.names import split_series
from fieldterm.lenses.story.levels import is_story_level
from fieldterm.lenses.time_span import split_span
from fieldterm.screens.chat import lens_actions
from fieldterm.screens.chat.transcript_screen import TranscriptScreen
from fieldterm.screens.dialogs import Choice, Consent
from fieldterm.screens.keys import key
from fieldterm.screens.lenses.band import update_band
from fieldterm.screens.lenses.claims import mark_unsupported
from fieldterm.screens.lenses.levels import Level, load_levels
from fieldterm.screens.lenses.removal import ask_and_delete, ask_and_rename
from fieldterm.screens.lenses.ribbon import Ribbon
from fieldterm.screens.saved_state.model import BlockDraft, Location
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, tabs
from fieldterm.screens.widgets.people import speaker_name, with_person
from fieldterm.screens.widgets.transcript import Transcript

_MIN_COLUMN_WIDTH = 38
_MAX_TITLE_TABS = 4
_STORY_ALONE_BELOW = 160
"""On a narrower screen, the top of a story has the whole width, since its lines are long."""


class LensViewer(TranscriptScreen):
    ABOUT = (
        "Each column is a lens that summarises the column to its right, and the last column is the"
        " chat itself. The band leads from a block to the blocks that it cites. A lens that you"
        " draft or write here summarises the column that you are in. A line with ! names a detail"
        " that is not in the cited text, a doubtful sentence, or a citation that is out of date."
    )
    CSS_PATH = "viewer.tcss"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l,tab", "viewer.zoom_in", "Zoom in to what this block cites", "zoom in"),
        key("left,h,z,shift+tab", "viewer.zoom_out", "Zoom out to the lens above", "zoom out"),
        key("enter", "viewer.enter", "Zoom in; in the chat, unfold or fold"),
        key("c", "viewer.change", "Change this lens block", "change"),
        key("t", "viewer.refine", "Tell a model how to change this lens"),
        key("u", "viewer.update", "Bring this lens up to date with its chat", "update"),
        key("M", "viewer.rename_lens", "Rename this lens"),
        key("X,delete", "viewer.delete_lens", "Delete this lens"),
        key("exclamation_mark", "viewer.check_claims", "Get the model that checks each sentence"),
        key("o", "viewer.open", "Open the evidence in the reader"),
        key("r", "viewer.read_aloud", "Read this lens aloud, from this block on"),
    ]

    def __init__(
        self,
        levels: list[Level],
        address: str | None,
        matcher: Matcher | None,
        level_index: int = 0,
    ) -> None:
        """`levels` run from the top lens down to the chat. `address` is in the focused level."""
        super().__init__()
        self.levels: list[Level] = []
        self.columns: list[Transcript] = []
        self.level_index = level_index
        """The index of the focused level."""
        self._first_visible_index = 0
        self._lacks_claims_model = False
        self._claims_status = ""
        self._is_reading_aloud = False
        self._set_levels(levels)
        self.transcript.highlight(matcher)
        if address:
            self.transcript.reveal(address)

    @property
    def transcript(self) -> Transcript:
        return self.columns[self.level_index]

    @property
    def level(self) -> Level:
        return self.levels[self.level_index]

    @property
    def _is_story(self) -> bool:
        top, below = self.levels[:2]
        return is_story_level(below.chat.info.id, top.lens)

    @property
    def _chat_below(self) -> Chat:
        """The chat or lens that the focused lens is written over."""
        return self.levels[self.level_index + 1].chat

    def location(self) -> Location:
        location = super().location()
        location.screen = "lens"
        location.subject = self.levels[0].chat.info.id
        location.level = self.level_index
        return location

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield Horizontal(*self._panes(), id="panes")
        yield Bar(self._status_bar, id="status", shaded=False)
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self._focus_level(self.level_index)
        self.start_worker(self._check_claims_if_installed, group="claims")

    def on_resize(self) -> None:
        self._update_layout()

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        widget = event.widget
        if widget.has_focus and widget in self.columns and widget is not self.transcript:
            self._focus_level(self.columns.index(widget))

    def on_cursor_canvas_moved(self) -> None:
        self.cursor_moved()

    def on_transcript_layout_changed(self) -> None:
        self._redraw_ribbons()

    def cursor_moved(self) -> None:
        update_band(self.levels, self.columns, self.level_index)
        self._redraw_ribbons()
        self.redraw_bars()

    async def lens_saved(self, chat: Chat, name: str, is_draft: bool) -> None:
        saved_id = f"{chat.info.id}#{name}"
        shown_ids = [level.chat.info.id for level in self.levels]
        await self._reload_levels(
            top_id=shown_ids[0] if saved_id in shown_ids else saved_id,
            focus_id=saved_id if is_draft else self.chat.info.id,
        )

    def block_draft(self, chat: Chat) -> BlockDraft:
        """A new block goes into the lens in the column to the left, if there is one."""
        draft = super().block_draft(chat)
        if self.level_index > 0 and chat is self.chat and not draft.text:
            draft.lens = self.levels[self.level_index - 1].lens
        return draft

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "update":
            return bool(self.level.stale_reasons)
        if action in ("change", "refine", "rename_lens", "delete_lens", "read_aloud"):
            return bool(self.level.lens)
        if action == "check_claims":
            return self._lacks_claims_model
        if action == "zoom_in":
            return self._can_zoom_in()
        return super().check_action(action, parameters)

    def action_zoom_in(self) -> None:
        if member := self._series_member_at_cursor():
            lens_id, address = member
            self.start_worker(lambda: self.app.navigator.open_lens(lens_id, address), group="open")
        else:
            self._focus_level(self.level_index + 1)

    def action_zoom_out(self) -> None:
        if self.level_index > 0:
            self._focus_level(self.level_index - 1)
        else:
            self.start_worker(self._add_level_on_top, group="open")

    def action_enter(self) -> None:
        if self._can_zoom_in():
            self.action_zoom_in()
        else:
            self.action_fold()

    def action_open(self) -> None:
        chat_id = self.levels[-1].chat.info.id
        address = self.columns[-1].address
        self.start_worker(lambda: self.app.navigator.open_chat(chat_id, address), group="open")

    def action_read_aloud(self) -> None:
        if not self.app.speech.last_key_stopped_speech:
            self.start_worker(self._read_aloud, group="speech")

    def action_back(self) -> None:
        if not self._is_reading_aloud:  # Otherwise the key only stops the speech.
            super().action_back()

    async def _read_aloud(self) -> None:
        """Speak each block with the cursor on it, so that its evidence is shown beside it."""
        narrator = self.app.speech.narrator
        column = self.transcript
        blocks = list(self.chat.blocks())
        self._is_reading_aloud = True
        try:
            for block in dropwhile(lambda block: block.address != column.address, blocks):
                column.reveal(block.address)
                self.cursor_moved()
                narrator.say(block.text)
                if not await narrator.wait() or not self.is_active or column is not self.transcript:
                    break
        finally:
            self._is_reading_aloud = False
            self.redraw_bars()

    def action_refine(self) -> None:
        name = self.level.lens
        self.run_lens_action(
            lambda chat: lens_actions.refine(self.app, chat, name), over=self._chat_below
        )

    def action_update(self) -> None:
        name = self.level.lens
        self.run_lens_action(
            lambda chat: lens_actions.update(self.app, chat, name), over=self._chat_below
        )

    def action_change(self) -> None:
        if address := self.transcript.address:
            name = self.level.lens
            _, block_index = self.chat.locate(address)
            block = self.level.blocks[block_index]
            self.run_lens_action(
                lambda chat: lens_actions.change_block(self.app, chat, name, block),
                over=self._chat_below,
            )

    def action_rename_lens(self) -> None:
        self.start_worker(self._rename_lens, group="lens")

    def action_delete_lens(self) -> None:
        self.start_worker(self._delete_lens, group="lens")

    async def _rename_lens(self) -> None:
        lens_actions.require_own_archive(self.app)
        below = self._chat_below
        old_id = self.chat.info.id
        if name := await ask_and_rename(self.app, below, self.level.lens):
            new_id = f"{below.info.id}#{name}"
            higher_levels = self.levels[0].chat.info.id.removeprefix(old_id)
            await self._reload_levels(top_id=new_id + higher_levels, focus_id=new_id)

    async def _delete_lens(self) -> None:
        lens_actions.require_own_archive(self.app)
        below = self._chat_below
        if not await ask_and_delete(self.app, below, self.level.lens):
            return
        if below is self.levels[-1].chat:
            self.action_back()
        else:
            await self._reload_levels(top_id=below.info.id, focus_id=below.info.id)

    def action_edit(self) -> None:
        """Edit the focused lens or, from the chat's column, the lens next to it."""
        index = min(self.level_index, len(self.levels) - 2)
        name = self.levels[index].lens
        self.run_lens_action(
            lambda chat: lens_actions.edit_markup(self.app, chat, name, []),
            over=self.levels[index + 1].chat,
        )

    def action_check_claims(self) -> None:
        self.start_worker(self._offer_claims_model, group="claims")

    async def _offer_claims_model(self) -> None:
        model = self.services.settings.claims_model
        choices = [
            Choice(False, "Not now"),
            Choice(True, "Download it from Hugging Face", "no chat text leaves this machine"),
        ]
        question = Consent(f"Checking needs {describe_model(model)}", choices)
        if await self.app.push_screen_wait(question):
            await self._check_claims("downloading, then checking…")
            self._lacks_claims_model = False
            self.app.show_message("Checked. From now on, each lens is checked when you open it.")

    async def _check_claims_if_installed(self) -> None:
        folder = await self.app.run_locally(find_model, self.services.settings.claims_model)
        self._lacks_claims_model = folder is None
        if folder:
            await self._check_claims("checking sentences…")

    async def _check_claims(self, status: str) -> None:
        columns = self.columns

        def show_warnings(level_index: int) -> None:
            columns[level_index].warnings_changed()
            self._redraw_ribbons()

        self._claims_status = status
        self.redraw_bars()
        try:
            model = self.services.settings.claims_model
            await mark_unsupported(self.services.archive, model, self.levels, show_warnings)
        finally:
            if columns is self.columns:  # Otherwise, a check of the new columns has begun.
                self._claims_status = ""
                self.redraw_bars()

    def _can_zoom_in(self) -> bool:
        return bool(self.level.lens or self._series_member_at_cursor())

    def _series_member_at_cursor(self) -> tuple[str, str] | None:
        """In a series of lenses, return the lens at the cursor and the block's address in it."""
        chat = self.transcript.chat
        address = self.transcript.address
        if chat is None or address is None or chat.info.source != "series":
            return None
        _, lens = split_series(chat.info.id)
        if not lens:
            return None
        node, block_index = chat.locate(address)
        return f"{node.label}#{lens}", f"lens:{lens}.b{block_index}"

    async def _add_level_on_top(self) -> None:
        if name := await lens_actions.choose_lens(self.app, self.chat):
            lens_id = f"{self.chat.info.id}#{name}"
            await self._reload_levels(top_id=lens_id, focus_id=lens_id)

    async def _reload_levels(self, top_id: str, focus_id: str) -> None:
        levels = await self.app.run_in_thread(
            load_levels, self.services.library, top_id, self.levels[-1].chat
        )
        # A key can cancel this worker, and Textual freezes if removing widgets is interrupted.
        self.call_later(self._replace_columns, levels, focus_id)

    async def _replace_columns(self, levels: list[Level], focus_id: str) -> None:
        index_by_id = {level.chat.info.id: index for index, level in enumerate(levels)}
        previous_id = self.chat.info.id
        panes = self.query_one("#panes")
        async with panes.batch():
            await panes.remove_children()
            self._set_levels(levels)
            self.level_index = index_by_id.get(previous_id, 0)
            await panes.mount_all(self._panes())
            self.cursor_moved()
            self._focus_level(index_by_id.get(focus_id, 0))
        self.start_worker(self._check_claims_if_installed, group="claims")

    def _set_levels(self, levels: list[Level]) -> None:
        """Make a column for each level. A level that was shown before keeps its cursor."""
        old_addresses = {
            column.chat.info.id: column.address for column in self.columns if column.chat
        }
        self.levels = levels
        self.columns = [Transcript(self.services.image_reader) for _ in levels]
        for level, column in zip(levels, self.columns, strict=True):
            column.warnings = level.warnings
            column.show(level.chat)
            if address := old_addresses.get(level.chat.info.id):
                addresses = [block.address for block in level.chat.blocks()]
                column.reveal(address if address in addresses else addresses[-1], unfold=False)

    def _panes(self) -> Iterator[Vertical | Ribbon]:
        for index, (level, column) in enumerate(zip(self.levels, self.columns, strict=True)):
            if index > 0:
                yield Ribbon(self.columns[index - 1], column)
            heading = Bar(partial(_column_heading, level), id="heading", shaded=False)
            yield Vertical(heading, column, classes="column lens" if level.lens else "column")

    def _focus_level(self, index: int) -> None:
        if index != self.level_index:
            self.clear_matches()
            self.transcript.mark = None
        self.level_index = index
        self._update_layout()
        self.set_focus(self.transcript)
        self.cursor_moved()
        self.refresh_bindings()

    def _update_layout(self) -> None:
        """Show as many columns as fit, including the focused one and, if possible, the next."""
        count = max(1, min(len(self.levels), self.app.size.width // _MIN_COLUMN_WIDTH))
        if self.level_index == 0 and self._is_story and self.app.size.width < _STORY_ALONE_BELOW:
            count = 1
        first = max(self._first_visible_index, self.level_index + 2 - count)
        first = min(first, self.level_index, len(self.levels) - count)
        self._first_visible_index = first
        self.set_class(self.is_narrow, "-narrow")
        for index, column in enumerate(self.query(".column")):
            column.display = first <= index < first + count
        for index, ribbon in enumerate(self.query(Ribbon)):
            ribbon.display = first <= index < first + count - 1

    def _redraw_ribbons(self) -> None:
        for ribbon in self.query(Ribbon):
            ribbon.redraw()

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        info = self.levels[-1].chat.info
        title = info.title
        if info.source == "series":
            pattern, _ = split_series(info.id)
            span, pattern = split_span(pattern)
            chats = "All chats" if pattern == "**" else f"The chats of {pattern}"
            title = f"{chats} {span.in_words}"
        names = [one_line(level.lens, 16) or "chat" for level in self.levels]
        first = max(0, min(self.level_index - 1, len(names) - _MAX_TITLE_TABS))
        level_tabs = tabs(
            names[first : first + _MAX_TITLE_TABS], self.level_index - first, theme, " › "
        )
        heading = Text(one_line(title, 200), theme.strong)
        return with_person(heading, info.person, theme), level_tabs

    def _status_bar(self, theme: ThemeStyles) -> BarText:
        right = Text(self._claims_status, theme.faint)
        chat_column = self.columns[-1]
        if chat_column.chat and chat_column.tip != chat_column.chat.head:
            right.append("  abandoned branch" if right else "abandoned branch", theme.warning)
        if self.transcript.rows:
            right.append(f"  {self.transcript.position_label}", theme.faint)

        if self._is_reading_aloud:
            return Text("reading aloud; any key stops", theme.lens), right
        if status := self.mark_or_find_status():
            return Text(status, theme.lens), right
        if self.level.stale_reasons:
            reasons = one_line("; ".join(self.level.stale_reasons), 300)
            return Text(f"stale: {reasons}", theme.warning), right
        return Text(self._citation_status(), theme.muted), right

    def _citation_status(self) -> str:
        if not self.level.lens:
            return "" if self.transcript.band else f"'{self.levels[-2].lens}' does not cite this"
        cited = self.level.cites.get(self.transcript.address or "", [])
        rows_below = self.columns[self.level_index + 1].rows
        off_branch = [address for address in cited if rows_below.position_of(address) is None]
        status = f"cites {format_count(len(cited), 'block')}"
        if off_branch:
            status += f", {len(off_branch)} on another branch"
        return status


def _column_heading(level: Level, theme: ThemeStyles) -> BarText:
    if level.lens:
        name = Text(f" {level.lens}", theme.lens + theme.strong)
    else:
        name = Text(f" {one_line(level.chat.info.name, 80)}", theme.reply + theme.strong)
    if level.lens and level.chat.info.person:
        name = Text.assemble(name, (f" by {speaker_name(level.chat.info.person)}", theme.muted))
    if level.stale_reasons:
        return name, Text("stale", theme.warning)
    size = level.compression_label or format_count(level.chat.info.blocks, "block")
    return name, Text(size, theme.faint)
