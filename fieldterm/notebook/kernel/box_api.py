"""The names that every box has without an import. They are public: see docs/boxes.md."""

from __future__ import annotations

import asyncio
import importlib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from .agent_api import agent_globals
from .browsing_api import browsing_globals
from .display import DisplayData, table_data
from .json_values import Record
from .log_channels import Log
from .registration import SendMessage
from .scopes import require_scope
from .tables import from_rows

CallService = Callable[..., Any]
"""Calls one of the engine's services (runs/services.py) by name, with keyword arguments."""
ShowValue = Callable[[Any, str, str], None]
"""Adds a value to the box's output, given the value, the entry's kind and its channel."""

_MAX_CHART_POINTS = 2000
_TIME_KEYS = {"time", "created", "updated"}


class Archive:
    """Your chats, read-only. Each method returns a list of records."""

    def __init__(self, call_service: CallService) -> None:
        self._call_service = call_service

    def chats(self, sub_agents: bool = False) -> list[Record]:
        """List the chats, newest first."""
        return self._records("chats", sub_agents=sub_agents)

    def search(self, query: str, limit: int | None = 20) -> list[Record]:
        """Search as `fieldterm search` does, best hit first. A limit of None gives every hit."""
        return self._records("search", query=query, limit=limit)

    def read(self, chat: str, range: str | None = None) -> list[Record]:
        """Read the blocks of a range, or of the chat's current branch."""
        return self._records("read", chat=chat, span=range)

    def lenses(self, chat: str | None = None) -> list[Record]:
        """List the lenses of one chat, or of all chats."""
        return self._records("lenses", chat=chat)

    def lens(self, chat: str, name: str) -> list[Record]:
        """Read a lens's blocks, each with the sources that it cites."""
        return self._records("lens", chat=chat, name=name)

    def costs(self) -> list[Record]:
        """List what was spent, in US dollars, by chat, model and quarter of an hour."""
        return self._records("costs")

    def tool_calls(self, chats: int | None = 300) -> list[Record]:
        """List the tool calls in this many of the newest chats and sub-agents, or in all."""
        return self._records("tool_calls", chats=chats)

    def edits(self, chats: int | None = 300) -> list[Record]:
        """List the edits to files in this many of the newest chats and sub-agents, or in all."""
        return self._records("edits", chats=chats)

    def corrections(self, chats: int | None = 300) -> list[Record]:
        """List where you corrected the agent, in this many of the newest chats, or in all."""
        return self._records("corrections", chats=chats)

    def _records(self, service: str, **arguments: Any) -> list[Record]:
        records = [Record(fields) for fields in self._call_service(service, **arguments)]
        for record in records:
            for key in record.keys() & _TIME_KEYS:
                record[key] = datetime.fromtimestamp(record[key]) if record[key] else None
        return records


def markdown(text: str) -> DisplayData:
    """Return a value that is shown as Markdown."""
    return DisplayData(text=str(text), form="markdown")


def chart(data: Any, kind: str = "bar", title: str = "") -> DisplayData:
    """Return a terminal chart of `{x: y}`, a list of y values, or `{name: either of those}`."""
    if kind not in ("bar", "line", "scatter"):
        raise ValueError(f"kind is 'bar', 'line' or 'scatter', not {kind!r}")
    points_by_series = _points_by_series(data)
    xs = list(dict.fromkeys(x for points in points_by_series.values() for x in points))
    if len(xs) > _MAX_CHART_POINTS:
        xs = xs[:: math.ceil(len(xs) / _MAX_CHART_POINTS)]
    series = {
        name: [_finite_or_none(points.get(x)) for x in xs]
        for name, points in points_by_series.items()
    }
    is_numeric = all(hasattr(x, "__float__") and _finite_or_none(x) is not None for x in xs)
    axis = [float(x) if is_numeric else str(x) for x in xs]
    as_table = table_data(from_rows([title, *series], list(zip(axis, *series.values()))))
    return DisplayData(
        text=as_table["text"].lstrip("\n"),
        chart={"kind": kind, "x": axis, "series": series, "title": str(title)},
    )


def _points_by_series(data: Any) -> dict[str, Mapping[Any, Any]]:
    """Return `{series name: {x: y}}`. A single series has an empty name."""
    items = _as_mapping(data)
    if items and all(hasattr(value, "__len__") for value in items.values()):
        return {str(name): _as_mapping(values) for name, values in items.items()}
    return {"": items}


def _as_mapping(data: Any) -> Mapping[Any, Any]:
    return dict(data.items() if hasattr(data, "items") else enumerate(data))


def _finite_or_none(value: Any) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def asset(name: str) -> Path:
    """Return the path of a file or a folder in the document's `files/`, where kits put theirs."""
    return Path(os.environ["FIELDTERM_ASSETS"], name)


def on_stop(function: Callable[[], object]) -> Callable[[], object]:
    """Call a function when the box is stopped, run again or deleted. It works as a decorator."""
    require_scope().stop_callbacks.append(function)
    return function


def every(seconds: float, function: Callable[[], object]) -> asyncio.Task[None]:
    """Call a function now and at each interval, while the box is launched."""

    async def repeat() -> None:
        while True:
            result = function()
            if hasattr(result, "__await__"):
                await result
            await asyncio.sleep(seconds)

    return require_scope().start(repeat())


def _compute(module: str) -> Any:
    """Import a module of the compute library, which compute_import.py offers to any Python."""
    return importlib.import_module(f"fieldterm.compute.{module}")


def _absolute_if_path(model: str | os.PathLike[str]) -> str:
    """Make a path absolute, since the engine has another working folder. Leave a name alone."""
    path = Path(model).expanduser()
    return str(path.absolute()) if path.exists() else str(model)


def box_globals(call_service: CallService, show: ShowValue, send: SendMessage) -> dict[str, Any]:
    """Return the global names for box code, including those that extend the agent."""

    def display(value: Any, channel: str = "") -> None:
        """Show a value. With a channel, it replaces what was last shown on that channel."""
        show(value, "display", str(channel))

    def model_file(model: str | os.PathLike[str], file: str, download: bool = False) -> Path:
        """Return the path of a file of a model, which is a folder or a Hugging Face name."""
        if Path(model).expanduser().exists():
            return Path(_compute("model_files").find_file(model, file))
        names = {"model": str(model), "file": str(file)}
        path = call_service("model_file", **names, download=False)
        if path is None and download:
            display(f"Downloading {file} of {model}…", "download")
            path = call_service("model_file", **names, download=True)
            display(f"Downloaded {file} of {model}.", "download")
        if path is None:
            raise FileNotFoundError(
                f"{file} of {model} is not on this machine. Pass download=True to fetch it."
            )
        return Path(path)

    def onnx_session(
        model: str | os.PathLike[str],
        download: bool = False,
        *,
        file: str | None = None,
        sha256: str | None = None,
        provider: str = "auto",
        threads: int = 0,
        inter_threads: int = 0,
    ) -> Any:
        """Return a cached onnxruntime session for a file, a folder or a Hugging Face name."""
        path = _absolute_if_path(model if file is None else model_file(model, file, download))
        files_inside = list(Path(path).rglob("*.onnx")) if os.path.isdir(path) else []
        if len(files_inside) == 1:
            path = str(files_inside[0])
        elif not (os.path.isfile(path) or path.endswith(".onnx")):
            path = call_service("onnx_path", model=path, download=download)
        return _compute("onnx_sessions").sessions.open(
            path, sha256=sha256, provider=provider, threads=threads, inter_threads=inter_threads
        )

    def embed(texts: Iterable[str], model: str | None = None, download: bool = False) -> Any:
        """Return a unit vector for each text, as a numpy array, or as lists without numpy."""
        text_list = [texts] if isinstance(texts, str) else [str(text) for text in texts]
        if model:
            model = _absolute_if_path(model)
        vectors = call_service("embed", texts=text_list, model=model, download=download)
        try:
            import numpy
        except ImportError:
            return vectors
        return numpy.array(vectors, dtype="float32")

    return {
        "archive": Archive(call_service),
        "display": display,
        "markdown": markdown,
        "chart": chart,
        "asset": asset,
        "log": Log(send),
        "on_stop": on_stop,
        "every": every,
        "model_file": model_file,
        "onnx_session": onnx_session,
        "embed": embed,
        **agent_globals(send, call_service),
        **browsing_globals(send),
    }
