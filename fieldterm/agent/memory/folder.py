"""One folder of facts, laid out so that two branches of it always merge.

A checkout's folder may have been made by anyone, so nothing is written through a link.
"""

import datetime
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fieldterm.agent.memory.fact import Fact, counter_of, format_fact, parse_fact
from fieldterm.agent.memory.places import PROJECT_FOLDER, SetName, user_folder
from fieldterm.agent.project.checkout_files import read_file
from fieldterm.agent.repo.access import open_folder
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import append_lines
from fieldterm.folders import make_private
from fieldterm.locks import wait_for_lock

INDEX = "INDEX.md"
DELETIONS = "deleted.txt"
MAX_FILES = 2000
_GIT_FILES = {
    # Two branches may add the same fact under the same id, with different sources.
    ".gitattributes": f"{DELETIONS} merge=union\n*.md merge=union\n",
    ".gitignore": f"{INDEX}\n*.tmp\n",
}
OnProblem = Callable[[str], None]


class Deletion(NamedTuple):
    id: str
    digest: str


def ignore_problem(problem: str) -> None:
    pass


class FactFolder:
    """With a checkout this is the project's folder, and without one it is the user's."""

    def __init__(self, checkout: Path | None = None) -> None:
        self._checkout = checkout
        self.name: SetName = "project" if checkout else "user"
        self.path = checkout / PROJECT_FOLDER if checkout else user_folder()

    def facts(self, on_problem: OnProblem = ignore_problem) -> list[Fact]:
        """Return the facts, the oldest first. A file that cannot be read is left out."""
        try:
            deleted = set(self.deletions())
            ids = {deletion.id for deletion in deleted}
            paths = sorted(
                path
                for path in self.path.glob("*.md")
                if path.name != INDEX and (path.stem not in ids or path.lstat().st_size)
            )
        except (FieldtermError, OSError) as error:
            on_problem(f"The {self.name}'s memory was left out: {describe(error)}")
            return []
        if len(paths) > MAX_FILES:
            on_problem(f"Only the last {MAX_FILES:,} files of {self.path} were read.")
        facts = []
        for path in paths[-MAX_FILES:]:
            try:
                if file := read_file(path, self._checkout):
                    facts.append(parse_fact(file, self.name))
            except (FieldtermError, OSError) as error:
                on_problem(f"A fact was left out: {describe(error)}")
        kept = [fact for fact in facts if Deletion(fact.id, fact.digest) not in deleted]
        return sorted(kept, key=lambda fact: fact.counter)

    def deletions(self) -> list[Deletion]:
        file = read_file(self.path / DELETIONS, self._checkout)
        lines = [line.strip().rpartition(" ") for line in file.text.splitlines()] if file else []
        return [Deletion(fact_id, digest) for fact_id, _, digest in lines if fact_id]

    def add(self, fact: Fact) -> Fact:
        """Return the fact with its id, or else the one that already says the same."""
        with self._locked() as folder:
            for known in self.facts():
                if known.digest == fact.digest and known.only_in in ("", fact.only_in):
                    return known
            ids = [path.stem for path in self.path.glob("*.md")]
            ids += [deletion.id for deletion in self.deletions()]
            counter = 1 + max(map(counter_of, ids), default=0)
            today = datetime.date.today().isoformat()
            fact = replace(fact, id=f"{counter:04}-{fact.digest[:4]}", set=self.name, added=today)
            self._write(folder, f"{fact.id}.md", format_fact(fact))
            self._write_index(folder)
        return fact

    def delete(self, facts: Sequence[Fact]) -> None:
        """Record the deletions and remove the texts. A suggestion, which has no id, is recorded."""
        lines = "".join(f"{fact.id or '-'} {fact.digest}\n" for fact in facts)
        with self._locked() as folder:
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
            handle = os.open(DELETIONS, flags, self._file_mode, dir_fd=folder)
            try:
                append_lines(handle, lines.encode(), sync=True)
            finally:
                os.close(handle)
            for fact in facts:
                if self._checkout:
                    # Git would take a removed file and a new one for a rename, which can conflict.
                    self._write(folder, f"{fact.id}.md", "")
                else:
                    with suppress(FileNotFoundError):
                        os.unlink(f"{fact.id}.md", dir_fd=folder)
            self._write_index(folder)

    def rebuild_index(self) -> None:
        if self.path.is_dir():
            with self._locked() as folder:
                self._write_index(folder)

    def _write_index(self, folder: int) -> None:
        """The index is for people. It is never read, so it cannot say what the facts do not."""
        lines = [f"- [{fact.id}]({fact.id}.md) {fact.text}" for fact in self.facts()]
        self._write(folder, INDEX, "\n".join(["# Memory", "", *lines, ""]))

    @property
    def _file_mode(self) -> int:
        return 0o666 if self._checkout else 0o600

    @contextmanager
    def _locked(self) -> Iterator[int]:
        """Give a descriptor of the folder, which no other thread or process is changing."""
        if self._checkout:
            root, below = self._checkout, PROJECT_FOLDER
        else:
            root, below = make_private(self.path), ""
        with open_folder(Scope(str(root.resolve())), below, create=True) as folder:
            wait_for_lock(folder)
            if self._checkout:
                for name in _GIT_FILES.keys() - os.listdir(folder):
                    self._write(folder, name, _GIT_FILES[name])
            yield folder

    def _write(self, folder: int, name: str, text: str) -> None:
        temporary = f".{secrets.token_hex(6)}.tmp"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        handle = os.open(temporary, flags, self._file_mode, dir_fd=folder)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(handle)
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(temporary, dir_fd=folder)
            raise
