"""Makes the agent a newcomer to a manual, who reports each place at which it stalls."""

import json
import os
import subprocess
from pathlib import Path, PurePosixPath
from typing import Literal

# A task runs in a copy of the document, which is then removed, so give it absolute paths.
REPOSITORY = Path(os.environ.get("COLD_READ_REPOSITORY", "."))
STALLS = Path(os.environ.get("COLD_READ_STALLS", "stalls.jsonl"))
# Reading needs no approval, so the rest of the repository is kept from it.
PAGE_SUFFIXES = (".md", ".mdx", ".markdown", ".rst", ".adoc", ".txt")
Category = Literal["undefined-term", "code-before-purpose", "production-talk"]


class Reading:
    def __init__(self, repository, stalls_path):
        self.repository = repository
        self.stalls_path = stalls_path
        self.pages = {}  # The commit and the lines of each page, as it was last read.

    def read(self, page, revision):
        path = PurePosixPath(page)
        if path.suffix.lower() not in PAGE_SUFFIXES:
            raise ValueError(f"{page!r} is not a page. A page ends in {', '.join(PAGE_SUFFIXES)}.")
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{page!r} must be a relative path inside the repository.")
        found = self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        commit = found.strip()
        text = self.git("cat-file", "blob", f"{commit}:./{path}")
        # Not splitlines(), which would also count a form feed, as git and editors do not.
        lines = text.removesuffix("\n").split("\n") if text else []
        self.pages[str(path)] = commit, lines
        numbered = "\n".join(f"{number:3}| {line}" for number, line in enumerate(lines, 1))
        return {"page": str(path), "revision": commit, "lines": len(lines), "text": numbered}

    def report(self, page, line, category, quote, note):
        page = str(PurePosixPath(page))
        if page not in self.pages:
            raise ValueError(f"{page!r} has not been read. Call cold_read_page first.")
        commit, lines = self.pages[page]
        if not 1 <= line <= len(lines):
            raise ValueError(f"There is no line {line}: {page} has {len(lines)} lines.")
        if not quote.strip():
            raise ValueError("quote is empty. Give the words at which you stalled.")
        stall = {"page": page, "revision": commit, "line": line, "category": category}
        with self.stalls_path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({**stall, "quote": quote, "note": note}) + "\n")
        return {"recorded": True, "text_of_line": lines[line - 1]}

    def git(self, *arguments):
        done = subprocess.run(
            ["git", "-C", self.repository, *arguments],
            capture_output=True,
            encoding="utf-8-sig",
            errors="replace",
        )
        if done.returncode:
            place = self.repository.absolute()
            raise ValueError(f"git cannot read {arguments[-1]} in {place}: {done.stderr.strip()}")
        return done.stdout


reading = Reading(REPOSITORY, STALLS)


@agent_extension("Cold reader").context
def instructions():
    return asset("cold-reader/instructions.md").read_text(encoding="utf-8")


@ai_tool(effects=["FILESYSTEM_READ"])
def cold_read_page(page: str, revision: str = "HEAD"):
    """Read a page of the manual as git had it at a revision, with its lines numbered.

    page: Its path in the repository, such as docs/install.md.
    """
    return reading.read(page, revision)


@ai_tool(effects=["FILESYSTEM_WRITE"])
def report_stall(page: str, line: int, category: Category, quote: str, note: str = ""):
    """Record one obstacle on a page that you have read.

    quote: The exact words at which you stalled.
    note: What you would have needed to know.
    """
    return reading.report(page, line, category, quote, note)
