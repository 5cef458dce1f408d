"""How a block or a round looks: a heading with its address, and what is shown of its text."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from rich.text import Text

from fieldterm.chatlog.dialogue import Dialogue, Plan, TodoList, dialogue_text
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import format_duration, format_round
from fieldterm.chatlog.search.matcher import Matcher
from fieldterm.chatlog.text import display_text, one_line, without_colour_codes
from fieldterm.screens.theme import ThemeStyles
from fieldterm.screens.widgets.canvas import fitted, spread
from fieldterm.screens.widgets.dialogue_lines import dialogue_body, dialogue_heading
from fieldterm.screens.widgets.markdown import markdown_lines, plain_lines

LABELS = {"user": "you", "queued": "you, queued"}
_FOLDED_KINDS = frozenset({"tool", "thinking", "context", "status", "build"})
# Laying out more than this would make a key feel slow. The pager has the whole text.
_SHOWN_CHARS = 20_000
_LONG_CHARS, _LONG_LINES = 6000, 12
_NESTED_SHOWN = 6


def starts_folded(block: Block) -> bool:
    return block.kind in _FOLDED_KINDS


def is_long(block: Block) -> bool:
    """A pasted file or a compaction summary, which would bury the conversation."""
    return block.kind in ("user", "summary") and block.size > _LONG_CHARS


@dataclass(frozen=True, slots=True)
class BlockPainter:
    width: int
    ink: ThemeStyles
    matcher: Matcher | None = None
    requests_are_markdown: bool = False

    def round(
        self, blocks: Sequence[Block], is_open: bool, todos: Dialogue | None = None
    ) -> list[Text]:
        ink = self.ink
        line = Text(f"{'▾' if is_open else '▸'} {format_round(blocks)}", ink.muted)
        line.highlight_regex(r"\d+ failed", ink.error)
        lines = [self._heading(line, blocks[0], optional_address=True)]
        if isinstance(todos, TodoList):
            heading = dialogue_heading(todos, ink, with_gist=not todos.is_new)
            lines.append(fitted(Text.assemble("  ", heading), self.width))
            lines += self._checklist(todos) if todos.is_new else []
        return lines

    def block(self, block: Block, expanded: bool, dialogue: Dialogue | None = None) -> list[Text]:
        if dialogue:
            return self._dialogue(block, dialogue, expanded)
        if starts_folded(block):
            heading = self._heading(self._folded_label(block, expanded), block)
            return [heading, *(self._details(block) if expanded else self._nested_calls(block))]
        label = Text(LABELS.get(block.kind, block.kind), self.ink.of_kind(block.kind))
        label.stylize("bold")
        body = self._body(block, expanded)
        if is_long(block) and not expanded:
            body[_LONG_LINES:] = [Text(f"▸ {block.size:,} characters in all", self.ink.muted)]
        return [self._heading(label, block), *body]

    def _dialogue(self, block: Block, dialogue: Dialogue, expanded: bool) -> list[Text]:
        ink = self.ink
        if isinstance(dialogue, TodoList):
            is_listed = expanded or dialogue.is_new
            label = Text("▾ " if is_listed else "▸ ", ink.muted)
            label += dialogue_heading(dialogue, ink, with_gist=not is_listed)
            body = self._checklist(dialogue) if is_listed else []
        else:
            label = dialogue_heading(dialogue, ink, with_gist=False)
            body = self._plan_or_questions(dialogue, expanded)
        if expanded and self._matches_only_the_call(block, dialogue):
            body += self._details(block)
        return [self._heading(label, block), *body]

    def _checklist(self, todos: TodoList) -> list[Text]:
        lines = dialogue_body(todos, max(2, self.width - 2), self.ink)
        return [Text.assemble("  ", line) for line in self._highlighted(lines)]

    def _plan_or_questions(self, dialogue: Dialogue, expanded: bool) -> list[Text]:
        """A long plan is cut short like a long paste, until it is unfolded."""
        size = len(dialogue.markdown) if isinstance(dialogue, Plan) else 0
        if isinstance(dialogue, Plan):
            dialogue = replace(dialogue, markdown=dialogue.markdown[:_SHOWN_CHARS])
        lines = self._highlighted(dialogue_body(dialogue, self.width, self.ink))
        if size > _LONG_CHARS and not expanded:
            lines[_LONG_LINES:] = [Text(f"▸ {size:,} characters in all", self.ink.muted)]
        elif size > _SHOWN_CHARS:
            lines += self._left_out(size - _SHOWN_CHARS)
        return lines

    def _matches_only_the_call(self, block: Block, dialogue: Dialogue) -> bool:
        """Whether what is sought is in a part of the call that is not otherwise drawn."""
        if self.matcher is None or self.matcher.spans(dialogue_text(dialogue)[:_SHOWN_CHARS], 1):
            return False
        return bool(self.matcher.spans(block.text, 1))

    def _heading(self, label: Text, block: Block, optional_address: bool = False) -> Text:
        right = Text(one_line(block.address, 60), self.ink.faint)
        if block.dropped:
            right = Text.assemble(("not in the source ", self.ink.warning), right)
        elif optional_address and label.cell_len + right.cell_len >= self.width:
            right = Text()
        return spread(label, right, self.width)

    def _folded_label(self, block: Block, expanded: bool) -> Text:
        ink, tool = self.ink, block.tool
        label = Text("▾ " if expanded else "▸ ", ink.muted)
        if tool is None:
            gist = "" if expanded else one_line(without_colour_codes(block.text[:2000]), self.width)
            return Text.assemble(label, (f"{block.kind} ", ink.muted), (gist, ink.faint))
        label.append(one_line(tool.name, 40), ink.error if block.failed else ink.code)
        label.append(" failed" * block.failed, ink.error)
        label.append(" ↳ sub-agent" * bool(tool.child), ink.lens)
        label.append(f" {format_duration(tool.ms)}" * (tool.ms >= 1000), ink.faint)
        return label.append(f" {one_line(tool.gist, self.width)}", ink.muted)

    def _nested_calls(self, block: Block) -> list[Text]:
        """The last few that a program made."""
        calls, ink = block.tool.calls if block.tool else (), self.ink
        earlier = len(calls) - _NESTED_SHOWN
        lines = [Text(f"  │ … {earlier} before these", ink.faint)] if earlier > 0 else []
        for call in calls[-_NESTED_SHOWN:]:
            name = one_line(call.name, 40) + " failed" * call.failed
            line = Text.assemble(
                ("  │ ", ink.faint), (name, ink.error if call.failed else ink.code)
            )
            lines.append(fitted(line.append(f" {one_line(call.gist, 100)}", ink.muted), self.width))
        return lines

    def _details(self, block: Block) -> list[Text]:
        text, before, after = self._window(block)
        if block.tool and not before:
            text = text.removeprefix(f"{block.tool.name}\n")
        if block.kind == "thinking":
            lines = markdown_lines(text, self.width - 2, self.ink)
        else:
            lines = plain_lines(text, max(2, self.width - 2))
        lines = [*before, *self._highlighted(lines), *after]
        return [Text.assemble(("│ ", self.ink.faint), line) for line in lines]

    def _body(self, block: Block, expanded: bool) -> list[Text]:
        text, before, after = self._window(block)
        if is_long(block) and not expanded:
            text, before = display_text(block)[:_LONG_CHARS], []
        # People seldom mean `*` or `__init__` as Markdown, so their words stay as typed.
        as_typed = block.kind != "reply" and block.kind != "summary"
        if as_typed and not self.requests_are_markdown:
            lines = plain_lines(text, self.width) if text else []
        else:
            lines = markdown_lines(text, self.width, self.ink)
        return [*before, *self._highlighted(lines), *after]

    def _window(self, block: Block) -> tuple[str, list[Text], list[Text]]:
        """The text to show, around the first match, with a note for each part left out."""
        if block.size <= _SHOWN_CHARS:
            return display_text(block), [], []
        text = block.text
        spans = self.matcher.spans(text, 1) if self.matcher else []
        at = spans[0][0] if spans else 0
        start = at - 500 if at > _SHOWN_CHARS - 500 else 0
        stop = start + _SHOWN_CHARS
        shown = display_text(Block(block.kind, text[start:stop]))
        return shown, self._left_out(start), self._left_out(len(text) - stop)

    def _left_out(self, count: int) -> list[Text]:
        words = f"… {count:,} more characters; p shows the whole block"
        return [Text(words, self.ink.warning)] if count > 0 else []

    def _highlighted(self, lines: list[Text]) -> list[Text]:
        """Matched over all the lines at once, since a phrase may be wrapped."""
        if self.matcher is None:
            return lines
        plain = [line.plain.rstrip() for line in lines]
        spans, start = self.matcher.spans(" ".join(plain)), 0
        for line, text in zip(lines, plain, strict=True):
            for first, last in spans:
                if first < start + len(text) and last > start:
                    line.stylize(self.ink.match, max(0, first - start), last - start)
            start += len(text) + 1
        return lines
