"""The files that a trajectory links to: images and sub-agents."""

import binascii
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldterm.chatlog.image_types import image_type
from fieldterm.chatlog.limits import MAX_COPIED_ATTACHMENT_BYTES
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.atif.document import Trajectory, load_trajectories, trajectory_key
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.text import REPLACEMENT_CHARACTER, clean_text

_CONTINUATION = re.compile(r"[^.]+(\.cont-[0-9]+)?\.json")


class LinkedFiles:
    """Opens the files that one trajectory names. None may be outside the trajectory's folder."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._folder = reading.path.parent.resolve()
        self._keys: dict[Path, str] = {}

    def _resolve(self, link: str) -> Path | None:
        with suppress(OSError, ValueError, RuntimeError):
            path = (self._folder / link).resolve()
            if "://" not in link and self._folder in path.parents:
                return path
        return None

    def _existing_file(self, link: str) -> Path | None:
        """Return the linked file if it exists, and watch it for changes either way."""
        if not (path := self._resolve(link)):
            return None
        self._reading.companions.append(path)
        with suppress(OSError):
            return path if path.is_file() else None
        return None

    def image(self, source: dict[str, Any]) -> Image:
        """Return the linked image, or only a caption if the link does not lead to an image."""
        link, stated_type = as_text(source.get("path")), as_text(source.get("media_type"))
        data, path = b"", None
        with suppress(OSError, ValueError):
            if link.startswith("data:"):
                encoded = link.partition(",")[2]
                link = ""
                data = binascii.a2b_base64(encoded)
            elif path := self._existing_file(link):
                with path.open("rb") as file:
                    data = file.read(MAX_COPIED_ATTACHMENT_BYTES + 1)
        if not (media_type := image_type(data)):
            return Image("", stated_type, link)
        if path and len(data) > MAX_COPIED_ATTACHMENT_BYTES:
            return Image("", media_type, link, clean_text(str(path), REPLACEMENT_CHARACTER))
        return self._reading.keep_image(data, media_type, link)

    def key_of_file(self, link: str) -> str:
        """Return the key of the trajectory in another file, which is indexed separately, or ""."""
        path = self._existing_file(link)
        if not path or path == self._reading.path.resolve():
            return ""
        if path not in self._keys:
            trajectory = _load_quietly(path)
            self._keys[path] = trajectory_key(trajectory) if trajectory.get("steps") else ""
        return self._keys[path]

    def parent_key(self) -> str:
        """Return the key of the run that started this sub-agent, or "" if this is not one.

        Harbor puts a sub-agent's `X.<name>.json` beside the run's `X.json`.
        """
        own_path = self._reading.path
        if _CONTINUATION.fullmatch(own_path.name) or own_path.name.count(".") < 2:
            return ""
        link = f"{own_path.name.partition('.')[0]}.json"
        seen = set()
        while (path := self._existing_file(link)) and path not in seen:
            seen.add(path)
            run = _load_quietly(path)
            if own_path.resolve() in map(self._resolve, _sub_agent_paths(run)):
                return trajectory_key(run)
            link = as_text(run.get("continued_trajectory_ref"))
        return ""


def results_of(step: dict[str, Any]) -> list[dict[str, Any]]:
    results = as_list(as_dict(step.get("observation")).get("results"))
    return [result if isinstance(result, dict) else {"content": result} for result in results]


def references_of(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a result's references to the trajectories of sub-agents."""
    references = result.get("subagent_trajectory_ref")
    return list(filter(None, map(as_dict, as_list(references) or [references])))


def _sub_agent_paths(trajectory: Trajectory) -> list[str]:
    return [
        as_text(reference.get("trajectory_path"))
        for step in as_list(trajectory.get("steps"))
        for result in results_of(as_dict(step))
        for reference in references_of(result)
    ]


def _load_quietly(path: Path) -> Trajectory:
    """Load a linked trajectory. Its damage is reported when it is indexed itself, not here."""
    with suppress(OSError):
        return next(iter(load_trajectories(path, lambda problem: None)), {})
    return {}
