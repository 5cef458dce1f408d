"""The document's rules: reading them, replaying them, and a person's decisions."""

import asyncio
import getpass
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.studies.builds import Builds
from fieldterm.studies.declarations import FOLDER, Declarations, DeclaredRule, read_stored
from fieldterm.studies.rules.changes import fitting_candidate
from fieldterm.studies.rules.record import RuleRecord
from fieldterm.studies.rules.reviews import PendingReview, open_reviews
from fieldterm.studies.rules.source import resolve_path
from fieldterm.studies.rules.state import RECORD, RuleState

_CANDIDATES_SHOWN = 5


class Rules:
    def __init__(self, document: Document, declarations: Declarations, builds: Builds) -> None:
        self._document, self._declarations, self._builds = document, declarations, builds
        self._starting = asyncio.Lock()

    def declared(self) -> dict[str, DeclaredRule]:
        every = self._declarations.by_name.values()
        rules = (d for d in every if isinstance(d, DeclaredRule) and d.box in self._document.boxes)
        return {rule.name.partition(".")[0]: rule for rule in rules}

    def state(self, name: str) -> RuleState:
        if rule := (declared := self.declared()).get(name):
            return RuleState(rule, self._document)
        known = f"There are {', '.join(declared)}." if declared else "Run a box that declares one."
        raise FieldtermError(f"There is no rule '{name[:80]}'. {known}")

    def latest_replay(self, name: str) -> p.Attempt | None:
        return next(iter(self._builds.history.of(f"{name}.replay")), None)

    def welcome(self, name: str, by_a_person: bool) -> list[str]:
        """A person who runs a new rule's box has accepted its checks. Returns notes for the box."""
        state = self.state(name)
        if by_a_person and not state.record.acceptances and not self._is_guarded(state):
            state.accept(_person("by running its box"))
        why = state.refusal(even_of_a_stale_copy=True)
        return [*([f"{name}: {why}."] if why else []), *state.seed_problems()]

    async def replay(self, name: str, candidate: str, who: str) -> p.Attempt:
        await self._builds.run_box_of(stage := self.state(name).declared.name)
        async with self._starting:
            state, latest = self.state(name), self.latest_replay(name)
            try:
                if why := state.refusal():
                    raise FieldtermError(why)
                if latest and latest.state == "running":
                    raise FieldtermError(f"{latest.id} is already building")
                if candidate:
                    fitting_candidate(state, candidate)
            except FieldtermError as error:
                raise FieldtermError(f"{stage} was not started: {error}.") from None
            state.record.tested = candidate
            state.save()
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
        state, latest = self.state(name), self.latest_replay(name)
        record, source, declared = state.record, state.source, state.declared
        frozen = f"the separate copy of {declared.checks}"
        if not declared.checks:
            others = ", ".join(file for file in source.files if file not in source.editable())
            frozen = f"all from the line `{declared.marker}` on" if declared.marker else others
        applied = {revision.candidate for revision in record.revisions}
        candidates = [
            {"id": id_, "edits": made.edits, "applied": id_ in applied}
            | {"outdated_by": state.moved_since(made.against)}
            for id_, made in list(record.candidates.items())[-_CANDIDATES_SHOWN:]
        ]
        facts = ("id", "state", "message", "result")
        replay = latest and {fact: getattr(latest, fact) for fact in facts} | {
            "of": latest.inputs.get("candidate"),
            "current": latest.state == "succeeded" and not (
                state.moved_since(latest.inputs) or latest.inputs_moved or latest.pruned
            ),
        }  # fmt: skip
        why = state.refusal(even_of_a_stale_copy=True)
        waiting = open_reviews(state, self._builds.history)
        found = {
            "name": name,
            "path": str(source.path),
            "revision": state.revision,
            "hash": source.hash,
            "frozen": frozen,
            "editable": source.editable(),
            "problems": [*filter(None, [why]), *state.seed_problems()],
            "waiting_for_a_person": [each.review.fixture or "the checks" for each in waiting],
            "files": {file: data.decode(errors="replace") for file, data in source.texts().items()},
            "fixtures": record.fixtures,
            "candidates": candidates,
            "latest_candidate": next(reversed(record.candidates), ""),
            "replay": replay,
        }
        return dict(msgspec.to_builtins(found))

    def _open(self) -> Iterator[PendingReview]:
        for name in self.declared():
            with suppress(FieldtermError, OSError, ValueError):  # Its stage says what is wrong.
                yield from open_reviews(self.state(name), self._builds.history)

    def _is_guarded(self, state: RuleState) -> bool:
        """A second name for a rule must be no way around the first one's fixtures."""
        folder, ours = self._document.folder, state.source.path
        for record in folder.glob(f"{FOLDER}/*/{RECORD}"):
            theirs = resolve_path(folder, read_stored(record, RuleRecord).path)
            if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
                return True
        return False


def _person(how: str) -> str:
    try:
        return f"{getpass.getuser()} ({how})"
    except (KeyError, OSError):  # A user with no name, as in some containers.
        return how
