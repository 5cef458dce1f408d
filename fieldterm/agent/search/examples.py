"""Searches the shipped kits, and groups what is found by kit."""

from collections.abc import Iterable
from typing import Any

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.finder import Filters, Finder
from fieldterm.agent.search.ranking import DEPTH
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kits.kit import SHIPPED_FOLDER, paths_below, shipped_kits

MAX_EXAMPLES = 12
_MAX_BOXES = 6
_MAX_PAGES = 4
_MAX_FILES = 8


def search_examples(finder: Finder, query: str, limit: int, deadline: Deadline) -> dict[str, Any]:
    results = finder.search(query, Filters(["examples"]), DEPTH, deadline)
    kits = shipped_kits()
    paths_by_kit: dict[str, list[str]] = {}
    for found in results.found:
        name = found.item.path.partition("/")[0]
        if name in kits:
            paths_by_kit.setdefault(name, []).append(found.item.path)
    if not paths_by_kit:
        raise FieldtermError(f"No example matches. The kits are {', '.join(kits)}.")

    examples = []
    for name, paths in list(paths_by_kit.items())[: max(1, min(limit, MAX_EXAMPLES))]:
        kit = kits[name]
        boxes = {f"{name}/boxes/{box.file}": box.name for box in kit.boxes}
        files = [*paths, *paths_below(SHIPPED_FOLDER, name)]  # Those that matched come first.
        about = f"{kit.title}. {kit.description}"
        pages = finder.search(about, Filters(["manual"]), DEPTH, deadline).found
        examples.append(
            {
                "kit": name,
                "title": kit.title,
                "description": kit.description,
                "boxes": _first((boxes[path] for path in files if path in boxes), _MAX_BOXES),
                "manual_pages": _first((page.item.path for page in pages), _MAX_PAGES),
                "files": _first(files, _MAX_FILES),
            }
        )
    return {"examples": examples, **({"notice": results.notice} if results.notice else {})}


def _first(names: Iterable[str], count: int) -> list[str]:
    return list(dict.fromkeys(names))[:count]
