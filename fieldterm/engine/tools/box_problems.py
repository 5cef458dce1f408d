"""Finds the problems in a box's code without running it."""

import ast
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pyflakes import checker, messages  # type: ignore[import-untyped]

from fieldterm.notebook.kernel.box_api import box_globals
from fieldterm.notebook.kernel.magic_syntax import MAGICS_NAME, parse_box
from fieldterm.notebook.kernel.study_api import study_globals

_FILENAME = "<box>"
_UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal)
# A child may use an import, and a box may await at its top level. `compile` finds a stray yield.
_FINE_IN_A_BOX = (
    messages.UnusedImport,
    messages.YieldOutsideFunction,
    messages.ImportStarUsed,
    messages.ImportStarUsage,
)


class Problem(NamedTuple):
    """The line and the column count from 1."""

    line: int
    column: int
    severity: str
    message: str


def find_problems(code: str, ancestors: Iterable[str], variables: Iterable[str]) -> list[Problem]:
    """`ancestors` is their code, and `variables` the names that their runs have left."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = parse_box(code, _FILENAME)
            compile(tree, _FILENAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        return [Problem(error.lineno or 1, error.offset or 1, "error", error.msg)]
    except (ValueError, RecursionError, MemoryError) as error:
        return [Problem(1, 1, "error", f"it cannot be parsed: {error}")]

    known = {MAGICS_NAME, *box_globals(print, print, print), *study_globals(print), *variables}
    names_are_known = True
    for source in ancestors:
        with suppress(SyntaxError, ValueError, RecursionError):
            module_scope = checker.Checker(parse_box(source, _FILENAME)).deadScopes[-1]
            known.update(module_scope)
            names_are_known &= not module_scope.importStarred

    lines = code.split("\n")
    problems = []
    for found in checker.Checker(tree, builtins=known).messages:
        is_undefined = isinstance(found, _UNDEFINED)
        if isinstance(found, _FINE_IN_A_BOX) or (is_undefined and not names_are_known):
            continue
        line = lines[min(found.lineno, len(lines)) - 1]
        column = len(line.encode()[: found.col].decode(errors="ignore")) + 1  # ast counts bytes.
        severity = "error" if is_undefined else "warning"
        problems.append(Problem(found.lineno, column, severity, found.message % found.message_args))
    return sorted(problems)
