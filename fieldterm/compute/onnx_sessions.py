"""A cache of onnxruntime sessions, so that running a box again builds nothing."""

from __future__ import annotations

import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .checks import Array, check_count
from .model_files import check_hash, file_version

_MAX_SESSIONS = 8
_CPU = "CPUExecutionProvider"
_SUFFIX = "ExecutionProvider"


class _Key(NamedTuple):
    path: Path
    version: tuple[int, int]
    provider: str
    threads: int
    inter_threads: int


class SessionCache:
    """Keeps the sessions that were used last, by file, provider and thread counts."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[_Key, Any] = OrderedDict()
        self._lock = threading.Lock()

    def open(
        self,
        path: Any,
        *,
        sha256: str | None = None,
        provider: str = "auto",
        threads: int = 0,
        inter_threads: int = 0,
    ) -> Any:
        """Return a session for a file. With 0 threads, onnxruntime chooses the number."""
        check_count(threads, "threads", minimum=0)
        check_count(inter_threads, "inter_threads", minimum=0)
        file = Path(path).expanduser().resolve()
        key = _Key(file, file_version(file), _full_name(provider), threads, inter_threads)
        if sha256 is not None:
            check_hash(file, sha256)
        with self._lock:
            if key not in self._sessions:
                self._sessions[key] = _build(key)
                self._drop_outdated(key)
            self._sessions.move_to_end(key)
            if len(self._sessions) > _MAX_SESSIONS:
                self._sessions.popitem(last=False)
            return self._sessions[key]

    def loaded(self) -> list[dict[str, Any]]:
        """List the sessions. `provider` is the one in use, which may not be the one asked for."""
        with self._lock:
            return [
                {
                    "file": str(key.path),
                    "provider": session.get_providers()[0],
                    "threads": key.threads,
                    "inter_threads": key.inter_threads,
                }
                for key, session in self._sessions.items()
            ]

    def evict(self, path: Any = None) -> int:
        """Forget one file's sessions, or all of them, and return how many that was."""
        file = None if path is None else Path(path).expanduser().resolve()
        with self._lock:
            keys = [key for key in self._sessions if file in (None, key.path)]
            for key in keys:
                del self._sessions[key]
        return len(keys)

    def _drop_outdated(self, newest: _Key) -> None:
        for key in list(self._sessions):
            if key.path == newest.path and key.version != newest.version:
                del self._sessions[key]


sessions = SessionCache()


def run_model(session: Any, output: str, inputs: dict[str, Array], model: str) -> Array:
    """Return one output. `model` says what the session should be, for the errors."""
    wanted = [node.name for node in session.get_inputs()]
    given = [node.name for node in session.get_outputs()]
    if output not in given or not set(wanted) <= set(inputs):
        raise ValueError(
            f"this is not {model}, which gives {output}:"
            f" it takes {', '.join(wanted)} and gives {', '.join(given)}"
        )
    result: Array = session.run([output], {name: inputs[name] for name in wanted})[0]
    if not np.isfinite(result).all():
        raise ValueError(f"{model} gave a NaN or an infinity, so its weights may be damaged")
    return result


def _full_name(provider: str) -> str:
    if provider == "auto":  # Others are often slower for small models, so they must be asked for.
        return _CPU
    import onnxruntime  # type: ignore[import-untyped]

    available: list[str] = onnxruntime.get_available_providers()
    for name in available:
        if str(provider).lower() in (name.lower(), name.removesuffix(_SUFFIX).lower()):
            return name
    choices = ", ".join(name.removesuffix(_SUFFIX).lower() for name in available)
    raise ValueError(f"this onnxruntime has no provider {provider!r}. It has auto, {choices}")


def _build(key: _Key) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = key.threads
    options.inter_op_num_threads = key.inter_threads
    if key.inter_threads > 1:  # The count is ignored in the sequential mode.
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    providers = list(dict.fromkeys([key.provider, _CPU]))
    return onnxruntime.InferenceSession(str(key.path), options, providers=providers)
