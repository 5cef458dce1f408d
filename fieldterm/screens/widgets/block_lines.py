"""Formats a block, or a round of tool calls, as a heading with its address, then its text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace
from rich.text import Text

from fieldterm.chatlog.dialogue import Dialogue, Plan, TodoList, dialogue_text
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import failure_word, format_duration, format_round
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.sources.work import side_edits
from fieldterm.chatlog.text import display_text, one_line, without_colour_codes
from fieldterm.chatlog.work.model import Work
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fit_width, left_and_right
from fieldterm.screens.widgets.dialogue_lines import dialogue_body, dialogue_heading
from fieldterm.screens.widgets.mail_lines import MailFinder, mail_body, mail_heading
from fieldterm.screens.widgets.markdown import Draw, markdown_lines, never_drawn, plain_lines
from fieldterm.screens.widgets.people import speaker_label
from fieldterm.screens.widgets.work_lines import (
    NO_RESULT,
    Folders,
    WorkFormatter,
    drawable_work,
    omission_note,
)

"""Labels for the kinds of block that are not shown under their own name."""

_FOLDED_KINDS = frozenset({"tool", "thinking", "context", "status", "build"})
# Laying out more than this would make keys feel slow. The pager shows the whole text.
_MAX_SHOWN_CHARS = 20_000
_CHARS_BEFORE_MATCH = 500
_LONG_BLOCK_CHARS = 6000
_LONG_BLOCK_PREVIEW_LINES = 12
_MAX_NESTED_CALLS = 6


def starts_folded(block: Block) -> bool:
    return block.kind in _FOLDED_KINDS


def is_long(block: Block) -> bool:
    """Return whether a request or a summary is so long that only its start is shown at first."""
    return block.kind in ("user", "summary") and block.size > _LONG_BLOCK_CHARS


class _Excerpt(NamedTuple):
    """The part of a block's text that is shown, and the number of characters left out of it."""

    text: str
    omitted_before: int = 0
    omitted_after: int = 0


@dataclass(frozen=True, slots=True)
class BlockFormatter:
    width: int
    theme: ThemeStyles
    matcher: Matcher | None = None
    requests_are_markdown: bool = False
    folders: Folders = field(default_factory=Folders)
    shows_addresses: bool = True
    names: Mapping[str, str] = field(default_factory=dict)
    """Names that stand for ids in the summary of a call, while addresses are not shown."""
    draw: Draw = never_drawn
    pending_label: str = NO_RESULT
    mail: MailFinder = field(default_factory=MailFinder)
    person: str = ""
    """Who pushed the chat, if it is from the team's archive."""

    def round_lines(
        self, blocks: Sequence[Block], is_open: bool, dialogue: Dialogue | None = None
    ) -> list[Text]:
        """Format a round's summary, and then the files and the to-do list that it changed."""
        theme = self.theme
        summary = Text(f"{_fold_marker(is_open)}{format_round(blocks)}", theme.muted)
        summary.highlight_regex(r"\d+ failed", theme.error)
        lines = [self._heading(summary, blocks[0], address_is_optional=True)]
        if not is_open:
            lines += _indented(self._work_formatter.changed_files(blocks))
        if isinstance(dialogue, TodoList):
            heading = dialogue_heading(dialogue, theme, with_gist=not dialogue.is_new)
            lines.append(fit_width(Text.assemble("  ", heading), self.width))
            if dialogue.is_new:
                lines += self._checklist(dialogue)
        return lines

    def block_lines(
        self, block: Block, expanded: bool, dialogue: Dialogue | None = None
    ) -> list[Text]:
        """Format a block. `dialogue` is the plan, question or to-do list that it holds, if any."""
        if dialogue:
            return self._dialogue_lines(block, dialogue, expanded)
        if mail := self.mail.find(block):
            heading = self._heading(mail_heading(mail, self.theme), block)
            body = mail_body(mail, expanded, self.width, self.theme)
            return [heading, *self._highlight_matches(body)]
        if work := drawable_work(block):
            return self._work_lines(block, work, expanded)
        if starts_folded(block):
            heading = self._heading(self._foldable_label(block, expanded), block)
            body = self._unfolded_text(block) if expanded else self._nested_calls(block)
            return [heading, *body, *self._side_edit_lines(block, expanded)]
        name = speaker_label(block, self.person) or block.kind
        label = Text(name, self.theme.for_block_kind(block.kind))
        label.stylize("bold")
        return [self._heading(label, block), *self._message_body(block, expanded)]

    def _heading(self, label: Text, block: Block, address_is_optional: bool = False) -> Text:
        right = self._address_label(block)
        is_crowded = label.cell_len + right.cell_len >= self.width
        if address_is_optional and is_crowded and not block.dropped:
            right = Text()
        return left_and_right(label, right, self.width)

    def _address_label(self, block: Block) -> Text:
        address = Text(
            one_line(block.address, 60) if self.shows_addresses else "", self.theme.faint
        )
        if block.dropped:
            return Text.assemble(("not in the source ", self.theme.warning), address)
        return address

    # Requests, replies and summaries

    def _message_body(self, block: Block, expanded: bool) -> list[Text]:
        if is_long(block) and not expanded:
            lines = self._message_text(block, display_text(block)[:_LONG_BLOCK_CHARS])
            return self._preview_of_long_text(lines, block.size)
        excerpt = self._excerpt(block)
        return self._with_omission_notes(self._message_text(block, excerpt.text), excerpt)

    def _message_text(self, block: Block, text: str) -> list[Text]:
        # People seldom mean `*` or `__init__` as Markdown, so their requests stay as typed.
        if block.kind in ("reply", "summary") or self.requests_are_markdown:
            return self._highlight_matches(markdown_lines(text, self.width, self.theme, self.draw))
        if not text:
            return []
        return self._highlight_matches(plain_lines(text, self.width))

    def _preview_of_long_text(self, lines: list[Text], total_chars: int) -> list[Text]:
        note = Text(f"▸ {total_chars:,} characters in all", self.theme.muted)
        return [*lines[:_LONG_BLOCK_PREVIEW_LINES], note]

    # Blocks that start folded, such as tool calls and thinking

    def _foldable_label(self, block: Block, expanded: bool) -> Text:
        theme = self.theme
        label = Text(_fold_marker(expanded), theme.muted)
        tool = block.tool
        if tool is None:
            gist = "" if expanded else one_line(without_colour_codes(block.text[:2000]), self.width)
            return Text.assemble(label, (f"{block.kind} ", theme.muted), (gist, theme.faint))
        name = one_line(tool.name, 40)
        if block.failed:
            style = theme.warning if tool.cancelled else theme.error
            label.append(f"{name} {failure_word(tool)}", style)
        else:
            label.append(name, theme.code)
        if tool.child:
            label.append(" ↳ sub-agent", theme.lens)
        if tool.ms >= 1000:
            label.append(f" {format_duration(tool.ms)}", theme.faint)
        return label.append(f" {one_line(self._with_names(tool.gist), self.width)}", theme.muted)

    def _with_names(self, gist: str) -> str:
        if self.shows_addresses:
            return gist
        return re.sub(r"\w+", lambda word: self.names.get(word[0], word[0]), gist)

    def _nested_calls(self, block: Block) -> list[Text]:
        """List the last few tool calls that the block's program made."""
        theme = self.theme
        calls = block.tool.calls if block.tool else ()
        lines = []
        hidden_count = len(calls) - _MAX_NESTED_CALLS
        if hidden_count > 0:
            lines.append(Text(f"  │ … {hidden_count} before these", theme.faint))
        for call in calls[-_MAX_NESTED_CALLS:]:
            name = one_line(call.name, 40)
            label = (name, theme.code)
            if call.failed:
                style = theme.warning if call.cancelled else theme.error
                label = (f"{name} {failure_word(call)}", style)
            gist = (f" {one_line(self._with_names(call.gist), 100)}", theme.muted)
            lines.append(fit_width(Text.assemble(("  │ ", theme.faint), label, gist), self.width))
        return lines

    def _unfolded_text(self, block: Block) -> list[Text]:
        excerpt = self._excerpt(block)
        text = excerpt.text
        if block.tool and not excerpt.omitted_before:
            text = text.removeprefix(f"{block.tool.name}\n")  # The heading shows the name.
        if block.kind == "thinking":
            lines = markdown_lines(text, self.width - 2, self.theme, self.draw)
        else:
            lines = plain_lines(text, max(2, self.width - 2))
        lines = self._with_omission_notes(self._highlight_matches(lines), excerpt)
        return [Text.assemble(("│ ", self.theme.faint), line) for line in lines]

    # Edits and commands

    @property
    def _work_formatter(self) -> WorkFormatter:
        return WorkFormatter(max(2, self.width - 2), self.theme, self.folders, self.pending_label)

    def _side_edit_lines(self, block: Block, expanded: bool) -> list[Text]:
        """Format the edits that a program made, or that a person undid by refusing a run."""
        lines = self._work_formatter.edit_lines(side_edits(block), expanded)
        if lines and block.tool and block.tool.cancelled == "refused":
            lines.insert(0, Text("Its edits were undone:", self.theme.muted))
        return _indented(lines)

    def _work_lines(self, block: Block, work: Work, expanded: bool) -> list[Text]:
        formatter = self._work_formatter
        label_width = formatter.width - self._address_label(block).cell_len - 1
        label = formatter.label(block, work, expanded, label_width)
        marker = (_fold_marker(expanded), self.theme.muted)
        heading = self._heading(Text.assemble(marker, label), block)
        if not expanded:
            return [heading, *_indented(formatter.folded_lines(work))]
        body = formatter.unfolded_lines(block, work)
        lines = self._highlight_matches([heading, *_indented(body)])
        if self._match_is_only_in_call(block, " ".join(line.plain.rstrip() for line in lines)):
            return [heading, *self._unfolded_text(block)]
        return lines

    # Plans, questions and to-do lists

    def _dialogue_lines(self, block: Block, dialogue: Dialogue, expanded: bool) -> list[Text]:
        theme = self.theme
        if isinstance(dialogue, TodoList):
            shows_items = expanded or dialogue.is_new
            label = Text(_fold_marker(shows_items), theme.muted)
            label += dialogue_heading(dialogue, theme, with_gist=not shows_items)
            body = self._checklist(dialogue) if shows_items else []
        else:
            label = dialogue_heading(dialogue, theme, with_gist=False)
            body = self._plan_or_questions(dialogue, expanded)
        if expanded and self._match_is_only_in_call(block, dialogue_text(dialogue)):
            body += self._unfolded_text(block)
        return [self._heading(label, block), *body]

    def _checklist(self, todos: TodoList) -> list[Text]:
        lines = dialogue_body(todos, max(2, self.width - 2), self.theme)
        return _indented(self._highlight_matches(lines))

    def _plan_or_questions(self, dialogue: Dialogue, expanded: bool) -> list[Text]:
        plan_chars = 0
        if isinstance(dialogue, Plan):
            plan_chars = len(dialogue.markdown)
            dialogue = replace(dialogue, markdown=dialogue.markdown[:_MAX_SHOWN_CHARS])
        lines = self._highlight_matches(dialogue_body(dialogue, self.width, self.theme, self.draw))
        if plan_chars > _LONG_BLOCK_CHARS and not expanded:
            return self._preview_of_long_text(lines, plan_chars)
        if plan_chars > _MAX_SHOWN_CHARS:
            lines.append(omission_note(plan_chars - _MAX_SHOWN_CHARS, self.theme))
        return lines

    def _match_is_only_in_call(self, block: Block, drawn_text: str) -> bool:
        """Return whether the search matches the raw tool call, but not the text that is drawn."""
        if self.matcher is None:
            return False
        if self.matcher.spans(drawn_text[:_MAX_SHOWN_CHARS], 1):
            return False
        return bool(self.matcher.spans(block.text, 1))

    # Very long text, and search matches

    def _excerpt(self, block: Block) -> _Excerpt:
        """Return the whole text or, for a very long block, the part around the first match."""
        if block.size <= _MAX_SHOWN_CHARS:
            return _Excerpt(display_text(block))
        text = block.text
        spans = self.matcher.spans(text, 1) if self.matcher else []
        match_start = spans[0][0] if spans else 0
        start = 0
        if match_start > _MAX_SHOWN_CHARS - _CHARS_BEFORE_MATCH:
            start = match_start - _CHARS_BEFORE_MATCH
        stop = start + _MAX_SHOWN_CHARS
        shown = display_text(Block(block.kind, text[start:stop]))
        return _Excerpt(shown, omitted_before=start, omitted_after=max(0, len(text) - stop))

    def _with_omission_notes(self, lines: list[Text], excerpt: _Excerpt) -> list[Text]:
        if excerpt.omitted_before:
            lines = [omission_note(excerpt.omitted_before, self.theme), *lines]
        if excerpt.omitted_after:
            lines = [*lines, omission_note(excerpt.omitted_after, self.theme)]
        return lines

    def _highlight_matches(self, lines: list[Text]) -> list[Text]:
        """Style the search matches in place. A phrase may be wrapped, so all lines are joined."""
        if self.matcher is None:
            return lines
        texts = [line.plain.rstrip() for line in lines]
        spans = self.matcher.spans(" ".join(texts))
        offset = 0
        for line, text in zip(lines, texts, strict=True):
            for start, stop in spans:
                if start < offset + len(text) and stop > offset:
                    line.stylize(self.theme.match, max(0, start - offset), stop - offset)
            offset += len(text) + 1
        return lines


def _indented(lines: list[Text]) -> list[Text]:
    return [Text.assemble("  ", line) for line in lines]


def _fold_marker(is_open: bool) -> str:
    return "▾ " if is_open else "▸ "
