"""The browser of a history that a box offers with `state_tree`."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.binding import BindingType
from textual.widget import Widget

from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import StateTree, TreeState
from fieldterm.errors import FieldtermError
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker, prompt_until_accepted
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText, document_title
from fieldterm.screens.widgets.canvas import left_and_right
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.page import Page
from fieldterm.screens.widgets.row_list import RowList

_MAX_GUIDE_WIDTH = 30
_MAX_SHOWN_CHARS = 50_000


async def browse_states(app: BaseApp) -> None:
    trees = await app.services.engine.call(protocol.ListStateTrees())
    if not trees:
        app.show_message("No box offers a history. A box does so by calling state_tree().")
        return
    choices = [Choice(tree, tree.label, tree.name) for tree in trees]
    tree = trees[0] if len(trees) == 1 else await app.push_screen_wait(Picker("History", choices))
    if tree:
        app.push_screen(StatesScreen(tree))


def tree_guides(states: list[TreeState]) -> dict[str, str]:
    """Return the lines to draw before each state. Only a fork indents, so a long run stays left."""
    child_counts = Counter(state.parent for state in states)
    last_child = {state.parent: state.id for state in states}
    guides = {}
    below: dict[str | None, str] = {None: ""}
    for state in states:
        inherited = below[state.parent][-_MAX_GUIDE_WIDTH:]
        if child_counts[state.parent] == 1:
            guides[state.id] = below[state.id] = inherited
        elif last_child[state.parent] == state.id:
            guides[state.id], below[state.id] = f"{inherited}└─", f"{inherited}  "
        else:
            guides[state.id], below[state.id] = f"{inherited}├─", f"{inherited}│ "
    return guides


class StatesScreen(ListScreen[TreeState]):
    ABOUT = (
        "A history that a box keeps, as a tree. ● marks the current state. Looking at a state does"
        " not restore it or make it current."
    )
    IN_WORKSPACE = True
    LOADING = "Asking the box…"
    LINES_PER_ITEM = 1
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab", "states.switch_pane", "Switch between the tree and the text", "text"),
        key("f", "states.fork", "Start a named branch from this state", "fork"),
        key("r", "states.refresh", "Read the history again", "refresh"),
    ]

    def __init__(self, tree: StateTree, selected: str = "") -> None:
        super().__init__(RowList(self._draw_row, id="list"))
        self._tree = tree
        self._selected = selected
        self._guides: dict[str, str] = {}
        self._page = Page(id="preview")

    def panes(self) -> list[Widget]:
        return [self.list, self._page]

    async def load(self) -> None:
        states = await self.services.engine.call(protocol.ListStates(self._tree.name))
        self._guides = tree_guides(states)
        ids = [state.id for state in states]
        current = next((index for index, state in enumerate(states) if state.current), 0)
        self.list.empty_text = Text("This history has no states yet.")
        self.list.show(states, ids.index(self._selected) if self._selected in ids else current)

    def title_bar(self, theme: ThemeStyles) -> BarText:
        count = format_count(len(self.list.items), "state") if self.list.items else ""
        title = document_title("states", one_line(self._tree.label, 60), False, theme)
        return title, Text(count, theme.muted)

    def selection_changed(self) -> None:
        super().selection_changed()
        if (state := self.list.selected) and self.focused is not self._page:
            self._selected = state.id
            self.start_worker(partial(self._inspect, state), group="inspect")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fork" and not self._tree.can_fork:
            return False
        return action not in ("fork", "switch_pane") or self.list.selected is not None

    def action_switch_pane(self) -> None:
        self.set_focus(self.list if self.focused is self._page else self._page)

    def action_refresh(self) -> None:
        self.set_focus(self.list)
        self.reload()

    def action_fork(self) -> None:
        async def fork(name: str) -> str:
            request = protocol.ForkState(self._tree.name, self._selected, name)
            return await self.services.engine.call(request)

        async def ask() -> None:
            if await prompt_until_accepted(self.app, "Name the fork", fork) is not None:
                self.action_refresh()

        self.start_worker(ask)

    async def _inspect(self, state: TreeState) -> None:
        try:
            text = await self.services.engine.call(protocol.InspectState(self._tree.name, state.id))
        except FieldtermError as error:
            text = str(error)

        def content(width: int, theme: ThemeStyles) -> Iterable[Text]:
            yield from plain_lines(escape_controls(text[:_MAX_SHOWN_CHARS]), width)
            if len(text) > _MAX_SHOWN_CHARS:
                yield Text(f"… of {len(text):,} characters", theme.muted)

        self._page.show(content, state.id)

    def _draw_row(self, state: TreeState, width: int, theme: ThemeStyles) -> list[Text]:
        label = Text.assemble(
            (self._guides[state.id], theme.faint),
            ("● ", theme.reply) if state.current else ("○ ", theme.faint),
            one_line(state.title, width),
        )
        return [left_and_right(label, Text(one_line(state.id, 20), theme.faint), width)]
