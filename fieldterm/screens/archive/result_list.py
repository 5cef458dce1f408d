"""The archive screen's list, which shows either chats, or chats with the moments that match."""

from collections.abc import Sequence

from rich.text import Text

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.search.chats import ChatResult
from fieldterm.screens.archive.format import chat_row, moment_line, result_heading
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.row_list import RowList

Result = ChatInfo | ChatResult

_TALL_LIST_LINES = 24


class ResultList(RowList[Result]):
    def __init__(self, *, id: str) -> None:
        super().__init__(self._result_row, id=id)
        self.moment_index = 0
        """Which of the selected chat's moments is selected."""
        self.person_width = 0
        """The width of the column that says who pushed each chat."""

    @property
    def moment_count(self) -> int:
        """How many moments the selected chat has."""
        return len(self.selected.hits) if isinstance(self.selected, ChatResult) else 0

    @property
    def _is_tall(self) -> bool:
        return self.size.height >= _TALL_LIST_LINES

    def show_results(self, results: Sequence[Result], keep_selection: bool) -> None:
        """Show new results. With `keep_selection`, a cursor that was moved stays on its item."""
        index = moment_index = 0
        if keep_selection and self.selected and (self.index or self.moment_index):
            chat_ids = [_chat_id(result) for result in results]
            if (selected := _chat_id(self.selected)) in chat_ids:
                index, moment_index = chat_ids.index(selected), self.moment_index
        self.show(results, index)
        self.moment_index = moment_index if moment_index < self.moment_count else 0

    def select(self, index: int) -> None:
        self.moment_index = 0
        super().select(index)

    def select_chat(self, chat_id: str) -> None:
        """Move the cursor to a chat, if it is listed."""
        chat_ids = [_chat_id(result) for result in self.items]
        if chat_id in chat_ids:
            self.select(chat_ids.index(chat_id))

    def step_moment(self, direction: int) -> None:
        if self.moment_count:
            self.moment_index = (self.moment_index + direction) % self.moment_count
            self.announce_move()

    def item_height(self, item: Result) -> int:
        if isinstance(item, ChatResult):
            gap = 1 if self._is_tall else 0
            return 1 + len(self._shown_moments(item)) + gap
        return 1

    def move_to_clicked_line(self, y: int) -> None:
        index, line = self.item_at_line(y)
        result = self.items[index] if index < len(self.items) else None
        moment_index = 0
        if isinstance(result, ChatResult) and 0 < line <= len(shown := self._shown_moments(result)):
            moment_index = shown[line - 1]
        self.select(index)
        self.moment_index = moment_index

    def _shown_moments(self, result: ChatResult) -> range:
        """The indexes of the moments that have a line. They scroll to show the selected one."""
        count = min(len(result.hits), 3 if self._is_tall else 2)
        first = max(0, self.moment_index - count + 1) if result is self.selected else 0
        return range(first, first + count)

    def _result_row(self, result: Result, width: int, theme: ThemeStyles) -> list[Text]:
        if isinstance(result, ChatInfo):
            return chat_row(result, width, theme, self.person_width)
        lines = [result_heading(result, width, theme)]
        for index in self._shown_moments(result):
            is_selected = result is self.selected and index == self.moment_index
            lines.append(moment_line(result.hits[index], is_selected, width, theme))
        return lines


def _chat_id(result: Result) -> str:
    return result.chat if isinstance(result, ChatResult) else result.id
