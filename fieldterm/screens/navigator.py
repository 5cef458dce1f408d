"""Going between the archive and the workspace, and leaving both."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fieldterm.engine.protocol import Event
    from fieldterm.screens.app import FieldtermApp
    from fieldterm.screens.workspace.screen import WorkspaceScreen


class Rooms:
    """The workspace lies over whatever is open in the archive, and keeps its own state."""

    def __init__(self, app: "FieldtermApp") -> None:
        self._app = app
        self._workspace: WorkspaceScreen | None = None
        self._leaving = False
        self._asking: set[str] = set()

    @property
    def is_in_workspace(self) -> bool:
        """The workspace is in view, or only its own screens lie over it."""
        stack = self._app.screen_stack
        if self._workspace is None or self._workspace not in stack:
            return False
        above = stack[stack.index(self._workspace) :]
        return all(getattr(screen, "IN_WORKSPACE", False) for screen in above)

    @property
    def can_switch(self) -> bool:
        if self._workspace in self._app.screen_stack:
            return self.is_in_workspace
        return bool(getattr(self._app.screen, "ABOUT", ""))

    def switch(self) -> None:
        from fieldterm.screens.workspace.screen import WorkspaceScreen

        app = self._app
        if self._workspace is None:
            self._workspace = WorkspaceScreen()
            app.install_screen(self._workspace, "workspace")
        if self._workspace not in app.screen_stack:
            app.push_screen("workspace")
            return
        self._workspace.action_save()
        while self._workspace in app.screen_stack:
            app.pop_screen()

    def open_agent_chat(self, box: str, say: str = "") -> None:
        """Each keeps its place and its half-typed message."""
        from fieldterm.screens.agent.screen import AgentChatScreen

        app = self._app
        if not app.is_screen_installed(name := f"chat {box}"):
            app.install_screen(AgentChatScreen(box), name)
        screen = app.get_screen(name, AgentChatScreen)
        while screen in app.screen_stack:  # We came from it, by way of its origin.
            app.pop_screen()
        screen.to_say = say
        app.push_screen(name)

    def leave(self, switch: bool = False) -> None:
        """Save the box that is being edited and stop the engine, asking if it has work."""
        app = self._app

        async def wind_up() -> None:
            from fieldterm.screens.workspace.prompts import may_quit

            if self._workspace:  # If saving fails, asking to quit again goes through.
                await self._workspace.editing.save()
            if await may_quit(app):
                app.exit(switch)
            self._leaving = False

        if self._leaving or "engine" not in vars(app):
            app.exit(switch)
        else:
            self._leaving = True
            app.attempt(app, wind_up)

    def hear_engine(self, event: "Event | None") -> None:
        """Tell what cannot wait until its screen is in view, and pass everything on."""
        from fieldterm.engine.protocol import Announcement, ChatChanged

        app = self._app
        if isinstance(event, Announcement):
            app.tell(event.text, "warning")
        elif isinstance(event, ChatChanged) and app.screen_stack:
            in_view = getattr(getattr(app.screen, "live", None), "key", "")
            for chat in event.asking.keys() - self._asking - {in_view}:
                app.tell(f"The agent needs your approval, in the chat of {event.asking[chat]}.")
            self._asking = set(event.asking)
        app.engine_event.publish(event)
