"""Formats the chat's header: the checkout, the model, the cost and the context used."""

from pathlib import Path
from typing import NamedTuple

from rich.text import Text

from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.cost import format_dollars
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.stats import short_number
from fieldterm.chatlog.text import one_line
from fieldterm.screens.theme import ThemeStyles

_NEARLY_FULL = 0.8
_MIN_MODEL_WIDTH = 12
_SEPARATOR = " · "


class ChatUsage(NamedTuple):
    cost: float = 0.0
    """In US dollars, over every branch and sub-agent, since a rewind gives no money back."""
    context_tokens: int = 0
    """The size of this branch's latest request and its reply."""


def chat_usage(tree: LogTree) -> ChatUsage:
    cost = sum(node.usage.cost for node in tree.nodes() if node.usage)
    cost += sum(child.cost for child in tree.children.values())
    for entry in reversed(tree.path_to(tree.head)):
        if usage := entry.node.usage:
            tokens = usage.input + usage.cache_read + usage.cache_write + usage.output
            return ChatUsage(cost, tokens)
    return ChatUsage(cost)


def checkout_label(scope: Scope) -> str:
    return f"{_SEPARATOR}in {one_line(Path(scope.root).name, 20)}/"


def model_and_usage(
    model: str, usage: ChatUsage, window: int, width: int, theme: ThemeStyles
) -> Text:
    """Leave out what is not known. The model's name is shortened to fit in `width`."""
    figures = Text()
    if usage.cost:
        figures.append(_SEPARATOR + format_dollars(usage.cost))
    if usage.context_tokens and window:
        share = usage.context_tokens / window
        percent = "<1%" if share < 0.01 else f"{share:.0%}"
        figures.append(_SEPARATOR)
        figures.append(f"context {percent}", theme.warning if share >= _NEARLY_FULL else None)
    elif usage.context_tokens:
        figures.append(f"{_SEPARATOR}context {short_number(usage.context_tokens)} tokens")

    model_width = max(_MIN_MODEL_WIDTH, width - figures.cell_len)
    if len(model) > model_width:
        model = model.rpartition("/")[2]
    return Text.assemble(one_line(model or "no model", model_width), figures, style=theme.muted)
