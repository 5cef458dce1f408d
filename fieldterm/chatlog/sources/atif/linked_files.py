"""The files that a trajectory names: pictures and sub-agents. None may be outside its folder."""

import binascii
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.limits import MAX_COPIED_ATTACHMENT_BYTES
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.atif.document import Trajectory, key_of, load
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_CONTINUATION = re.compile(r"[^.]+(\.cont-[0-9]+)?\.json")


class Neighbours:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._folder = reading.path.parent.resolve()
        self._keys: dict[Path, str] = {}

    def _inside(self, named: str) -> Path | None:
        with suppress(OSError, ValueError, RuntimeError):
            path = (self._folder / named).resolve()
            if "://" not in named and self._folder in path.parents:
                return path
        return None

    def _file(self, named: str) -> Path | None:
        if not (path := self._inside(named)):
            return None
        self._reading.companions.append(path)
        with suppress(OSError):
            return path if path.is_file() else None
        return None

    def image(self, source: dict[str, Any]) -> Image:
        """Only a caption, unless the path leads to what really is a picture."""
        named, stated = as_text(source.get("path")), as_text(source.get("media_type"))
        data, path = b"", None
        with suppress(OSError, ValueError):
            if named.startswith("data:"):
                encoded, named = named.partition(",")[2], ""
                data = binascii.a2b_base64(encoded)
            elif path := self._file(named):
                with path.open("rb") as file:
                    data = file.read(MAX_COPIED_ATTACHMENT_BYTES + 1)
        if not (media_type := image_type(data)):
            return Image("", stated, named)
        if path and len(data) > MAX_COPIED_ATTACHMENT_BYTES:
            return Image("", media_type, named, clean_text(str(path), REPLACEMENT_CHARACTER))
        return self._reading.keep_image(data, media_type, named)

    def key_at(self, named: str) -> str:
        """The key of the trajectory in that file, which is indexed for itself; empty if none."""
        path = self._file(named)
        if not path or path == self._reading.path.resolve():
            return ""
        if path not in self._keys:
            trajectory = _quietly_load(path)
            self._keys[path] = key_of(trajectory) if trajectory.get("steps") else ""
        return self._keys[path]

    def starter_key(self) -> str:
        """If this file is a sub-agent's: Harbor puts `X.<name>.json` beside the run's `X.json`."""
        own = self._reading.path
        if _CONTINUATION.fullmatch(own.name) or own.name.count(".") < 2:
            return ""
        named, seen = f"{own.name.partition('.')[0]}.json", set()
        while (path := self._file(named)) and path not in seen:
            seen.add(path)
            run = _quietly_load(path)
            if own.resolve() in map(self._inside, _sub_agent_paths(run)):
                return key_of(run)
            named = as_text(run.get("continued_trajectory_ref"))
        return ""


def results_of(step: dict[str, Any]) -> list[dict[str, Any]]:
    results = as_list(as_dict(step.get("observation")).get("results"))
    return [result if isinstance(result, dict) else {"content": result} for result in results]


def references_of(result: dict[str, Any]) -> list[dict[str, Any]]:
    given = result.get("subagent_trajectory_ref")
    return list(filter(None, map(as_dict, as_list(given) or [given])))


def _sub_agent_paths(trajectory: Trajectory) -> list[str]:
    return [
        as_text(reference.get("trajectory_path"))
        for step in as_list(trajectory.get("steps"))
        for result in results_of(as_dict(step))
        for reference in references_of(result)
    ]


def _quietly_load(path: Path) -> Trajectory:
    """Its damage is reported when it is read for itself."""
    with suppress(OSError):
        return next(iter(load(path, lambda problem: None)), {})
    return {}
