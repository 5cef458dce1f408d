"""The part of the app that screens may use: services, helpers and navigation.

This module imports no screen, so every screen and widget can import it.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, Protocol, TypeVar

from rich.text import Text
from textual.css.query import NoMatches
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.widgets import Input, TextArea
from textual.worker import Worker

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing.events import IndexEvent
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.search.chats import ChatResult, Moment
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.store import StoreError, is_damage
from fieldterm.chatlog.text import escape_controls
from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.provider_keys import uses_keychain
from fieldterm.screens.keys import key_name
from fieldterm.screens.ordered_keys import OrderedKeysApp
from fieldterm.screens.services.container import Services
from fieldterm.screens.services.drawings import Drawings
from fieldterm.screens.theme import ThemeStyles
from fieldterm.threads import in_daemon_thread

if TYPE_CHECKING:
    from fieldterm.voice.messages import Failed
    from fieldterm.voice.narrator import Narrator
    from fieldterm.voice.talk_key import TalkKey

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
TextField = Input | TextArea

MAX_MESSAGE_CHARS = 600
_KEYCHAIN_NOTICE_SECONDS = 1
_CHARS_READ_PER_SECOND = 15


class Navigation(Protocol):
    """Opens other screens, so that a screen does not have to import them."""

    @property
    def is_in_workspace(self) -> bool:
        """Whether the visible screen is the workspace, or one of the workspace's own screens."""

    async def open_chat(
        self, name: str, address: str | None = None, matcher: Matcher | None = None
    ) -> None:
        """Open a chat in the reader, or a lens in the lens viewer, with the cursor at `address`."""

    async def open_moment(self, result: ChatResult, moment: Moment) -> None:
        """Open one of a result's moments. The keys for matches then step through the others."""

    async def open_lens(
        self,
        name: str,
        address: str | None = None,
        matcher: Matcher | None = None,
        *,
        loaded_chat: Chat | None = None,
        citing: str | None = None,
    ) -> None:
        """Open the lens `CHAT#LENS` in the lens viewer.

        The cursor starts at `address`, or else at the first block that cites the address `citing`.
        `loaded_chat` is a chat under the lens that does not have to be loaded again.
        """

    async def open_with_lens(self, chat_id: str, address: str | None) -> None:
        """Open a chat at `address`, beside a lens that cites that block if there is one."""

    def open_projects(self, selected: str) -> None:
        """Open the list of projects, with the cursor on the one named `selected`."""

    async def open_blame(self, project: str, path: str) -> None:
        """Blame a project's file. If no checkout is found, the user is asked for one."""

    async def open_origin(self, branch: Sequence[Block]) -> None:
        """Open the chat that this branch continues, at the block where the agent took over."""

    async def open_card(self, chat_id: str) -> None:
        """Open a chat's card."""

    async def open_related(self, chat: ChatInfo) -> None:
        """List the chats that are related to this one."""

    async def open_trajectory(self, chat: Chat, tip: str | None, address: str | None) -> str | None:
        """Show a branch's trajectory, and return the address that the user chose, if any."""

    async def open_diff(self, chat_id: str, path: str | None = None) -> None:
        """Open a chat's whole change, with the cursor on the file at `path`."""

    def toggle_workspace(self) -> None:
        """Open the workspace, or close it together with every screen above it."""

    def open_agent_chat(self, box: str, message: str = "") -> None:
        """Open the agent's chat for a box, and send `message`. An empty `box` is the document."""

    def open_boxes(self, edit_box: str = "", line: int = 1) -> None:
        """Show the workspace's own screen, with the box `edit_box` in its editor."""

    def quit(self, *, toggle_demo: bool = False) -> None:
        """Save and exit. With `toggle_demo`, the app starts again in or out of the demo."""


class Speech(Protocol):
    """What screens may use of `screens.speech.SpeechController`."""

    narrator: "Narrator"
    talk_key: "TalkKey"
    on_change: list[Callable[[], None]]
    on_key_stop: list[Callable[[], None]]
    last_key_stopped_speech: bool


class BaseApp(OrderedKeysApp[bool]):
    """The helpers that screens share. The subclass provides `services` and `navigator`."""

    services: Services
    navigator: Navigation

    def __init__(self) -> None:
        self._colourless = bool(os.environ.get("NO_COLOR"))
        super().__init__(ansi_color=self._colourless)
        self._thread_pool = ThreadPoolExecutor(max_workers=3)
        self._keychain_lock = asyncio.Lock()
        self._styles_by_theme: dict[str, ThemeStyles] = {}
        self.drawings = Drawings(lambda work: self.start_worker(self, work))

    async def on_unmount(self) -> None:
        await self.drawings.close()

    @property
    def theme_styles(self) -> ThemeStyles:
        return self._styles_by_theme[self.theme]

    def key_label(self, binding_id: str, default: str) -> str:
        """Return the name of an action's key for use in a hint, following the user's keymap."""
        keys = self.services.settings.keys.get(binding_id, default)
        return key_name(keys.split(",")[0])

    def show_message(self, message: str, severity: SeverityLevel = "information") -> None:
        """Show a notification for as long as it takes to read."""
        text = escape_controls(message[:MAX_MESSAGE_CHARS])
        min_seconds = 3 if severity == "information" else 8
        seconds = max(min_seconds, len(text) / _CHARS_READ_PER_SECOND)
        self.notify(text, severity=severity, timeout=seconds, markup=False)

    def start_worker(
        self, owner: DOMNode, work: Callable[[], Awaitable[object]], group: str = ""
    ) -> Worker[None]:
        """Run `work` without blocking the UI, and show an expected error as a message.

        Starting a worker cancels the owner's earlier workers in the same `group`.
        """

        async def run_and_report_errors() -> None:
            try:
                await work()
            except (FieldtermError, OSError, StoreError) as error:
                if is_damage(error):
                    raise  # A damaged archive ends the app.
                logger().exception("An action in the app failed")
                self.show_message(describe(error), "error")
            except NoMatches:
                # Textual removes a closing owner's widgets before it cancels its workers.
                if owner.is_running:
                    raise

        return owner.run_worker(
            run_and_report_errors, group=group or "default", exclusive=bool(group)
        )

    async def run_in_thread(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Call a blocking function, which may use the archive, and return its result."""
        if team := self.services.shown_team:
            return await team.run(partial(work, *args, **kwargs))
        return await self.run_locally(work, *args, **kwargs)

    async def run_locally(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Like `run_in_thread`, for work that must not queue behind calls to a team's server."""
        return await asyncio.wrap_future(self._thread_pool.submit(work, *args, **kwargs))

    async def run_with_keys(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Call a function that reads or saves keys, for which a keychain may ask the person.

        Calls end in the order in which they began, so that messages are sent in order.
        """
        if not (self.services.settings.key_store == "keychain" or uses_keychain()):
            return work(*args, **kwargs)
        async with self._keychain_lock:
            notice = partial(self.show_message, "Waiting for the keychain. Unlock it to go on.")
            timer = self.set_timer(_KEYCHAIN_NOTICE_SECONDS, notice)
            try:
                return await asyncio.wrap_future(in_daemon_thread(partial(work, *args, **kwargs)))
            finally:
                timer.stop()

    def start_indexing(self, paths: list[str]) -> None:
        """Start or restart the indexer, adding `paths` to the archive."""
        self.start_worker(self, partial(self.services.indexer.run, paths), group="indexer")

    def stop_indexing(self) -> None:
        self.workers.cancel_group(self, "indexer")
        self.services.indexer.mark_stopped()
        self.services.index_events.publish(IndexEvent())

    def write_to_terminal(self, escape_sequence: str) -> None:
        if self._driver:
            self._driver.write(escape_sequence)

    def copy_to_clipboard(self, text: str, description: str = "the selection.") -> None:
        """Copy `text`, and tell the user "Copied <description>"."""
        raise NotImplementedError

    async def draw_picture(
        self, read: Callable[[], bytes | None], columns: int, rows: int
    ) -> list[Text]:
        """Return lines that show a picture in this space, or none if it cannot be read.

        `read` returns the picture's file, and is called in a thread.
        """
        raise NotImplementedError

    @property
    def agent_notice(self) -> str:
        """A few words if the agent needs the person in a chat that is not on screen, or else ""."""
        raise NotImplementedError

    @property
    def speech(self) -> Speech:
        raise NotImplementedError

    @property
    def is_dictating(self) -> bool:
        """Whether speech is being recorded or transcribed."""
        raise NotImplementedError

    def send_speech_hints(self) -> None:
        """Tell the transcriber the names that the person is likely to say."""
        raise NotImplementedError

    def report_listening_failure(self, failure: "Failed") -> None:
        """Say why nothing could be heard, or offer to download the speech model."""
        raise NotImplementedError

    def finish_dictation(self, field: TextField, submit: Callable[[], None]) -> None:
        """Stop recording, and call `submit` once the transcribed words are in `field`."""
        raise NotImplementedError
