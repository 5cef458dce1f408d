"""A list whose rows come in groups, such as days, that are each named once."""

from collections.abc import Callable, Sequence
from itertools import groupby

from rich.text import Text

from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import Item, RowList


class GroupedList(RowList[Item]):
    def __init__(
        self,
        draw_line: Callable[[Item, bool, int, ThemeStyles], Text],
        group_of: Callable[[Item], object],
        *,
        id: str,
    ) -> None:
        """`draw_line` is told whether the item is the first of its group that is in view."""
        super().__init__(self._item_lines, id=id)
        self._draw_line = draw_line
        self._group_of = group_of
        self._first_item_ids: set[int] = set()

    def show(self, items: Sequence[Item], index: int = 0) -> None:
        self._first_item_ids = {id(next(group)) for _, group in groupby(items, self._group_of)}
        super().show(items, index)

    def starts_group(self, item: Item) -> bool:
        return id(item) in self._first_item_ids

    def _item_lines(self, item: Item, width: int, theme: ThemeStyles) -> list[Text]:
        is_first = self.starts_group(item) or item is self.items[self._top]
        return [self._draw_line(item, is_first, width, theme)]
