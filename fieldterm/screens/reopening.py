"""Opens the screen that a saved location names. Screens are imported only when they are needed."""

from contextlib import suppress

from fieldterm.chatlog.addresses import AddressError
from fieldterm.screens.archive.screen import ArchiveScreen
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.saved_state.model import Location


async def reopen(app: BaseApp, location: Location) -> None:
    """Open a screen above the present one. Raises FieldtermError if its subject has gone."""
    navigator = app.navigator
    match location.screen:
        case "search" | "filter" if isinstance(app.screen, ArchiveScreen):
            app.screen.return_to(location)
        case "reader" | "lens":
            await _reopen_transcript(app, location)
        case "lens block":
            await app.screen.run_action("write")  # Nothing happens if its chat has gone.
        case "card":
            await navigator.open_card(location.subject)
        case "diff":
            await navigator.open_diff(location.subject, location.position)
        case "projects":
            navigator.open_projects(location.position)
        case "project":
            from fieldterm.screens.projects.screen import ProjectScreen

            await app.push_screen(ProjectScreen(location.subject))
        case "workspace":
            navigator.toggle_workspace()
        case "chat":
            navigator.open_agent_chat(location.subject)
        case "builds":
            from fieldterm.screens.builds.screen import BuildsScreen

            await app.push_screen(BuildsScreen())


async def _reopen_transcript(app: BaseApp, location: Location) -> None:
    from fieldterm.screens.chat.transcript_screen import TranscriptScreen
    from fieldterm.screens.lenses.levels import load_levels
    from fieldterm.screens.lenses.viewer import LensViewer

    if location.screen == "lens":
        levels = await app.run_in_thread(load_levels, app.services.library, location.subject)
        await app.push_screen(LensViewer(levels, None, None, min(location.level, len(levels) - 1)))
    else:
        await app.navigator.open_chat(location.subject)

    screen = app.screen
    if isinstance(screen, TranscriptScreen) and location.position:
        with suppress(AddressError):  # A lens may have lost the block since.
            await screen.load_range(location.position)
            screen.chat.locate(location.position)
            screen.transcript.reveal(location.position, unfold=False)
            if screen.transcript.rows.position_of(location.mark) is not None:
                screen.transcript.mark = location.mark
            screen.cursor_moved()
