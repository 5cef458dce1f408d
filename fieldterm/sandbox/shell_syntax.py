"""The programs and redirections of a shell command, found without running it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_WRITE_OPERATORS = {">", ">>", ">|", "&>", "&>>", ">&"}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\\n])')


class Command(Struct, frozen=True):
    """One simple command. Its words have lost their quotes, but `$x` and `~` stay as written."""

    words: tuple[str, ...]
    piped_from: tuple["Command", ...] = ()
    """The commands before it in its pipeline."""
    substituted: tuple["Command", ...] = ()
    """The commands inside its words and redirections, by `$(…)`, backticks or `<(…)`."""
    function: str = ""
    """The name of the function in whose body it stands."""

    @property
    def program(self) -> str:
        """The first word without its folder."""
        return self.words[0].rpartition("/")[2]

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]


class Redirection(Struct, frozen=True):
    path: str
    writes: bool


class Script(Struct, frozen=True):
    commands: tuple[Command, ...]
    """All of them, however deeply nested, in the order of the text."""
    redirections: tuple[Redirection, ...]
    """Those that name a file, so not `2>&1`."""
    understood: bool
    """False if the text has a syntax error, or is nested too deeply to follow."""


def parse(text: str) -> Script:
    from tree_sitter import Parser

    parser, source = Parser(_bash()), text.encode(errors="replace")
    root = parser.parse(source).root_node
    if root.has_error and b"<>" in source:  # The grammar lacks this operator, which is a write.
        root = parser.parse(source.replace(b"<>", b">>")).root_node
    nodes = list(_descendants(root))
    found = [_redirection(node) for node in nodes if node.type == "file_redirect"]
    redirections = tuple(redirection for redirection in found if redirection)
    understood = not root.has_error
    try:
        return Script(_CommandFinder(nodes).within(root), redirections, understood)
    except RecursionError:
        return Script((), redirections, understood=False)


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _CommandFinder:
    def __init__(self, nodes: list["Node"]) -> None:
        # `Node.parent` searches down from the root, which is slow in a long chain of `&&`.
        self._parents = {child.id: node for node in nodes for child in node.children}
        self._built: dict[int, Command] = {}

    def within(self, *roots: "Node") -> tuple[Command, ...]:
        nodes = (node for root in roots for node in _descendants(root))
        commands = (self._command(node) for node in nodes if node.type == "command")
        return tuple(command for command in commands if command.words)

    def _command(self, node: "Node") -> Command:
        if node.id not in self._built:
            self._built[node.id] = self._build(node)
        return self._built[node.id]

    def _build(self, node: "Node") -> Command:
        redirects = _redirects_after(node)
        words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        parts = list(node.children)
        for redirect in redirects:
            # What follows `<<END` on its line is not part of the redirection.
            following = redirect.children_by_field_name("right")
            following += [child for child in redirect.children if child.type == "pipeline"]
            parts += [child for child in redirect.children if child not in following]
            # The grammar takes the `b` of `rm > log b` for a second destination.
            words += redirect.children_by_field_name("destination")[1:]
        return Command(
            words=tuple(_unquoted(word) for word in words if not word.is_missing),
            piped_from=self.within(*_earlier_stages(node, self._parents)),
            substituted=self.within(*parts),
            function=_enclosing_function(node, self._parents),
        )


def _descendants(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(node.children)


def _redirects_after(command: "Node") -> list["Node"]:
    """The grammar hangs a last command's redirections on its whole pipeline or list."""
    node = command
    while node.parent and node.parent.type in ("pipeline", "list") and not node.next_sibling:
        node = node.parent
    if node.parent and node.parent.type == "redirected_statement":
        return [child for child in node.parent.children if child.type.endswith("_redirect")]
    return []


def _earlier_stages(node: "Node", parents: dict[int, "Node"]) -> list["Node"]:
    stages: list[Node] = []
    while parent := parents.get(node.id):
        if parent.type == "pipeline":
            stages[:0] = [stage for stage in parent.children if stage.end_byte <= node.start_byte]
        elif parent.type == "heredoc_redirect" and node.type == "pipeline" and parent.parent:
            # In `a <<END | b`, the grammar puts `| b` inside the redirection.
            stages[:0] = parent.parent.children_by_field_name("body")
        node = parent
    return stages


def _enclosing_function(node: "Node", parents: dict[int, "Node"]) -> str:
    while parent := parents.get(node.id):
        if parent.type == "function_definition" and (name := parent.child_by_field_name("name")):
            return _text(name)
        node = parent
    return ""


def _redirection(node: "Node") -> Redirection | None:
    destination = node.child_by_field_name("destination")
    if destination is None or destination.type == "process_substitution":
        return None
    operator = next(child.type for child in node.children if not child.is_named)
    path = _unquoted(destination)
    if operator in (">&-", "<&-") or (operator in (">&", "<&") and re.fullmatch(r"\d*-?", path)):
        return None
    return Redirection(path, writes=operator in _WRITE_OPERATORS)


def _unquoted(node: "Node") -> str:
    text = _text(node)
    if node.type in ("command_name", "concatenation"):
        return "".join(map(_unquoted, node.children))
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "ansi_c_string":
        return text[2:-1]
    if node.type == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
    if node.type == "word":
        return _ESCAPE.sub(r"\1", text)
    return text


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
