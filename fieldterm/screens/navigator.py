"""Opens screens for the rest of the app. `base_app.Navigation` documents the public methods.

Screens are imported when they are first opened, so that the app starts quickly.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fieldterm.chatlog.branches import tree_rows
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.search.chats import ChatResult, Moment
from fieldterm.chatlog.search.chats.highlight import matcher_of
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.sources.links import CONTINUED_FROM
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_app import BaseApp

if TYPE_CHECKING:
    from fieldterm.screens.agent.screen import AgentChatScreen
    from fieldterm.screens.workspace.screen import WorkspaceScreen


class Navigator:
    """The workspace is pushed on top of the archive's screens, so both keep their state."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self._workspace: WorkspaceScreen | None = None
        self._left_chat: AgentChatScreen | None = None
        """The agent's chat from which the person last went to the archive, if they did."""
        self._is_quitting = False

    async def open_chat(
        self, name: str, address: str | None = None, matcher: Matcher | None = None
    ) -> None:
        app = self._app
        chat = await app.run_in_thread(self._load_for_reading, name, address)
        if chat.info.source == "lens":
            await self.open_lens(chat.info.id, address, matcher)
        else:
            await self._open_reader(chat, address, matcher)

    def _load_for_reading(self, name: str, address: str | None) -> Chat:
        """A window around the address if the chat is long, or else the whole chat."""
        from fieldterm.chatlog.store.window import load_window

        library = self._app.services.library
        if library.archive.store.chats.keeps_outlines:
            chat_id = library.identify(name).id
            if window := load_window(library.archive, chat_id, address or "start"):
                return window
        return library.open_chat(name)

    async def open_moment(self, result: ChatResult, moment: Moment) -> None:
        from fieldterm.screens.chat.transcript_screen import TranscriptScreen

        await self.open_chat(moment.chat, moment.address, matcher_of(result.hits))
        addresses = []
        for other in result.hits:
            if other.chat == moment.chat:
                addresses.append(other.address)
            elif other.call and moment.chat == result.chat:
                addresses.append(other.call)
        if isinstance(screen := self._app.screen, TranscriptScreen):
            screen.set_moments(list(dict.fromkeys(addresses)), moment.address)

    async def _open_reader(self, chat: Chat, address: str | None, matcher: Matcher | None) -> None:
        from fieldterm.chatlog.store.window import ChatWindow
        from fieldterm.screens.reader.long_chat import LongChatScreen
        from fieldterm.screens.reader.screen import ReaderScreen

        app = self._app
        rows = await app.run_in_thread(tree_rows, chat)
        if address:
            chat.locate(address)  # Raises here, before a screen opens, if the address is wrong.
        screen_class = LongChatScreen if isinstance(chat, ChatWindow) else ReaderScreen
        await app.push_screen(screen_class(chat, rows, address, matcher))

    async def open_lens(
        self,
        name: str,
        address: str | None = None,
        matcher: Matcher | None = None,
        *,
        loaded_chat: Chat | None = None,
        citing: str | None = None,
    ) -> None:
        from fieldterm.screens.lenses.levels import load_levels
        from fieldterm.screens.lenses.viewer import LensViewer

        app = self._app
        levels = await app.run_in_thread(load_levels, app.services.library, name, loaded_chat)
        top = levels[0]
        if not address and citing in top.cited_by:
            address = top.cited_by[citing][0]
        if address:
            top.chat.locate(address)  # Raises here, before a screen opens, if it is wrong.
        await app.push_screen(LensViewer(levels, address, matcher))

    async def open_with_lens(self, chat_id: str, address: str | None) -> None:
        from fieldterm.chatlog.store.outline import MIN_BLOCKS
        from fieldterm.screens.lenses.levels import levels_citing
        from fieldterm.screens.lenses.viewer import LensViewer

        app = self._app
        library = app.services.library
        info = await app.run_in_thread(library.identify, chat_id)
        if info.blocks >= MIN_BLOCKS and not await app.run_in_thread(library.lenses, info):
            await self.open_chat(chat_id, address)  # With no lens, a window is enough.
            return
        chat = await app.run_in_thread(library.open_chat, chat_id)
        if address and (levels := await app.run_in_thread(levels_citing, library, chat, address)):
            await app.push_screen(LensViewer(levels, address, None, len(levels) - 1))
        else:
            await self._open_reader(chat, address, None)

    def open_projects(self, selected: str) -> None:
        from fieldterm.screens.projects.project_list import ProjectListScreen

        self._app.push_screen(ProjectListScreen(selected))

    async def open_blame(self, project: str, path: str) -> None:
        from fieldterm.screens.blame.checkouts import find_or_ask
        from fieldterm.screens.blame.screen import BlameScreen

        if repository := await find_or_ask(self._app, project):
            await self._app.push_screen(BlameScreen(project, repository, path))

    async def open_origin(self, branch: Sequence[Block]) -> None:
        origin = None
        if branch and branch[0].kind == "context":
            origin = CONTINUED_FROM.match(branch[0].text)
        if origin is None:
            raise FieldtermError("This branch does not continue another chat.")
        await self.open_chat(origin["chat"], origin["address"])

    async def open_card(self, chat_id: str) -> None:
        from fieldterm.screens.work.card import CardScreen

        if info := self._app.services.known_chat(chat_id):
            await self._app.push_screen(CardScreen(info))

    async def open_related(self, chat: ChatInfo) -> None:
        from fieldterm.screens.work.related import RelatedScreen

        await self._app.push_screen(RelatedScreen(chat))

    async def open_trajectory(self, chat: Chat, tip: str | None, address: str | None) -> str | None:
        from fieldterm.screens.reader.trajectory import TrajectoryScreen

        return await self._app.push_screen_wait(TrajectoryScreen(chat, tip, address))

    async def open_diff(self, chat_id: str, path: str | None = None) -> None:
        from fieldterm.screens.work.diff import DiffScreen
        from fieldterm.screens.work.diff_rows import ChatDiff

        app = self._app
        archive = app.services.archive
        diff = await app.run_in_thread(lambda: ChatDiff(archive, archive.load(chat_id)))
        if diff.files:
            await app.push_screen(DiffScreen(diff, path))
        else:
            app.show_message("This chat edited no files.")

    def open_agent_chat(self, box: str, message: str = "") -> None:
        from fieldterm.screens.agent.screen import AgentChatScreen

        app = self._app
        name = f"chat {box}"
        # An installed screen survives being closed, so it keeps its place and a half-typed message.
        if not app.is_screen_installed(name):
            app.install_screen(AgentChatScreen(box), name)
        screen = app.get_screen(name, AgentChatScreen)
        while screen in app.screen_stack:  # The user went from this chat to its origin.
            app.pop_screen()
        screen.pending_message = message
        app.push_screen(name)

    def open_boxes(self, edit_box: str = "", line: int = 1) -> None:
        app = self._app
        self._left_chat = None
        if self._workspace not in app.screen_stack:
            self.toggle_workspace()
        while app.screen is not self._workspace:
            app.pop_screen()
        if edit_box and self._workspace:
            self._workspace.call_after_refresh(self._workspace.go_to_line, edit_box, line)

    @property
    def visible_agent_chat(self) -> str | None:
        """The key of the agent chat that is on screen, if there is one."""
        screen = self._visible_chat_screen()
        return screen.live.key if screen else None

    def _visible_chat_screen(self) -> "AgentChatScreen | None":
        from fieldterm.screens.agent.screen import AgentChatScreen

        stack = self._app.screen_stack
        return stack[-1] if stack and isinstance(stack[-1], AgentChatScreen) else None

    @property
    def is_workspace_open(self) -> bool:
        """Whether one of the workspace's screens is visible, or is under the one that is."""
        return any(getattr(screen, "IN_WORKSPACE", False) for screen in self._app.screen_stack)

    @property
    def is_in_workspace(self) -> bool:
        stack = self._app.screen_stack
        if self._workspace is None or self._workspace not in stack:
            return False
        screens_from_workspace = stack[stack.index(self._workspace) :]
        return all(getattr(screen, "IN_WORKSPACE", False) for screen in screens_from_workspace)

    @property
    def can_toggle_workspace(self) -> bool:
        if self._workspace in self._app.screen_stack:
            return self.is_in_workspace
        return bool(getattr(self._app.screen, "ABOUT", ""))  # Not from a dialog or the help.

    def toggle_workspace(self) -> None:
        """Open the workspace as it was left, or close it together with every screen above it."""
        from fieldterm.screens.workspace.screen import WorkspaceScreen

        app = self._app
        if self._workspace is None:
            self._workspace = WorkspaceScreen()
            app.install_screen(self._workspace, "workspace")
        if self._workspace not in app.screen_stack:
            app.push_screen("workspace")
            if self._left_chat and self._left_chat not in app.screen_stack:
                self.open_agent_chat(self._left_chat.live.box)
            return
        self._left_chat = self._visible_chat_screen()
        self._workspace.action_save()
        while self._workspace in app.screen_stack:
            app.pop_screen()

    def quit(self, *, toggle_demo: bool = False) -> None:
        app = self._app

        async def save_and_exit() -> None:
            from fieldterm.screens.workspace.prompts import confirm_and_stop_engine

            if self._workspace:
                # If this fails, `_is_quitting` stays set, so the next request exits at once.
                await self._workspace.editor_sync.save()
            if await confirm_and_stop_engine(app):
                app.exit(toggle_demo)
            self._is_quitting = False

        if self._is_quitting or not app.services.has_engine:
            app.exit(toggle_demo)
        else:
            self._is_quitting = True
            app.start_worker(app, save_and_exit)
