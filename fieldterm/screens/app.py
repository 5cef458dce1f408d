"""The app: its theme, the keys that work everywhere, and the links that its screens share."""

import gc
import os
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import BindingType
from textual.screen import Screen
from textual.signal import Signal
from textual.theme import BUILTIN_THEMES

from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import DISK_FULL
from fieldterm.errors import FieldtermError
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.base_app import WorkingApp
from fieldterm.screens.keys import key, key_name, keymap_problems, usable_keymap
from fieldterm.screens.navigator import Rooms
from fieldterm.screens.services.indexer import Indexer
from fieldterm.screens.theme import ThemeStyles, textual_theme
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.theme_files import load_themes

if TYPE_CHECKING:
    from fieldterm.engine.protocol import Event
    from fieldterm.lenses.library import Library
    from fieldterm.screens.dictation import Dictating
    from fieldterm.screens.services.engine import EngineLink
    from fieldterm.screens.services.semantic_search import Meaning


class FieldtermApp(WorkingApp):
    """Returns True to ask for the demo in place of the archive, or the other way round."""

    TITLE = "fieldterm"
    ENABLE_COMMAND_PALETTE = False  # Ours is a list like any other.
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("question_mark,f1", "app.help", "Show the keys", "help"),
        key("W,f2", "app.switch_room", "Switch between the archive and the workspace", "workspace"),
        key("colon,ctrl+p", "app.command_palette", "Open the palette, to find an action by name"),
        key("ctrl+t", "app.talk", "Start or end dictating into a text field", "talk", first=True),
        key("escape", "app.discard_speech", "Discard what is being dictated", first=True),
        key("f6", "app.save_copy", "Save what you last copied to a file"),
        key("ctrl+c,ctrl+q", "app.quit", "Quit", first=True),
    ]

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        paths: Sequence[str] = (),
        demo: bool = False,
        document: str | None = None,
        read_only: bool = False,
    ) -> None:
        """Naming a `document` opens its workspace at once."""
        colourless = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=colourless)
        self.archive, self.settings, self.demo = archive, settings, demo
        self.indexer = Indexer(archive.folder, self._hear_indexer)
        self.indexed: Signal[IndexEvent] = Signal(self, "indexed")
        self.engine_event: Signal[Event | None] = Signal(self, "engine")
        self._document, self._read_only = document, read_only
        self.rooms = Rooms(self)
        self.animation_level = "none"
        self._paths = list(paths)
        themes = load_themes()
        settings.keys, misnamed = usable_keymap(settings.keys)
        self._problems = settings.problems + themes.problems + misnamed
        self._inks = {name: ThemeStyles(p, colourless) for name, p in themes.palettes.items()}
        for name, palette in themes.palettes.items():
            self.register_theme(textual_theme(name, palette))
        if settings.theme not in self._inks:
            known = ", ".join(self._inks)
            self._problems.append(f"There is no theme '{settings.theme}'. There are {known}.")
            settings.theme = "dark"
        self.theme = settings.theme
        for name in BUILTIN_THEMES.keys() - self._inks.keys():
            self.unregister_theme(name)

    @property
    def ink(self) -> ThemeStyles:
        return self._inks[self.theme]

    @cached_property
    def library(self) -> "Library":
        from fieldterm.lenses.library import Library

        return Library(self.archive)

    @cached_property
    def meaning(self) -> "Meaning":
        from fieldterm.screens.services.semantic_search import Meaning

        return Meaning(self.archive.folder, self.settings.embedding_model)

    @cached_property
    def engine(self) -> "EngineLink":
        from fieldterm.notebook.locations import document_folder
        from fieldterm.screens.services.engine import EngineLink
        from fieldterm.screens.services.event_batcher import Batcher

        demo = self.archive.folder if self.demo else None
        folder = document_folder(self._document or (demo and demo / "document"))
        is_slow = self.settings.low_bandwidth
        batched = is_over_ssh() if is_slow is None else is_slow
        hear = Batcher(self.rooms.hear_engine) if batched else self.rooms.hear_engine
        return EngineLink(folder, self._read_only, demo, hear)

    @cached_property
    def dictating(self) -> "Dictating":
        from fieldterm.screens.dictation import Dictating

        return Dictating(self)

    def get_default_screen(self) -> Screen[Any]:
        return ArchiveScreen()

    def on_mount(self) -> None:
        self.set_keymap(self.settings.keys)
        self.call_after_refresh(self._after_first_screen)
        if self._document:
            self.action_switch_room()

    def _after_first_screen(self) -> None:
        if self.archive.disk_is_full:
            self.stop_indexing()
            self.tell(DISK_FULL, "warning")
        elif not self.demo:
            self.start_indexing(self._paths)
        if problems := self._problems + keymap_problems(self.settings.keys):
            self.tell("\n".join(problems), "warning")
        if is_over_ssh():
            from fieldterm.voice.relay import claim_socket

            if isinstance(trouble := claim_socket(), str):
                self.tell(trouble, "warning")
        if not self.is_headless:
            gc.freeze()

    async def on_unmount(self) -> None:
        await self.indexer.end()
        if "engine" in vars(self):
            self.engine.detach()
        if "dictating" in vars(self):
            await self.dictating.talk.close()
        if "meaning" in vars(self):
            self.workers.cancel_group(self, "embedder")
            await self.meaning.end()
        # The archive is closed next, and no thread may be using it then.
        await self.end_threads()

    def start_indexing(self, paths: list[str]) -> None:
        self.attempt(self, partial(self.indexer.run, paths), group="indexer")

    def stop_indexing(self) -> None:
        self.workers.cancel_group(self, "indexer")
        self.indexer.stopped, self.indexer.progress = True, None
        self.indexed.publish(IndexEvent())

    def key_for(self, binding_id: str, default: str) -> str:
        """A key to name in a hint, whatever the settings have made it."""
        return key_name(self.settings.keys.get(binding_id, default).split(",")[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "discard_speech":
            return "dictating" in vars(self) and self.dictating.is_busy
        if action == "save_copy":
            return bool(self.clipboard)
        if action == "switch_room":
            return self.rooms.can_switch
        return action not in ("help", "command_palette") or bool(getattr(self.screen, "ABOUT", ""))

    def action_switch_room(self) -> None:
        self.rooms.switch()

    async def action_quit(self) -> None:
        self.rooms.leave()

    def action_command_palette(self) -> None:
        from fieldterm.screens.palette import choose_action

        self.attempt(self, lambda: choose_action(self))

    def action_change_theme(self) -> None:
        from fieldterm.screens.palette import choose_theme

        self.attempt(self, lambda: choose_theme(self))

    def action_talk(self) -> None:
        self.dictating.press()

    def action_discard_speech(self) -> None:
        self.dictating.discard()

    def copy_to_clipboard(self, text: str, what: str = "the selection.") -> None:
        from fieldterm.screens.clipboard import copy

        self._clipboard = text
        self.attempt(self, lambda: copy(self, text, what))

    def action_save_copy(self) -> None:
        from fieldterm.screens.clipboard import save

        self.attempt(self, lambda: save(self, self.clipboard))

    def write_to_terminal(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def action_help(self) -> None:
        from fieldterm.screens.help import HelpScreen

        self.push_screen(HelpScreen(self.screen))

    def _hear_indexer(self, notice: IndexEvent) -> None:
        if notice.damaged:
            self.fail(FieldtermError(notice.error))
        elif notice.error or notice.warning:
            self.tell(notice.error or notice.warning, "error" if notice.error else "warning")
        self.indexed.publish(notice)

    @property
    def _background_screens(self) -> list[Screen[Any]]:
        """Textual sends the whole terminal again for each message that a covered screen gets."""
        is_covered = self.screen_stack and not self.screen.is_modal
        return [] if is_covered else super()._background_screens
