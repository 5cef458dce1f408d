"""The column that holds a box's code above its output, and gives each the height that it needs."""

from textual.containers import Vertical

from fieldterm.screens.workspace.code_editor import CodeEditor
from fieldterm.screens.workspace.output_view import OutputView

_BAR_LINES = 3  # The two headings, and the editor's hints.
_MIN_PANE_LINES = 3


def code_height(available: int, code: int, output: int, is_editing: bool) -> int:
    """Share lines between the code and the output, given how many each needs.

    If both do not fit, the code may take two thirds while it is edited, and otherwise a third.
    """
    if is_editing:
        code = max(code + 1, _MIN_PANE_LINES)  # With a spare line, Enter does not scroll.
    share = available * 2 // 3 if is_editing else available // 3
    unused_by_output = available - max(output, _MIN_PANE_LINES)
    return max(1, min(code, max(share, unused_by_output)))


class BoxPanes(Vertical):
    def __init__(self, editor: CodeEditor, output: OutputView) -> None:
        super().__init__(id="box")
        self.is_editing = False
        self.is_box_running = False
        self._editor = editor
        self._output = output
        self._output_height = 0
        self._code_height = 0

    def on_mount(self) -> None:
        self.watch(self._editor, "virtual_size", self.fit)

    def on_resize(self) -> None:
        self.fit()

    def fit(self) -> None:
        available = self.size.height - _BAR_LINES
        if available <= 0:
            return
        height = available
        if self._output.display:
            needed = self._needed_by_output(available)
            if self.is_box_running:  # A run begins by clearing the output, which would move it.
                needed = max(needed, self._output_height)
            self._output_height = needed
            code = self._editor.wrapped_document.height
            height = code_height(available, code, needed, self.is_editing)
        if height != self._code_height:
            self._code_height = height
            self._editor.styles.height = height

    def _needed_by_output(self, limit: int) -> int:
        for entry in self._output.entries:
            if entry.image or (entry.chart and entry.chart.kind != "bar"):
                return limit  # It is drawn to the size of the pane.
        return self._output.content_height(limit)
