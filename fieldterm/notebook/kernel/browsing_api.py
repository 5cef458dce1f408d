"""`state_tree` and `slide_show`, with which a box offers the person something to browse.

These names are public: see docs/state-trees.md and docs/slides.md.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from .json_values import to_json_value
from .registration import Function, SendMessage, register_function, validate_name

_NAME_PATTERN = r"\w[\w-]{0,63}"
_STATE_SECONDS = 15
_CUE_SECONDS = 120
_SLIDE_KEYS = {"id", "title", "markdown", "section", "cues", "checkpoint"}


async def _result_of(function: Function, *arguments: Any) -> Any:
    result = function(*arguments)
    return await result if inspect.isawaitable(result) else result


def _require_functions(*functions: Any) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"a function is needed here, not {function!r}")


def _refuse_other_keys(given: Mapping[str, Any], known: set[str], owner: str) -> None:
    if unknown := set(given) - known:
        raise ValueError(f"{owner} has {', '.join(sorted(known))}, and no {unknown.pop()!r}")


def browsing_globals(send: SendMessage) -> dict[str, Any]:
    """Return this module's global names for box code."""

    def state_tree(
        name: str, label: str, read: Function, inspect: Function, fork: Function | None = None
    ) -> None:
        """Offer a history of the box's own, which the person and the agent can browse.

        `read()` gives a dict for each state: `id`, and optionally `parent`, `title` and `current`.
        `inspect(id)` describes one. `fork(id, name)` starts a new branch from one.
        """
        validate_name(name, _NAME_PATTERN)
        functions = {"read": read, "inspect": inspect, **({"fork": fork} if fork else {})}
        _require_functions(*functions.values())

        async def call(action: str, *arguments: Any) -> Any:
            result = await _result_of(functions[action], *arguments)
            return list(result) if action == "read" else result

        details = {"label": str(label), "can_fork": "fork" in functions}
        register_function(send, "state_tree", call, _STATE_SECONDS, name=name, details=details)

    def slide_show(
        name: str, slides: Iterable[Mapping[str, Any]], reset: Function | None = None
    ) -> None:
        """Offer a live show. A slide is a dict with a `title`, `markdown` and `cues`.

        A cue is Markdown, or a dict with `markdown` and a function `run`. `reset(id)` is called
        when the show goes back to the checkpoint, with that slide's id.
        """
        validate_name(name, _NAME_PATTERN)
        _require_functions(*([reset] if reset else []))
        functions: dict[tuple[int, int], Function] = {}
        described = []
        for number, slide in enumerate(slides):
            _refuse_other_keys(slide, _SLIDE_KEYS, "a slide")
            cues = []
            for step, given in enumerate(slide.get("cues", ()), 1):
                cue: Mapping[str, Any] = {"markdown": given} if isinstance(given, str) else given
                _refuse_other_keys(cue, {"markdown", "run"}, "a cue")
                if "run" in cue:
                    _require_functions(cue["run"])
                    functions[number, step] = cue["run"]
                cues.append({"markdown": cue.get("markdown", ""), "box": "run" in cue})
            described.append({"id": str(number), "title": "", **slide, "cues": cues})

        async def call(slide: int, step: int) -> None:
            """Step 0 has no cue, and stands for a reset to that slide."""
            if step:
                await _result_of(functions[slide, step])
            elif reset:
                await _result_of(reset, described[slide]["id"])

        details = {"slides": to_json_value(described, strict=True)}
        register_function(send, "slide_show", call, _CUE_SECONDS, name=name, details=details)

    return {"state_tree": state_tree, "slide_show": slide_show}
