"""The app itself: start-up, shutdown and the keys that work on every screen.

Only the entry point imports this module. Screens use `BaseApp`.
"""

import asyncio
import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual._compositor import CompositorUpdate
from textual.binding import BindingType
from textual.screen import Screen
from textual.theme import BUILTIN_THEMES
from textual.worker import WorkerFailed

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.store import DISK_FULL, Archive
from fieldterm.errors import FieldtermError
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.base_app import BaseApp, TextField
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.keys import find_unknown_key_ids, key, validate_keymap
from fieldterm.screens.navigator import Navigator
from fieldterm.screens.pictures.painter import PaintedUpdate
from fieldterm.screens.pictures.terminal import Terminal
from fieldterm.screens.services.container import Services
from fieldterm.screens.theme import ThemeStyles, textual_theme
from fieldterm.screens.widgets.pictures import pictures_on_screen
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.theme_files import load_themes

if TYPE_CHECKING:
    from fieldterm.engine.protocol import Event
    from fieldterm.screens.attention import Attention
    from fieldterm.screens.dictation import DictationController
    from fieldterm.screens.pictures.controller import PictureController
    from fieldterm.screens.speech import SpeechController
    from fieldterm.screens.state_keeper import StateKeeper
    from fieldterm.voice.messages import Failed


class FieldtermApp(BaseApp):
    TITLE = "fieldterm"
    ENABLE_COMMAND_PALETTE = False  # `palette.py` replaces Textual's palette.
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("question_mark,f1", "app.help", "Show the keys", "help"),
        key("W,f2", "app.switch_room", "Switch between the archive and the workspace", "workspace"),
        key("colon,ctrl+p", "app.command_palette", "Open the palette, to find an action by name"),
        key(
            "ctrl+t", "app.talk", "Start or end dictating into a text field", "talk", priority=True
        ),
        key("f9", "app.converse", "Start or end a conversation by voice", priority=True),
        key("escape", "app.discard_speech", "Discard what is being dictated", priority=True),
        key("enter", "app.end_speech", "End the recording", priority=True),
        key("f6", "app.save_copy", "Save what you last copied to a file"),
        key("f7,V", "app.view_picture", "Enlarge or open the picture in view", priority=True),
        key("f12", "app.attend", "Go to the chat in which the agent needs you"),
        key("ctrl+c,ctrl+q", "app.quit", "Quit", priority=True),
    ]

    navigator: Navigator

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        paths: Sequence[str] = (),
        demo: bool = False,
        document: str | None = None,
        read_only: bool = False,
        team: bool = False,
    ) -> None:
        """`paths` are added to the archive. With a `document`, the app starts in its workspace.

        With `team`, it starts by switching to the team's archive.
        """
        super().__init__()
        self.services = Services(
            self, archive, settings, is_demo=demo, document=document, read_only=read_only
        )
        self.navigator = Navigator(self)
        self.services.is_workspace_open = lambda: self.navigator.is_workspace_open
        self._starts_in_team = team
        self.animation_level = "none"
        self._paths_to_index = list(paths)
        self._starts_in_workspace = bool(document)
        self._dictation: DictationController | None = None
        self._speech: SpeechController | None = None
        self._terminal = Terminal(self.write_to_terminal)
        self._pictures: PictureController | None = None
        self._attention: Attention | None = None
        self._exit_error: BaseException | None = None
        self._state_keeper: StateKeeper | None = None

        self._startup_warnings = list(settings.problems)
        self._register_themes()
        settings.keys, keymap_problems = validate_keymap(settings.keys)
        self._startup_warnings += keymap_problems
        self._apply_theme_setting()

    def keep_state(self, ssh_session: str = "", is_reconnection: bool = False) -> None:
        """Start where the user last was in this document, and save their place from now on."""
        from fieldterm.screens.saved_state.store import StateStore
        from fieldterm.screens.state_keeper import StateKeeper

        store = StateStore(self.services.document_path, ssh_session, self.services.read_only)
        self._state_keeper = StateKeeper(
            self, store, self._installed_screens.values, is_reconnection
        )

    def run_to_end(self) -> bool:
        """Run the app, and raise the error that ended it, if any.

        Returns True if the user asked to switch between the demo and their own archive.
        """
        self._terminal.intercept_replies()
        toggle_demo = self.run()
        if self._exit_error:
            raise self._exit_error
        return bool(toggle_demo)

    # Start-up and shutdown

    def _register_themes(self) -> None:
        themes = load_themes()
        self._startup_warnings += themes.problems
        for name, palette in themes.palettes.items():
            self._styles_by_theme[name] = ThemeStyles(palette, self._colourless)
            self.register_theme(textual_theme(name, palette))

    def _apply_theme_setting(self) -> None:
        settings = self.services.settings
        if settings.theme not in self._styles_by_theme:
            names = ", ".join(self._styles_by_theme)
            self._startup_warnings.append(
                f"There is no theme '{settings.theme}'. The themes are {names}."
            )
            settings.theme = "dark"
        self.theme = settings.theme
        for name in BUILTIN_THEMES.keys() - self._styles_by_theme.keys():
            self.unregister_theme(name)

    def get_default_screen(self) -> Screen[Any]:
        return ArchiveScreen(self._starts_in_team)

    def on_mount(self) -> None:
        self.set_keymap(self.services.settings.keys)
        self.services.index_events.subscribe(self, self._on_index_event, immediate=True)
        self.services.engine_events.subscribe(self, self._on_engine_event, immediate=True)
        self.app_suspend_signal.subscribe(self, lambda _: self._delete_uploads(), immediate=True)
        self.screen_change_signal.subscribe(self, self._on_screen_change, immediate=True)
        self.call_after_refresh(self._finish_startup)
        if self._state_keeper:
            names_archive = bool(self._paths_to_index) or self._starts_in_team
            self._state_keeper.start(self._starts_in_workspace, names_archive)
        elif self._starts_in_workspace:
            self.navigator.toggle_workspace()

    def _finish_startup(self) -> None:
        """Do the start-up work that can wait until the first screen has been drawn."""
        services = self.services
        if services.own_archive.disk_is_full:
            self.stop_indexing()
            self.show_message(DISK_FULL, "warning")
        elif not services.is_demo:
            self.start_indexing(self._paths_to_index)

        warnings = self._startup_warnings + find_unknown_key_ids(services.settings.keys)
        if warnings:
            self.show_message("\n".join(warnings), "warning")

        if is_over_ssh():
            from fieldterm.voice.relay import claim_socket

            socket_or_error = claim_socket()
            if isinstance(socket_or_error, str):
                self.show_message(socket_or_error, "warning")

        if not self.is_headless:
            gc.freeze()  # Later collections skip everything loaded so far.

    async def on_unmount(self) -> None:
        self.workers.cancel_group(self, "embedder")
        if self._attention:
            self._attention.clear()
        if self._speech:
            await self._speech.narrator.close()
        await self.services.close()
        if self._dictation:
            await self._dictation.close()
        # The caller closes the archive next, and no thread may still be using it.
        await asyncio.to_thread(self._thread_pool.shutdown, cancel_futures=True)

    # Events that matter whichever screen is visible

    def _on_screen_change(self, screen: Screen[Any]) -> None:
        if team := self.services.team:
            team.set_shown(not self.navigator.is_workspace_open)

    def _on_index_event(self, event: IndexEvent) -> None:
        if event.damaged:
            self._exit_error = FieldtermError(event.error)
            self.exit()
        elif event.error:
            self.show_message(event.error, "error")
        elif event.warning:
            self.show_message(event.warning, "warning")

    def _on_engine_event(self, event: "Event | None") -> None:
        from fieldterm.engine.protocol import (
            Announcement,
            ChatChanged,
            DeckChanged,
            ShowBox,
            ShowState,
        )
        from fieldterm.screens.attention import Attention

        if isinstance(event, Announcement):
            self.show_message(event.text, "warning")
        elif isinstance(event, ShowBox) and self.screen_stack:
            if self.navigator.can_toggle_workspace:
                self.navigator.open_boxes(event.box, event.line)
            # A dialog stays open, since it may hold what the person has typed.
            self.show_message(f"The agent points to {event.name}, line {event.line}.")
        elif isinstance(event, ShowState | DeckChanged) and self.screen_stack:
            from fieldterm.screens.workspace.agent_requests import show_for_agent

            show_for_agent(self, event)
        elif isinstance(event, ChatChanged) and self.screen_stack:
            if self._attention is None:
                self._attention = Attention(self, lambda: self.navigator.visible_agent_chat)
                self.watch(self, "app_focus", self._attention.update_title, init=False)
            self._attention.update(event)
        elif event is None and self._attention:
            self._attention.clear()

    @property
    def agent_notice(self) -> str:
        notice = self._attention.notice if self._attention else None
        return notice.label if notice else ""

    # Dictation and the clipboard

    @property
    def dictation(self) -> "DictationController":
        """The dictation controller. It is made on first use, because its imports are slow."""
        if self._dictation is None:
            from fieldterm.screens.dictation import DictationController

            self._dictation = DictationController(self)
        return self._dictation

    @property
    def speech(self) -> "SpeechController":
        """The speech controller. It is made on first use, because its imports are slow."""
        if self._speech is None:
            from fieldterm.screens.speech import SpeechController

            self._speech = SpeechController(self, self.dictation.talk_key)
        return self._speech

    @property
    def is_dictating(self) -> bool:
        return self._dictation is not None and self._dictation.is_dictating

    def finish_dictation(self, field: TextField, submit: Callable[[], None]) -> None:
        self.dictation.finish(field, submit)

    def send_speech_hints(self) -> None:
        self.dictation.send_hints()

    def report_listening_failure(self, failure: "Failed") -> None:
        self.dictation.report_failure(failure)

    def copy_to_clipboard(self, text: str, description: str = "the selection.") -> None:
        from fieldterm.screens.clipboard import copy_text

        def send_over_relay(text: str) -> None:  # Loads dictation only if it is called.
            self.dictation.copy_over_relay(text)

        self._clipboard = text
        self.start_worker(self, lambda: copy_text(self, text, description, send_over_relay))

    # Pictures

    @property
    def pictures(self) -> "PictureController":
        """The picture controller. It is made on first use, because its imports are slow."""
        if self._pictures is None:
            from fieldterm.screens.pictures.controller import PictureController

            self._pictures = PictureController(
                self, self._terminal, lambda: self.dictation.talk_key.dictation
            )
        return self._pictures

    async def draw_picture(
        self, read: Callable[[], bytes | None], columns: int, rows: int
    ) -> list[Text]:
        return await self.pictures.lines(read, columns, rows)

    def action_view_picture(self) -> None:
        if in_view := pictures_on_screen(self.screen):
            self.start_worker(self, partial(self.pictures.view, in_view), group="view picture")

    def on_exit_app(self) -> None:
        self._delete_uploads()

    def _delete_uploads(self) -> None:
        if self._pictures:
            self.write_to_terminal(self._pictures.painter.delete_uploads())

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "discard_speech":
            return self._dictation is not None and self._dictation.is_busy
        if action == "end_speech":
            return self._dictation is not None and self._dictation.enter_only_ends_recording
        if action == "view_picture":
            return bool(pictures_on_screen(self.screen))
        if action == "save_copy":
            return bool(self.clipboard)
        if action == "attend":
            return bool(self.agent_notice)
        if action == "switch_room":
            return self.navigator.can_toggle_workspace
        if action in ("help", "command_palette"):
            return bool(getattr(self.screen, "ABOUT", ""))
        return True

    def action_help(self) -> None:
        from fieldterm.screens.help import HelpScreen

        self.push_screen(HelpScreen(self.screen))

    def action_switch_room(self) -> None:
        self.navigator.toggle_workspace()

    def action_attend(self) -> None:
        from fieldterm.engine.protocol import DOCUMENT_CHAT

        if self._attention and (notice := self._attention.notice):
            self.navigator.open_agent_chat("" if notice.chat == DOCUMENT_CHAT else notice.chat)

    def action_command_palette(self) -> None:
        from fieldterm.screens.palette import choose_action

        self.start_worker(self, lambda: choose_action(self))

    def action_change_theme(self) -> None:
        from fieldterm.screens.palette import choose_theme

        self.start_worker(self, lambda: choose_theme(self))

    def action_ask_manual(self) -> None:
        from fieldterm.screens.search.manual import ManualScreen

        if not isinstance(self.screen, ManualScreen):
            self.push_screen(ManualScreen())

    def action_blame_path(self) -> None:
        from fieldterm.screens.blame.prompts import ask_and_blame

        self.start_worker(self, partial(ask_and_blame, self, self._current_project()))

    def action_explain_commit(self) -> None:
        from fieldterm.screens.blame.prompts import ask_and_explain_commit

        self.start_worker(self, partial(ask_and_explain_commit, self, self._current_project()))

    def _current_project(self) -> str:
        return self.screen.current_project() if isinstance(self.screen, BaseScreen) else ""

    def action_talk(self) -> None:
        if not (isinstance(self.screen, BaseScreen) and self.screen.handle_talk_key()):
            self.dictation.press_talk_key()

    def action_converse(self) -> None:
        if isinstance(self.screen, BaseScreen):
            self.screen.converse()

    def action_discard_speech(self) -> None:
        self.dictation.discard()

    def action_end_speech(self) -> None:
        self.dictation.talk_key.stop()

    def action_save_copy(self) -> None:
        from fieldterm.screens.clipboard import save_to_file

        self.start_worker(self, lambda: save_to_file(self, self.clipboard))

    async def action_quit(self) -> None:
        self.navigator.quit()

    # Overrides of Textual's internals

    async def on_event(self, event: events.Event) -> None:
        is_typed = isinstance(event, events.Key | events.Paste)
        is_quit = isinstance(event, events.Key) and event.key == "ctrl+c"
        if is_typed and not is_quit and self._state_keeper and self._state_keeper.drops_keys:
            return
        if self._speech and isinstance(event, events.Key) and not event.is_forwarded:
            self._speech.key_pressed()
        await super().on_event(event)

    async def _close_all(self) -> None:
        if self._state_keeper:
            self._state_keeper.finish()
        await super()._close_all()

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        """Put the terminal's graphics into each update of the screen."""
        if self._pictures and isinstance(renderable, CompositorUpdate):
            renderable = PaintedUpdate(renderable, self._pictures.painter)
        super()._display(screen, renderable)

    def _handle_exception(self, error: Exception) -> None:
        """Keep the error for `run_to_end`, and stop Textual from printing its traceback.

        That traceback would show local variables, which can hold private chat text.
        """
        if self._exit_error is None:
            self._exit_error = error.error if isinstance(error, WorkerFailed) else error
        super()._handle_exception(error)
        self._exit_renderables.clear()

    @property
    def _background_screens(self) -> list[Screen[Any]]:
        """Report no screens behind one that covers the whole terminal.

        Otherwise Textual repaints the terminal for every message that a covered screen receives.
        """
        if self.screen_stack and not self.screen.is_modal:
            return []
        return super()._background_screens
