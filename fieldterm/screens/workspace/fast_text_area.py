"""A text area in which a key costs about the same, however long the text is.

After each key, Textual's own highlights the whole text again, and counts all of its lines for each
line that it draws. This module overrides the private methods that do so.
"""

from collections import defaultdict

from textual.document._document_navigator import DocumentNavigator
from textual.document._wrapped_document import WrappedDocument
from textual.strip import Strip
from textual.widgets import TextArea


class _CountedDocument(WrappedDocument):
    @property
    def height(self) -> int:
        return len(self._offset_to_line_info)


class FastTextArea(TextArea):
    _highlighted_rows = range(0)

    def _set_document(self, text: str, language: str | None) -> None:
        super()._set_document(text, language)
        self.wrapped_document = _CountedDocument(self.document, self.wrap_width, self.indent_width)
        self.navigator = DocumentNavigator(self.wrapped_document)

    def _build_highlight_map(self) -> None:
        self._line_cache.clear()
        self._highlighted_rows = range(0)

    def _render_line(self, y: int) -> Strip:
        line_info = self.wrapped_document._offset_to_line_info
        offset = y + self.scroll_offset.y
        if offset < len(line_info):
            row, _ = line_info[offset]
            if row not in self._highlighted_rows:
                self._highlight(range(row, row + max(1, self.size.height - y)))
        return super()._render_line(y)

    def _highlight(self, rows: range) -> None:
        self._highlighted_rows = rows
        self._highlights = defaultdict(list)
        if not self._highlight_query:
            return
        captures = self.document.query_syntax_tree(
            self._highlight_query, (rows.start, 0), (rows.stop, 0)
        )
        for name, nodes in captures.items():
            for node in nodes:
                first_row, first_column = node.start_point
                last_row, last_column = node.end_point
                for row in range(max(first_row, rows.start), min(last_row + 1, rows.stop)):
                    start = first_column if row == first_row else 0
                    end = last_column if row == last_row else None
                    self._highlights[row].append((start, end, name))

    def redraw_text(self) -> None:
        """Draw the lines again, because `get_line` now gives something else."""
        self._line_cache.clear()
        self.refresh()
