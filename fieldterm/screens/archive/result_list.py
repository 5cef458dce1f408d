"""The archive screen's list, which shows either chats or search hits."""

from collections.abc import Sequence

from rich.text import Text

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search import Hit
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.screens.archive.format import chat_row, hit_row
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList

Result = ChatInfo | Hit


class ResultList(RowList[Result]):
    def __init__(self, *, id: str) -> None:
        super().__init__(self._result_row, id=id)
        self.matcher = Matcher()
        """Finds the words to highlight in a hit."""

    def show_results(self, results: Sequence[Result], keep_selection: bool) -> None:
        """Show new results. With `keep_selection`, a cursor that was moved stays on its item."""
        index = 0
        if keep_selection and self.index > 0 and self.selected:
            selected = _identity(self.selected)
            matches = (row for row, result in enumerate(results) if _identity(result) == selected)
            index = next(matches, 0)
        self.show(results, index)

    def _result_row(self, result: Result, width: int, theme: ThemeStyles) -> list[Text]:
        if isinstance(result, Hit):
            return hit_row(result, self.matcher, width, theme)
        return chat_row(result, width, theme)


def _identity(result: Result) -> object:
    return (result.chat, result.address) if isinstance(result, Hit) else result.id
