"""Formats what a tool call did, its edits and commands, as lines of a transcript."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from rich.text import Text

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import failure_word, format_duration
from fieldterm.chatlog.sources.work import may_edit, side_edits, work_of
from fieldterm.chatlog.text import escape_controls, format_count, one_line, without_colour_codes
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.work.model import Command, Edit, Work
from fieldterm.chatlog.work.paths import display_path
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width
from fieldterm.screens.widgets.diff_lines import (
    DiffLine,
    file_label,
    format_diff_line,
    hunk_separator,
    line_counts,
    number_width,
    numbered_lines,
)
from fieldterm.screens.widgets.markdown import code_lines, plain_lines

# These limits keep keys quick, since rows are laid out as they scroll into view.
_MAX_PARSED_CHARS = 500_000
_MAX_EDITS_READ_IN_ROUND = 100
_MAX_DIFF_LINES = 500
_MAX_TEXT_CHARS = 20_000

_MAX_LISTED_FILES = 4
_PREVIEW_LINES = 4
_BOX_PREVIEW_LINES = 12
"""The agent changes a person's boxes without asking, so more of such a change is shown."""
_ACTION_LABELS = {"create": "new", "delete": "deleted"}

NO_RESULT = "no result"


class Folders(NamedTuple):
    """A chat's working folder, and the top folder of the checkout that holds it."""

    working: str = ""
    root: str = ""

    def display_path(self, path: str) -> str:
        return display_path(path, self.working, [self.root])

    def path_of(self, edit: Edit) -> str:
        return edit.path if edit.is_box else self.display_path(edit.path)


def drawable_work(block: Block) -> Work | None:
    """Return a block's work, or None if it has no edit or command, or is too large to parse."""
    if block.size > _MAX_PARSED_CHARS:
        return None
    work = work_of(block)
    return work if work.edits or work.commands else None


@dataclass(frozen=True, slots=True)
class WorkFormatter:
    width: int
    theme: ThemeStyles
    folders: Folders
    pending_label: str = NO_RESULT

    def label(self, block: Block, work: Work, expanded: bool, width: int) -> Text:
        """Format the text of a block's heading, so that its counts or status fit in `width`."""
        assert block.tool
        theme = self.theme
        name = Text(one_line(block.tool.name, 40), theme.error if block.failed else theme.code)
        if _is_one_edit(work):
            edit = work.edits[0]
            edit_width = width - name.cell_len - 1
            edit_label = self._edit_label(edit, edit_width, failure=failure_word(block.tool))
            return Text.assemble(name, " ", edit_label)
        if work.edits:
            files = format_count(len({edit.path for edit in work.edits}), "file")
            return Text.assemble(name, f" {files} ", self._edits_status(work.edits))

        command = work.commands[0]
        status = self._command_status(command)
        if block.tool.ms >= 1000:
            status.append(f" {format_duration(block.tool.ms)}", theme.faint)
        if expanded:
            return Text.assemble(name, status)
        text = Text(one_line(command.text, self.width))
        text.truncate(max(8, width - status.cell_len - 2), overflow="ellipsis")
        return Text.assemble(("$ ", theme.error if block.failed else theme.code), text, status)

    def folded_lines(self, work: Work) -> list[Text]:
        """Format the first changed lines of a single edit, or else the files and the commits."""
        theme = self.theme
        edits = work.edits
        lines = self._preview(edits[0]) if _is_one_edit(work) else self._file_list(edits)
        for commit in work.commits[:_MAX_LISTED_FILES]:
            subject = (f" {one_line(commit.subject, self.width)}", theme.muted)
            lines.append(Text.assemble((one_line(commit.hash[:7], 7), theme.lens), subject))
        return [fit_width(line, self.width) for line in lines]

    def unfolded_lines(self, block: Block, work: Work) -> list[Text]:
        lines = []
        if not work.commands and any(edit.failed for edit in work.edits):
            _, reason = split_tool_text(block)
            lines += [
                Text(line.plain, self.theme.error) for line in self._output_lines(reason.strip())
            ]
        diff_lines = self._diffs(work)
        lines += islice(diff_lines, _MAX_DIFF_LINES)
        if next(diff_lines, None) is not None:
            lines.append(Text("… more lines; p shows the whole block", self.theme.warning))
        for command in work.commands:
            lines += self._command_lines(command)
        return lines

    def edit_lines(self, edits: Sequence[Edit], expanded: bool) -> list[Text]:
        """Format each edit under its name: its whole diff, or only its first changed lines."""
        if not expanded and len(edits) > _MAX_LISTED_FILES:
            return self._file_list(edits)
        lines = []
        for edit in edits:
            lines.append(self._edit_label(edit, self.width))
            if not expanded:
                lines += [fit_width(line, self.width) for line in self._preview(edit)]
                continue
            diff_lines = self._diffs(Work((edit,)))
            lines += islice(diff_lines, _MAX_DIFF_LINES)
            if next(diff_lines, None) is not None:
                lines.append(Text("… the rest of this diff is left out", self.theme.warning))
        return lines

    def changed_files(self, blocks: Sequence[Block]) -> list[Text]:
        """List the files that a round of calls changed."""
        candidates = [block for block in blocks if may_edit(block)]
        works = map(drawable_work, candidates[:_MAX_EDITS_READ_IN_ROUND])
        edits = [edit for work in works if work for edit in work.edits if edit.applied]
        edits += [edit for block in blocks[:_MAX_EDITS_READ_IN_ROUND] for edit in side_edits(block)]
        lines = self._file_list(edits)
        if lines and len(candidates) > _MAX_EDITS_READ_IN_ROUND:
            note = f"from the first {_MAX_EDITS_READ_IN_ROUND} of {len(candidates):,} calls"
            lines.append(Text(note, self.theme.faint))
        return [fit_width(line, self.width) for line in lines]

    # Edits

    def _edit_label(self, edit: Edit, width: int, failure: str = "failed") -> Text:
        status = self._edits_status([edit], failure)
        return file_label(self.folders.path_of(edit), status, width, self.theme)

    def _edits_status(self, edits: Sequence[Edit], failure: str = "failed") -> Text:
        theme = self.theme
        if any(edit.failed for edit in edits):
            return Text(failure, theme.error)
        if any(edit.pending for edit in edits):
            return Text(self.pending_label, theme.muted)
        added = sum(edit.added for edit in edits)
        removed = sum(edit.removed for edit in edits)
        parts = [line_counts(added, removed, theme)]
        if len(edits) == 1:
            action = "moved" if edits[0].moved_from else _ACTION_LABELS.get(edits[0].action, "")
            parts.append(Text(action, theme.muted))
        return Text(" ").join(part for part in parts if part)

    def _file_list(self, edits: Sequence[Edit]) -> list[Text]:
        edits_by_path: dict[str, list[Edit]] = {}
        for edit in edits:
            edits_by_path.setdefault(self.folders.path_of(edit), []).append(edit)
        shown = list(edits_by_path)
        if len(shown) > _MAX_LISTED_FILES:
            shown = shown[: _MAX_LISTED_FILES - 1]
        lines = [
            file_label(path, self._edits_status(edits_by_path[path]), self.width, self.theme)
            for path in shown
        ]
        if hidden_count := len(edits_by_path) - len(shown):
            lines.append(Text(f"and {hidden_count:,} more files", self.theme.muted))
        return lines

    def _preview(self, edit: Edit) -> list[Text]:
        if not edit.applied:
            return []
        digits = number_width(edit.hunks)
        changed = (line for hunk in edit.hunks for line in numbered_lines(hunk) if line.mark != " ")
        total = edit.added + edit.removed
        limit = _BOX_PREVIEW_LINES if edit.is_box and edit.action == "modify" else _PREVIEW_LINES
        shown_count = total if total <= limit else limit - 1
        shown = list(islice((line for line in changed if line.text.strip()), shown_count))
        lines = []
        for line in _dedented(shown):
            first, *rest = format_diff_line(line, digits, self.width, self.theme)
            if rest:
                first.append("…")
            lines.append(first)
        if total > limit:
            indent = " " * (digits + 1) if digits else ""
            lines.append(Text(f"{indent}… {total - len(shown):,} more lines", self.theme.faint))
        return lines

    def _diffs(self, work: Work) -> Iterator[Text]:
        for edit in work.edits:
            if not _is_one_edit(work):
                yield self._edit_label(edit, self.width)
            if edit.moved_from:
                source = one_line(self.folders.display_path(edit.moved_from), 200)
                yield fit_width(Text(f"moved from {source}", self.theme.muted), self.width)
            digits = number_width(edit.hunks)
            for index, hunk in enumerate(edit.hunks):
                if index > 0:
                    yield hunk_separator(digits, self.theme)
                for line in numbered_lines(hunk):
                    for text in format_diff_line(line, digits, self.width, self.theme):
                        # A change that was never made must not look like one that was.
                        yield Text(text.plain, self.theme.muted) if edit.failed else text

    # Commands

    def _command_status(self, command: Command) -> Text:
        theme = self.theme
        if command.exit_status is None:
            return Text.assemble((" failed" if command.failed else "", theme.error))
        is_success = command.exit_status == 0
        style = theme.faint if is_success else theme.error
        return Text.assemble((f" exit {command.exit_status}", style))

    def _command_lines(self, command: Command) -> list[Text]:
        theme = self.theme
        width = max(2, self.width - 2)
        text = escape_controls(command.text[:_MAX_TEXT_CHARS])
        lines = [
            Text.assemble(("$ " if number == 0 else "  ", theme.code), line)
            for number, line in enumerate(code_lines(text, "bash", width, theme))
        ]
        if len(command.text) > _MAX_TEXT_CHARS:
            lines.append(omission_note(len(command.text) - _MAX_TEXT_CHARS, theme))
        return lines + self._output_lines(command.output.strip("\n"))

    def _output_lines(self, output: str) -> list[Text]:
        """Format a program's output. Of a long one, the start and the end matter most."""

        def format_part(part: str) -> list[Text]:
            lines = plain_lines(escape_controls(without_colour_codes(part)), max(2, self.width - 2))
            return [Text.assemble(("│ ", self.theme.faint), line) for line in lines]

        if len(output) <= _MAX_TEXT_CHARS:
            return format_part(output) if output else []
        half = _MAX_TEXT_CHARS // 2
        note = omission_note(len(output) - 2 * half, self.theme)
        return [*format_part(output[:half]), note, *format_part(output[-half:])]


def omission_note(count: int, theme: ThemeStyles) -> Text:
    return Text(f"… {count:,} more characters; p shows the whole block", theme.warning)


def _dedented(lines: list[DiffLine]) -> list[DiffLine]:
    """Remove the indentation that all the lines share, to leave more room for their text."""
    indent = min((len(line.text) - len(line.text.lstrip()) for line in lines), default=0)
    return [
        line._replace(
            text=line.text[indent:], counterpart=line.counterpart and line.counterpart[indent:]
        )
        for line in lines
    ]


def _is_one_edit(work: Work) -> bool:
    return len(work.edits) == 1 and not work.commands
