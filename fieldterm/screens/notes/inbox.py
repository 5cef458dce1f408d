"""The inbox: the review notes that the user and the agent have left for each other."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from fieldterm.chatlog.text import format_count
from fieldterm.engine import protocol as p
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import prompt_until_accepted
from fieldterm.screens.keys import key
from fieldterm.screens.notes.format import DrawnPictures, note_lines, note_row
from fieldterm.screens.refresher import Refresher
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import Bar, BarText, KeyBar, document_title
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.widgets.pictures import Picture, PictureSource, picture_hint
from fieldterm.screens.widgets.row_list import RowList

_PAGE_SIZE = 50
_PICTURE_COLUMNS, _PICTURE_ROWS = 60, 10
_WRITE_ACTIONS = ("reply", "resolve", "ask_agent")


class _Thread(Page, PictureSource):
    def __init__(self) -> None:
        super().__init__(id="thread")
        self.pictures: list[Picture] = []

    def pictures_in_view(self) -> list[Picture]:
        return self.pictures


class NotesScreen(BaseScreen[None]):
    ABOUT = (
        "You and the agent can leave notes on a box's lines, on its picture, or on a build. A note"
        " stays open until one of you resolves it, and keeps its whole history. Marks: • a note,"
        " ✗ an error, ! a warning, ? a question, ✓ resolved, and * if its subject has changed."
    )
    CSS_PATH = "inbox.tcss"
    IN_WORKSPACE = True
    AUTO_FOCUS = "#notes"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "notes.open", "Go to the box that the note is about", "go to"),
        key("r", "notes.reply", "Reply to the note", "reply"),
        key("x", "notes.resolve", "Resolve the note, or reopen it", "resolve"),
        key("a", "notes.ask_agent", "Ask the agent to deal with the note", "agent"),
        key("f", "notes.filter", "Show or hide the resolved notes", "all"),
        key("tab,shift+tab", "notes.switch_pane", "Switch between the list and the note"),
        key("escape,q", "screen.back", "Go back", "back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.notes: RowList[p.NoteView] = RowList(note_row, id="notes")
        self.thread = _Thread()
        self._state: p.NoteFilter = "open"
        self._reported_warnings: set[str] = set()
        self._refresher = Refresher(self, self._load)

    def compose(self) -> ComposeResult:
        yield Bar(self._title_bar, id="title")
        yield self.notes
        yield self.thread
        yield KeyBar(self.key_hint_for)

    def on_mount(self) -> None:
        self.notes.empty_text = Text("Loading…", self.app.theme_styles.muted)
        self.services.engine_events.subscribe(self, self._on_engine_event)

    def on_screen_resume(self) -> None:
        self._refresher.request()

    def on_cursor_canvas_moved(self) -> None:
        self.start_worker(self._show_selected, group="thread")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        view = self.notes.selected
        if action in _WRITE_ACTIONS and self.services.engine.read_only:
            return False
        if action == "open":
            return bool(view and _box_of(view))
        if action in (*_WRITE_ACTIONS, "switch_pane"):
            return view is not None
        return True

    def action_open(self) -> None:
        if view := self.notes.selected:
            line = view.current_line or view.note.target.first_line or 1
            self.app.navigator.open_boxes(_box_of(view), line)

    def action_reply(self) -> None:
        if view := self.notes.selected:
            self.start_worker(partial(self._reply, view))

    def action_resolve(self) -> None:
        if view := self.notes.selected:
            self.start_worker(partial(self._resolve_or_reopen, view))

    def action_ask_agent(self) -> None:
        if view := self.notes.selected:
            message = f"Deal with review note {view.note.id}, using the `notes` tools."
            self.app.navigator.open_agent_chat(_box_of(view), message)

    def action_filter(self) -> None:
        self._state = "all" if self._state == "open" else "open"
        self._refresher.request()

    def action_switch_pane(self) -> None:
        self.set_focus(self.notes if self.focused is self.thread else self.thread)

    def _on_engine_event(self, event: p.Event | None) -> None:
        if self.is_active and self.services.engine.is_connected:
            self._refresher.request()

    async def _reply(self, view: p.NoteView) -> None:
        async def submit(text: str) -> None:
            nonlocal view
            note = view.note
            request = p.UpdateNote(note.id, note.version, view.current_revision, text=text)
            try:
                await self.services.engine.call(request)
            finally:  # After a refusal, the next try answers the note as it is now shown.
                await self._load()
                view = next((each for each in self.notes.items if each.note.id == note.id), view)

        await prompt_until_accepted(self.app, f"Reply to note {view.note.id}", submit)

    async def _resolve_or_reopen(self, view: p.NoteView) -> None:
        note = view.note
        request = p.UpdateNote(note.id, note.version, view.current_revision)
        request.action = "resolve" if note.state == "open" else "reopen"
        try:
            await self.services.engine.call(request)
        finally:
            self._refresher.request()
        done = "Resolved" if request.action == "resolve" else "Reopened"
        self.app.show_message(f"{done} note {note.id}.")

    async def _load(self) -> None:
        views: list[p.NoteView] = []
        while True:
            page = await self.services.engine.call(p.ListNotes(self._state, len(views), _PAGE_SIZE))
            views += page.notes
            if len(page.notes) < _PAGE_SIZE:
                break
        for warning in set(page.warnings) - self._reported_warnings:
            self._reported_warnings.add(warning)
            self.app.show_message(warning, "warning")

        ids = [view.note.id for view in views]
        selected = self.notes.selected
        index = self.notes.index
        if selected and selected.note.id in ids:
            index = ids.index(selected.note.id)
        self.notes.empty_text = self._empty_text()
        self.notes.styles.height = len(views) or None
        self.set_class(bool(views), "-has-notes")
        self.set_displayed(self.thread, bool(views))
        self.notes.show(views, index)
        if self.notes.selected != selected:
            await self._show_selected()
        self._update_bars()

    async def _show_selected(self) -> None:
        view = self.notes.selected
        self.thread.pictures = []
        if view is None:
            return
        pictures = []
        lines_by_hash = {}
        warnings = []
        for entry in view.note.history:
            for picture in entry.target.pictures if entry.target else ():
                try:
                    png = await self.services.engine.call(p.ReadNotePicture(picture))
                except p.EngineError as error:
                    warnings.append(str(error))
                else:
                    caption = f"{view.name} at revision {entry.revision[:12]}"
                    read = partial(bytes, png)
                    pictures.append(Picture(caption, read))
                    if self.services.settings.images and not self.app.theme_styles.colourless:
                        lines_by_hash[picture] = await self.app.draw_picture(
                            read, _PICTURE_COLUMNS, _PICTURE_ROWS
                        )
        if view == self.notes.selected:
            self.thread.pictures = pictures
            drawn = DrawnPictures(lines_by_hash, picture_hint(self.app) if pictures else "")
            self.thread.show(partial(note_lines, view, warnings, drawn), str(view.note.id))
            self._update_bars()

    def _update_bars(self) -> None:
        view = self.notes.selected
        self.key_hints = {
            "notes.resolve": "reopen" if view and view.note.state == "resolved" else "resolve",
            "notes.filter": "all" if self._state == "open" else "open only",
        }
        self.refresh_bindings()
        self.redraw_bars()

    def _empty_text(self) -> Text:
        nothing = "No open notes." if self._state == "open" else "No notes yet."
        note_key = self.app.key_label("box.note", "m")
        advice = (
            f"Press {note_key} on a box or a build to leave one, or ask the agent for a review."
        )
        return Text(f"{nothing}\n\n{advice}", self.app.theme_styles.muted)

    def _title_bar(self, theme: ThemeStyles) -> BarText:
        services = self.services
        left = document_title("notes", services.document_name, services.engine.read_only, theme)
        noun = "open note" if self._state == "open" else "note"
        return left, Text(format_count(len(self.notes.items), noun), theme.muted)


def _box_of(view: p.NoteView) -> str:
    """Return the id of the note's box, or "" if it is on a build or the box is gone."""
    target = view.note.target
    if target.subject == "build" or view.current_revision == "gone":
        return ""
    return target.id
