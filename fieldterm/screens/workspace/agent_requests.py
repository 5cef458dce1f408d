"""Opens the state or the slides that the agent asks to show."""

from functools import partial

from fieldterm.engine.protocol import DeckChanged, ShowState
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.workspace.slides import SlidesScreen, present_deck
from fieldterm.screens.workspace.states import StatesScreen


def show_for_agent(app: BaseApp, event: ShowState | DeckChanged) -> None:
    """A dialog is not covered, since it may hold what the person has typed."""
    is_free = bool(getattr(app.screen, "ABOUT", ""))
    if isinstance(event, ShowState):
        if not is_free:
            app.show_message(f"The agent points to state {event.state} of {event.tree.label}.")
            return
        if isinstance(app.screen, StatesScreen):
            app.pop_screen()
        app.push_screen(StatesScreen(event.tree, event.state))
    elif event.action == "present":
        if not is_free:
            app.show_message(f"The agent would like to present the slides '{event.deck}'.")
        elif not (isinstance(app.screen, SlidesScreen) and app.screen.position.deck == event.deck):
            app.start_worker(app, partial(present_deck, app, event.deck))
