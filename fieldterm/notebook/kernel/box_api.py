"""The names that every box has without an import. They are public: see docs/boxes.md."""

from __future__ import annotations

import asyncio
import math
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from .agent_api import Tell, agent_names
from .display import Shown, table_entry
from .scopes import box_scope

Ask = Callable[..., Any]
_MOST_POINTS = 2000


class Record(dict[str, Any]):
    """A dict whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no '{name}' here; there is {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return list(self)


class Archive:
    """Your chats, read-only. Each method gives a list of records."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def chats(self, sub_agents: bool = False) -> list[Record]:
        """Newest first."""
        return self._records("chats", sub_agents=sub_agents)

    def search(self, query: str, limit: int | None = 20) -> list[Record]:
        """Best first, in the language of `fieldterm search`. A limit of None gives every hit."""
        return self._records("search", query=query, limit=limit)

    def read(self, chat: str, range: str | None = None) -> list[Record]:
        """The blocks of a range, or of the current branch."""
        return self._records("read", chat=chat, span=range)

    def lenses(self, chat: str | None = None) -> list[Record]:
        return self._records("lenses", chat=chat)

    def lens(self, chat: str, name: str) -> list[Record]:
        """A lens's blocks, each with the sources that it cites."""
        return self._records("lens", chat=chat, name=name)

    def _records(self, service: str, **arguments: Any) -> list[Record]:
        records = [Record(fields) for fields in self._ask(service, **arguments)]
        for record in records:
            for key in record.keys() & {"time", "created", "updated"}:
                record[key] = datetime.fromtimestamp(record[key]) if record[key] else None
        return records


def markdown(text: str) -> Shown:
    """Text to be shown as Markdown."""
    return Shown(text=str(text), form="markdown")


def chart(data: Any, kind: str = "bar", title: str = "") -> Shown:
    """A chart drawn in the terminal, of `{x: y}`, a list of y, or `{name: either of those}`."""
    if kind not in ("bar", "line", "scatter"):
        raise ValueError(f"kind is 'bar', 'line' or 'scatter', not {kind!r}")
    points = _points(data)
    several = points and all(hasattr(values, "__len__") for values in points.values())
    lines = (
        {str(name): _points(values) for name, values in points.items()} if several else {"": points}
    )
    xs = list(dict.fromkeys(x for line in lines.values() for x in line))
    xs = xs[:: math.ceil(len(xs) / _MOST_POINTS) or 1]
    series = {name: [_number(line.get(x)) for x in xs] for name, line in lines.items()}
    numeric = all(hasattr(x, "__float__") and _number(x) is not None for x in xs)
    axis = [float(x) if numeric else str(x) for x in xs]
    plain = table_entry([title, *series], zip(axis, *series.values()), len(xs))
    drawn = {"kind": kind, "x": axis, "series": series, "title": str(title)}
    return Shown(text=plain["text"].lstrip("\n"), chart=drawn)


def _points(data: Any) -> Mapping[Any, Any]:
    return dict(data.items() if hasattr(data, "items") else enumerate(data))


def _number(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def on_stop(function: Callable[[], object]) -> Callable[[], object]:
    """Call this when the box is stopped, run again or deleted. Works as a decorator."""
    box_scope().hooks.append(function)
    return function


def every(seconds: float, function: Callable[[], object]) -> asyncio.Task[None]:
    """Call a function now and at each interval, while the box is launched."""

    async def repeat() -> None:
        while True:
            if hasattr(result := function(), "__await__"):
                await result
            await asyncio.sleep(seconds)

    return box_scope().start(repeat())


@lru_cache(maxsize=8)
def _session(path: str, modified: float) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def _located(model: str | os.PathLike[str]) -> str:
    """The engine has another working folder."""
    path = Path(model).expanduser()
    return str(path.absolute()) if path.exists() else str(model)


def box_names(ask: Ask, show: Callable[[Any, str, str], None], tell: Tell) -> dict[str, Any]:
    def display(value: Any, channel: str = "") -> None:
        """Show a value. With a channel, it replaces what was last shown on that channel."""
        show(value, "display", str(channel))

    def onnx_session(model: str | os.PathLike[str], download: bool = False) -> Any:
        """An onnxruntime session for a file, a folder or a Hugging Face name, loaded once."""
        path = _located(model)
        if os.path.isdir(path) and len(inside := list(Path(path).rglob("*.onnx"))) == 1:
            path = str(inside[0])
        elif not (os.path.isfile(path) or path.endswith(".onnx")):
            path = ask("network", model=path, download=download)
        return _session(path, os.path.getmtime(path))

    def embed(texts: Iterable[str], model: str | None = None, download: bool = False) -> Any:
        """A unit vector for each text: a numpy array, or lists in a Python that has no numpy."""
        listed = [texts] if isinstance(texts, str) else [str(text) for text in texts]
        vectors = ask("embed", texts=listed, model=model and _located(model), download=download)
        try:
            import numpy
        except ImportError:
            return vectors
        return numpy.array(vectors, dtype="float32")

    functions = display, markdown, chart, on_stop, every, onnx_session, embed
    named = {function.__name__: function for function in functions}
    return {"archive": Archive(ask), **named, **agent_names(tell)}
