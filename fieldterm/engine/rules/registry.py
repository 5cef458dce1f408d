"""The document's rules: reading them, replaying them, and a person's decisions."""

import asyncio
import getpass
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.engine.documents.document import Document
from fieldterm.engine.rules.changes import fitting_candidate
from fieldterm.engine.rules.record import RuleRecord
from fieldterm.engine.rules.reviews import Open, open_reviews
from fieldterm.engine.rules.source import located
from fieldterm.engine.rules.standing import RECORD, Standing
from fieldterm.engine.studies.builds import Builds
from fieldterm.engine.studies.declarations import FOLDER, Declarations, DeclaredRule, read_stored
from fieldterm.errors import FieldtermError

_CANDIDATES_SHOWN = 5


class Rules:
    def __init__(self, document: Document, declarations: Declarations, builds: Builds) -> None:
        self._document, self._declarations, self._builds = document, declarations, builds
        self._starting = asyncio.Lock()

    def declared(self) -> dict[str, DeclaredRule]:
        every = self._declarations.by_name.values()
        rules = (d for d in every if isinstance(d, DeclaredRule) and d.box in self._document.boxes)
        return {rule.name.partition(".")[0]: rule for rule in rules}

    def standing(self, name: str) -> Standing:
        if rule := (declared := self.declared()).get(name):
            return Standing(rule, self._document)
        known = f"There are {', '.join(declared)}." if declared else "Run a box that declares one."
        raise FieldtermError(f"There is no rule '{name[:80]}'. {known}")

    def latest_replay(self, name: str) -> p.Attempt | None:
        return next(iter(self._builds.history.of(f"{name}.replay")), None)

    def welcome(self, name: str, by_a_person: bool) -> list[str]:
        """A person who runs a new rule's box has accepted its checks. Returns notes for the box."""
        standing = self.standing(name)
        if by_a_person and not standing.record.acceptances and not self._is_guarded(standing):
            standing.accept(_person("by running its box"))
        why = standing.refusal(even_of_a_stale_copy=True)
        return [*([f"{name}: {why}."] if why else []), *standing.seed_problems()]

    async def replay(self, name: str, candidate: str, who: str) -> p.Attempt:
        await self._builds.run_box_of(stage := self.standing(name).declared.name)
        async with self._starting:
            standing, latest = self.standing(name), self.latest_replay(name)
            try:
                if why := standing.refusal():
                    raise FieldtermError(why)
                if latest and latest.state == "running":
                    raise FieldtermError(f"{latest.id} is already building")
                if candidate:
                    fitting_candidate(standing, candidate)
            except FieldtermError as error:
                raise FieldtermError(f"{stage} was not started: {error}.") from None
            standing.record.tested = candidate
            standing.save()
            return await self._builds.start(stage, "", who)

    def reviews(self) -> list[p.Review]:
        return [found.review for found in self._open()]

    def decide(self, review: str, accept: bool, who: str) -> None:
        if (found := next((o for o in self._open() if o.review.id == review), None)) is None:
            raise FieldtermError("That is no longer as it was shown, so nothing was changed.")
        if accept:
            found.accept(_person(who))
        else:
            found.decline()

    def describe(self, name: str) -> dict[str, Any]:
        standing, latest = self.standing(name), self.latest_replay(name)
        record, source, declared = standing.record, standing.source, standing.declared
        frozen = f"the separate copy of {declared.checks}"
        if not declared.checks:
            others = ", ".join(file for file in source.files if file not in source.editable())
            frozen = f"all from the line `{declared.marker}` on" if declared.marker else others
        applied = {revision.candidate for revision in record.revisions}
        candidates = [
            {"id": id_, "edits": made.edits, "applied": id_ in applied}
            | {"outdated_by": standing.moved_since(made.against)}
            for id_, made in list(record.candidates.items())[-_CANDIDATES_SHOWN:]
        ]
        facts = ("id", "state", "message", "result")
        replay = latest and {fact: getattr(latest, fact) for fact in facts} | {
            "of": latest.inputs.get("candidate"),
            "current": latest.state == "succeeded" and not (
                standing.moved_since(latest.inputs) or latest.inputs_moved or latest.pruned
            ),
        }  # fmt: skip
        why = standing.refusal(even_of_a_stale_copy=True)
        waiting = open_reviews(standing, self._builds.history)
        found = {
            "name": name,
            "path": str(source.path),
            "revision": standing.revision,
            "hash": source.hash,
            "frozen": frozen,
            "editable": source.editable(),
            "problems": [*filter(None, [why]), *standing.seed_problems()],
            "waiting_for_a_person": [each.review.fixture or "the checks" for each in waiting],
            "files": {file: data.decode(errors="replace") for file, data in source.texts().items()},
            "fixtures": record.fixtures,
            "candidates": candidates,
            "latest_candidate": next(reversed(record.candidates), ""),
            "replay": replay,
        }
        return dict(msgspec.to_builtins(found))

    def _open(self) -> Iterator[Open]:
        for name in self.declared():
            with suppress(FieldtermError, OSError, ValueError):  # Its stage says what is wrong.
                yield from open_reviews(self.standing(name), self._builds.history)

    def _is_guarded(self, standing: Standing) -> bool:
        """A second name for a rule must be no way around the first one's fixtures."""
        folder, ours = self._document.folder, standing.source.path
        for record in folder.glob(f"{FOLDER}/*/{RECORD}"):
            theirs = located(folder, read_stored(record, RuleRecord).path)
            if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
                return True
        return False


def _person(how: str) -> str:
    try:
        return f"{getpass.getuser()} ({how})"
    except (KeyError, OSError):  # A user with no name, as in some containers.
        return how
