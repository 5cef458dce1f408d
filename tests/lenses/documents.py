"""Invented Field documents, which have addresses that a test can spell."""

import json
from dataclasses import dataclass
from pathlib import Path

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive

KITE = (
    "<<you>>\nSketch a kite 90 cm wide.\n<<progress>>\nNewBoxRequest finished (5 ms)\n"
    "<<ai>>\nThe sketch is in `kite.svg`.",
    "\n<<you>>\nGive it a ribbon.\n<<ai>>\nA ribbon now trails from it.",
)


def lens(*blocks):
    """Markup from `(sources, text)` pairs."""
    return "\n".join(f"<<summary>>\n<<source:{sources}>>\n{text}\n" for sources, text in blocks)


@dataclass
class Documents:
    archive: Archive
    root: Path

    def write(self, name, *turns, tail="", prefix="t", files=None):
        """Write and index a document whose turns are t-1, t-2 and so on."""
        ids = [f"{prefix}-{number + 1}" for number in range(len(turns))]
        lines = [
            {"t": "turn", "id": node, "parent": parent, "ts": 1000, "markdown": markdown}
            for node, parent, markdown in zip(ids, [None, *ids], turns, strict=False)
        ]
        lines.append({"t": "head", "id": ids[-1] if ids else None})
        contents = {
            "metadata.edn": '{"version" 2 "boxes" []}',
            "k_ai4_session_.jsonl": "".join(f"{json.dumps(line)}\n" for line in lines),
            "k_ai4_chat_history_.md": "".join(turns) + tail,
        }
        for relative, content in (contents | (files or {})).items():
            path = self.root / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        index(self.archive, [self.root])
