"""A text area for Python in which a key costs about the same, however long the text is.

After each key, Textual's own parses and highlights the whole text again, and counts all of its
lines for each line that it draws. This module overrides the private methods that do so.
"""

from textual.document._document_navigator import DocumentNavigator
from textual.document._wrapped_document import WrappedDocument
from textual.strip import Strip
from textual.widgets import TextArea

from fieldterm.screens.workspace.highlighting import highlights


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
                top_row, _ = line_info[self.scroll_offset.y]
                self._highlighted_rows = range(top_row, top_row + max(y + 1, self.size.height))
                self._highlights = highlights(self.document.lines, self._highlighted_rows)
        return super()._render_line(y)

    def redraw_text(self) -> None:
        """Draw the lines again, because `get_line` now gives something else."""
        self._line_cache.clear()
        self.refresh()
