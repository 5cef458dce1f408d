"""The user's facts and the project's, as one chat sees them. Its methods block."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.memory.fact import Fact, checked_text
from fieldterm.agent.memory.folder import FactFolder, OnProblem, ignore_problem
from fieldterm.agent.memory.places import Places, SetName
from fieldterm.agent.secrets.chat_secrets import LAYERS
from fieldterm.chatlog.projects.folders import main_folder_of_worktree
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings


class UnsuitableFactError(FieldtermError):
    """The text holds something that its set must not keep."""


class Memory:
    def __init__(self, places: Places, secrets: Iterable[str] = ()) -> None:
        self.places = places
        self.user = FactFolder()
        self.project = FactFolder(places.checkout) if places.checkout else None
        self._secrets = KnownSecrets(list(secrets))

    @property
    def here(self) -> str:
        """The `only_in` of the facts for this checkout and its worktrees, or else this document."""
        folder = str((self.places.checkout or self.places.document).resolve())
        return main_folder_of_worktree(folder) or folder

    def folder(self, name: SetName) -> FactFolder:
        if name == "user":
            return self.user
        if self.project is None:
            raise FieldtermError("This chat has no checkout, so it has no project's memory.")
        return self.project

    def facts(self, on_problem: OnProblem = ignore_problem) -> list[Fact]:
        """Return the facts that hold here. Of those that say the same, only the first is given."""
        by_digest: dict[str, Fact] = {}
        for fact in self.all_facts(on_problem):
            by_digest.setdefault(fact.digest, fact)
        return list(by_digest.values())

    def all_facts(self, on_problem: OnProblem = ignore_problem) -> list[Fact]:
        here = self.here
        users = [fact for fact in self.user.facts(on_problem) if fact.only_in in ("", here)]
        return [*(self.project.facts(on_problem) if self.project else []), *users]

    def find(self, fact_id: str) -> Fact:
        """Find a fact by its id, or by its counter if no other has that."""
        facts = self.all_facts()
        found = [fact for fact in facts if fact.id == fact_id]
        if not found and fact_id.isdecimal():
            found = [fact for fact in facts if fact.counter == int(fact_id[:20])]
        if not found:
            raise FieldtermError(f"There is no fact '{one_line(fact_id, 40)}'.")
        if len({fact.digest for fact in found}) > 1:
            raise FieldtermError(f"That could be {' or '.join(fact.id for fact in found)}.")
        return found[0]

    def settled_digests(self) -> set[str]:
        """Return the digests of what is known or was deleted, which is not to be offered again."""
        folders = [self.user, *([self.project] if self.project else [])]
        deleted = {deletion.digest for folder in folders for deletion in folder.deletions()}
        return deleted | {fact.digest for fact in self.facts()}

    def add(self, fact: Fact) -> Fact:
        fact = replace(fact, text=checked_text(fact.text))
        for text in (fact.text, *fact.replaces):
            self.check_suits(text, fact.set)
        return self.folder(fact.set).add(fact)

    def copies_of(self, fact: Fact) -> list[Fact]:
        """A merge can leave one text under several ids."""
        return [other for other in self.all_facts() if other.digest == fact.digest]

    def delete(self, facts: list[Fact]) -> None:
        for name in dict.fromkeys(fact.set for fact in facts):
            self.folder(name).delete([fact for fact in facts if fact.set == name])

    def share(self, fact: Fact) -> Fact:
        """Move one of the user's facts to the project."""
        if fact.set == "project":
            raise FieldtermError(f"{fact.id} is the project's already.")
        shared = self.add(Fact(text=fact.text, set="project", sources=fact.sources))
        self.user.delete([fact])
        return shared

    def check_suits(self, text: str, name: SetName) -> None:
        from fieldterm.chatlog.redaction.layers import LayeredRedactor  # Slow to import.

        found: Counter[str] = Counter()
        LayeredRedactor(self._secrets, LAYERS, load_settings().redact_allow).text(text, found)
        is_personal = found.pop("personal", 0) or re.search(
            rf"{re.escape(str(Path.home()))}(?![\w-])", text
        )
        if found or "[REDACTED" in text:
            raise UnsuitableFactError("That seems to hold a secret, so it was not remembered.")
        if is_personal and name == "project":
            raise UnsuitableFactError(
                "The project's memory is meant for git, and that holds something personal: an"
                " address, a number or the home folder. The user's memory can keep it."
            )
