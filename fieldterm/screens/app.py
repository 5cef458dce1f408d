"""The app: its theme, its keys, and the one way that screens do slow work and report failure."""

import asyncio
import gc
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, TypeVar

from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.signal import Signal
from textual.theme import BUILTIN_THEMES
from textual.worker import Worker, WorkerFailed

from fieldterm.chatlog.indexing.notice import Notice
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.database import is_damage
from fieldterm.chatlog.text import visible
from fieldterm.errors import FieldtermError, describe
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.ink import Ink, textual_theme
from fieldterm.screens.keys import active_keys, key, key_name, keymap_problems
from fieldterm.screens.links.indexer import Indexer
from fieldterm.screens.ordered_keys import OrderedKeysApp
from fieldterm.settings import Settings, is_over_ssh, save_setting
from fieldterm.theme_files import load_themes

if TYPE_CHECKING:
    from fieldterm.engine.protocol import Event
    from fieldterm.lenses.library import Library
    from fieldterm.screens.links.dictating import Dictating
    from fieldterm.screens.links.engine import EngineLink
    from fieldterm.screens.links.meaning import Meaning
    from fieldterm.screens.workspace.screen import WorkspaceScreen

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class FieldtermApp(OrderedKeysApp[bool]):
    """Returns True to ask for the demo in place of the archive, or the other way round."""

    TITLE = "fieldterm"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("question_mark,f1", "app.help", "Show the keys", "help"),
        key("W,f2", "app.switch_room", "Switch between the archive and the workspace", "workspace"),
        key("colon", "app.command_palette", "Open the command palette (Ctrl+P too)"),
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
        self.indexed: Signal[Notice] = Signal(self, "indexed")
        self.engine_event: Signal[Event | None] = Signal(self, "engine")
        self._document, self._read_only = document, read_only
        self._workspace: WorkspaceScreen | None = None
        self._leaving = False
        self._asking: set[str] = set()
        self.animation_level = "none"
        self._paths = list(paths)
        self._threads = ThreadPoolExecutor(3)
        self._failure: BaseException | None = None
        themes = load_themes()
        self._problems = settings.problems + themes.problems
        self._inks = {name: Ink(p, colourless) for name, p in themes.palettes.items()}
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
    def ink(self) -> Ink:
        return self._inks[self.theme]

    @cached_property
    def library(self) -> "Library":
        from fieldterm.lenses.library import Library

        return Library(self.archive)

    @cached_property
    def meaning(self) -> "Meaning":
        from fieldterm.screens.links.meaning import Meaning

        return Meaning(self.archive.folder, self.settings.embedding_model)

    @cached_property
    def engine(self) -> "EngineLink":
        from fieldterm.engine.address import document_folder
        from fieldterm.screens.links.batching import Batcher
        from fieldterm.screens.links.engine import EngineLink

        demo = self.archive.folder if self.demo else None
        folder = document_folder(self._document or (demo and demo / "document"))
        is_slow = self.settings.low_bandwidth
        batched = is_over_ssh() if is_slow is None else is_slow
        hear = Batcher(self._hear_engine) if batched else self._hear_engine
        return EngineLink(folder, self._read_only, demo, hear)

    @cached_property
    def dictating(self) -> "Dictating":
        from fieldterm.screens.links.dictating import Dictating

        return Dictating(self)

    def run_to_end(self) -> bool:
        switch = self.run()
        if self._failure:
            raise self._failure
        return bool(switch)

    def get_default_screen(self) -> Screen[Any]:
        return ArchiveScreen()

    def on_mount(self) -> None:
        self.set_keymap({name: keys.replace(" ", "") for name, keys in self.settings.keys.items()})
        self.theme_changed_signal.subscribe(
            self, lambda theme: self.attempt(self, self._keep_theme)
        )
        self.call_after_refresh(self._after_first_screen)
        if self._document:
            self.action_switch_room()

    def _after_first_screen(self) -> None:
        if not self.demo:
            self.start_indexing(self._paths)
        for problem in self._problems + keymap_problems(self.settings.keys):
            self.tell(problem, "warning")
        if is_over_ssh():
            from fieldterm.voice.relay import claim

            if isinstance(trouble := claim(), str):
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
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    def start_indexing(self, paths: list[str]) -> None:
        self.attempt(self, partial(self.indexer.run, paths), group="indexer")

    def stop_indexing(self) -> None:
        self.workers.cancel_group(self, "indexer")
        self.indexer.stopped, self.indexer.progress = True, None
        self.indexed.publish(Notice())

    async def in_thread(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await asyncio.wrap_future(self._threads.submit(work, *args, **kwargs))

    def attempt(
        self, owner: DOMNode, work: Callable[[], Awaitable[object]], group: str = ""
    ) -> Worker[None]:
        """Run work beside the UI and show its failure. New work cancels the old of its `group`."""

        async def guarded() -> None:
            try:
                await work()
            except (FieldtermError, OSError, sqlite3.Error) as error:
                if is_damage(error):
                    raise
                self.tell(describe(error), "error")

        return owner.run_worker(guarded, group=group or "default", exclusive=bool(group))

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        seconds = 3 if severity == "information" else 8
        self.notify(visible(message[:600]), severity=severity, timeout=seconds, markup=False)

    def key_for(self, binding_id: str, default: str) -> str:
        """A key to name in a hint, whatever the settings have made it."""
        return key_name(self.settings.keys.get(binding_id, default).split(",")[0].strip())

    def get_key_display(self, binding: Binding) -> str:
        return key_name(binding.key)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for name, ((node, binding), *_) in active_keys(screen).items():
            if not name.startswith(("move.", "typing.", "app.command_palette")):
                action = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip, f"Key: {key_name(binding.key)}", action)
        yield SystemCommand("Change the theme", "Saved in the settings", self.search_themes)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "discard_speech":
            return "dictating" in vars(self) and self.dictating.is_busy
        if action == "save_copy":
            return bool(self.clipboard)
        if action == "switch_room" and self._workspace in self.screen_stack[:-1]:
            return False
        if action == "switch_room":
            return not self.screen.is_modal and bool(getattr(self.screen, "ABOUT", ""))
        return action != "help" or bool(getattr(self.screen, "ABOUT", ""))

    def action_switch_room(self) -> None:
        """The workspace lies over whatever is open in the archive, and keeps its own state."""
        from fieldterm.screens.workspace.screen import WorkspaceScreen

        if self.screen is self._workspace:
            self._workspace.action_save()
            self.pop_screen()
            return
        if self._workspace is None:
            self._workspace = WorkspaceScreen()
            self.install_screen(self._workspace, "workspace")
        self.push_screen("workspace")

    def open_agent_chat(self, box: str, say: str = "") -> None:
        """Each keeps its place and its half-typed message."""
        from fieldterm.screens.agent.screen import AgentChatScreen

        if not self.is_screen_installed(name := f"chat {box}"):
            self.install_screen(AgentChatScreen(box), name)
        screen = self.get_screen(name, AgentChatScreen)
        while screen in self.screen_stack:  # We came from it, by way of its origin.
            self.pop_screen()
        screen.to_say = say
        self.push_screen(name)

    async def action_quit(self) -> None:
        self.leave()

    def leave(self, switch: bool = False) -> None:
        """Save the box that is being edited and stop the engine, asking if it has work."""
        if "engine" not in vars(self):
            self.exit(switch)
            return
        workspace, insisted, self._leaving = self._workspace, self._leaving, True

        async def wind_up() -> None:
            from fieldterm.screens.workspace.questions import may_quit

            if workspace:  # If saving fails, asking to quit again goes through.
                await workspace.editing.save()
            if await may_quit(self):
                self.exit(switch)
            self._leaving = False

        if insisted:
            self.exit(switch)
        else:
            self.attempt(self, wind_up)

    def _hear_engine(self, event: "Event | None") -> None:
        from fieldterm.engine.protocol import Announcement, ChatChanged

        if isinstance(event, Announcement):
            self.tell(event.text, "warning")
        elif isinstance(event, ChatChanged) and self.screen_stack:
            in_view = getattr(getattr(self.screen, "live", None), "key", "")
            for chat in event.asking.keys() - self._asking - {in_view}:
                self.tell(f"The agent needs your approval, in the chat of {event.asking[chat]}.")
            self._asking = set(event.asking)
        self.engine_event.publish(event)

    def action_talk(self) -> None:
        self.dictating.press()

    def action_discard_speech(self) -> None:
        self.dictating.discard()

    def copy_to_clipboard(self, text: str, what: str = "the selection.") -> None:
        from fieldterm.screens.links.copying import copy

        self._clipboard = text
        self.attempt(self, lambda: copy(self, text, what))

    def action_save_copy(self) -> None:
        from fieldterm.screens.links.copying import save

        self.attempt(self, lambda: save(self, self.clipboard))

    def write_to_terminal(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def action_help(self) -> None:
        from fieldterm.screens.help import HelpScreen

        self.push_screen(HelpScreen(self.screen))

    async def _keep_theme(self) -> None:
        if self.theme != self.settings.theme:
            self.settings.theme = self.theme
            await self.in_thread(save_setting, "theme", self.theme)

    def _hear_indexer(self, notice: Notice) -> None:
        if notice.damaged:
            self._failure = FieldtermError(notice.error)
            self.exit()
        elif notice.error or notice.warning:
            self.tell(notice.error or notice.warning, "error" if notice.error else "warning")
        self.indexed.publish(notice)

    @property
    def _background_screens(self) -> list[Screen[Any]]:
        """Textual sends the whole terminal again for each message that a covered screen gets."""
        is_covered = self.screen_stack and not self.screen.is_modal
        return [] if is_covered else super()._background_screens

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with its local variables, which hold private chats."""
        self._failure = self._failure or (error.error if isinstance(error, WorkerFailed) else error)
        super()._handle_exception(error)
        self._exit_renderables.clear()
