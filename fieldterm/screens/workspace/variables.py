"""The list of the variables that the boxes have defined."""

from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.binding import BindingType

from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.engine import protocol
from fieldterm.engine.protocol import Box, Variable
from fieldterm.screens.keys import key
from fieldterm.screens.list_screen import ListScreen
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.bars import BarText, document_title
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.widgets.markdown import plain_lines
from fieldterm.screens.widgets.row_list import RowList

_MAX_COLUMN_WIDTH = 18


class VariablesScreen(ListScreen[Variable]):
    ABOUT = (
        "The variables that are in the kernel now, each with the box that defined it, its type, its"
        " size and the start of its value. Modules, and names that begin with _, are left out."
    )
    IN_WORKSPACE = True
    LOADING = "Asking the kernel…"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "variables.open_box", "Go to the box that defined it", "its box"),
        key("r", "variables.refresh", "Read the variables again", "refresh"),
    ]

    def __init__(
        self, boxes: Mapping[str, Box], selected_box: str, select_box: Callable[[str], None]
    ) -> None:
        super().__init__(RowList(self._draw_row, id="list"))
        self._box_names = {box.id: box.name for box in boxes.values()}
        self._selected_box = selected_box
        self._select_box = select_box
        self._widths: list[int] = []

    async def load(self) -> None:
        variables = await self.services.engine.call(protocol.ListVariables())
        columns = zip(*map(self._cells, variables), strict=True)
        self._widths = [max(map(cell_len, column)) for column in columns]
        self.list.empty_text = Text("No variables yet. They appear when a box has run.")
        of_selected_box = (i for i, each in enumerate(variables) if each.box == self._selected_box)
        self.list.show(variables, next(of_selected_box, 0))

    def title_bar(self, theme: ThemeStyles) -> BarText:
        count = format_count(len(self.list.items), "variable") if self.list.items else ""
        title = document_title("variables", self.services.document_name, False, theme)
        return title, Text(count, theme.muted)

    def detail_lines(
        self, item: Variable, width: int, height: int, theme: ThemeStyles
    ) -> Iterator[Text]:
        facts = " · ".join(filter(None, [item.type, item.size, self._box_names.get(item.box)]))
        yield Text.assemble(
            (one_line(item.name, width), theme.strong), (f"  {one_line(facts, width)}", theme.muted)
        )
        yield from plain_lines(escape_controls(item.preview), width)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open_box" or self.list.selected is not None

    def action_open_box(self) -> None:
        if variable := self.list.selected:
            self._select_box(variable.box)
            self.action_back()

    def action_refresh(self) -> None:
        self.reload()

    def _cells(self, variable: Variable) -> list[str]:
        cells = [self._box_names.get(variable.box, ""), variable.name, variable.type, variable.size]
        return [one_line(cell, _MAX_COLUMN_WIDTH) for cell in cells]

    def _draw_row(self, variable: Variable, width: int, theme: ThemeStyles) -> list[Text]:
        styles = [theme.faint, theme.strong, theme.code, theme.muted]
        cells = [
            fit_width(Text(cell, style), cell_width)
            for cell, style, cell_width in zip(
                self._cells(variable), styles, self._widths, strict=True
            )
        ]
        return [Text("  ").join([*cells, Text(one_line(variable.preview, width))])]
