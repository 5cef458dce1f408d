"""A document's rules: describing them, replaying them, and recording a person's decisions."""

import asyncio
import getpass
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.studies.builds import Builds
from fieldterm.studies.declarations import Declarations, DeclaredRule
from fieldterm.studies.rules.changes import require_usable_candidate
from fieldterm.studies.rules.record import RuleRecord
from fieldterm.studies.rules.reviews import PendingReview, pending_reviews
from fieldterm.studies.rules.source import resolve_path
from fieldterm.studies.rules.state import RECORD_FILE, RuleState
from fieldterm.studies.storage import STUDIES_FOLDER, read_stored
from fieldterm.studies.types import Attempt, Review

_MAX_CANDIDATES_LISTED = 5


class Rules:
    """The rules that a document's boxes have declared, by name."""

    def __init__(self, document: Document, declarations: Declarations, builds: Builds) -> None:
        self._document = document
        self._declarations = declarations
        self._builds = builds
        self._replay_lock = asyncio.Lock()

    def declared(self) -> dict[str, DeclaredRule]:
        """Return the declaration of each rule whose box still exists, by the rule's name."""
        return {
            declaration.rule_name: declaration
            for declaration in self._declarations.by_name.values()
            if isinstance(declaration, DeclaredRule) and declaration.box in self._document.boxes
        }

    def state(self, name: str) -> RuleState:
        """Read a rule's files and record from disk."""
        rules = self.declared()
        if name in rules:
            return RuleState(rules[name], self._document)
        hint = f"There are {', '.join(rules)}." if rules else "Run a box that declares one."
        raise FieldtermError(f"There is no rule '{name[:80]}'. {hint}")

    def latest_replay(self, name: str) -> Attempt | None:
        return self._builds.history.latest(f"{name}.replay")

    def on_declared(self, name: str, by_a_person: bool) -> list[str]:
        """Called when a box has declared a rule. Returns notes for the box's output.

        A person who runs the box of a new rule accepts its checks by doing so.
        """
        state = self.state(name)
        if by_a_person and not state.record.acceptances and not self._overlaps_known_rule(state):
            state.accept_checks(_with_user_name("by running its box"))
        notes = []
        if reason := state.why_cannot_apply():
            notes.append(f"{name}: {reason}.")
        return notes + state.fixture_conflicts()

    async def replay(self, name: str, candidate_id: str, who: str) -> Attempt:
        """Start a replay of a candidate or, if `candidate_id` is empty, of the live rule."""
        stage = self.state(name).declared.name
        await self._builds.ensure_box_has_run(stage)
        async with self._replay_lock:
            state = self.state(name)
            latest = self.latest_replay(name)
            try:
                if reason := state.why_cannot_test():
                    raise FieldtermError(reason)
                if latest and latest.state == "running":
                    raise FieldtermError(f"{latest.id} is already building")
                if candidate_id:
                    require_usable_candidate(state, candidate_id)
            except FieldtermError as error:
                raise FieldtermError(f"{stage} was not started: {error}.") from None
            state.record.tested = candidate_id
            state.save()
            return await self._builds.start(stage, fingerprint="", who=who)

    def reviews(self) -> list[Review]:
        return [pending.review for pending in self._pending_reviews()]

    def decide(self, review_id: str, accept: bool, who: str) -> None:
        pending = next(
            (each for each in self._pending_reviews() if each.review.id == review_id), None
        )
        if pending is None:
            raise FieldtermError("That is no longer as it was shown, so nothing was changed.")
        if accept:
            pending.accept(_with_user_name(who))
        else:
            pending.decline()

    def describe(self, name: str) -> dict[str, Any]:
        """Return the JSON object that `rule show` and the agent's `inspect` tool give."""
        state = self.state(name)
        source = state.source
        latest = self.latest_replay(name)
        problems = []
        if reason := state.why_cannot_apply():
            problems.append(reason)
        reviews = [pending.review for pending in pending_reviews(state, self._builds.history)]
        description = {
            "name": name,
            "path": str(source.path),
            "revision": state.revision,
            "hash": source.hash,
            "frozen": _describe_frozen_part(state),
            "editable": source.editable_files(),
            "problems": problems + state.fixture_conflicts(),
            "waiting_for_a_person": [review.fixture or "the checks" for review in reviews],
            "files": source.text_files(),
            "fixtures": state.record.fixtures,
            "candidates": _describe_candidates(state),
            "latest_candidate": next(reversed(state.record.candidates), ""),
            "replay": _describe_replay(state, latest) if latest else None,
        }
        return dict(msgspec.to_builtins(description))

    def _pending_reviews(self) -> Iterator[PendingReview]:
        for name in self.declared():
            # A rule that cannot be read is skipped. Its replay stage reports the error.
            with suppress(FieldtermError, OSError, ValueError):
                yield from pending_reviews(self.state(name), self._builds.history)

    def _overlaps_known_rule(self, state: RuleState) -> bool:
        """Whether a recorded rule covers the same files. A new name must not evade its fixtures."""
        folder = self._document.folder
        path = state.source.path
        for record_path in folder.glob(f"{STUDIES_FOLDER}/*/{RECORD_FILE}"):
            other_path = resolve_path(
                self._document.working_folder, read_stored(record_path, RuleRecord).path
            )
            if path.is_relative_to(other_path) or other_path.is_relative_to(path):
                return True
        return False


def _describe_frozen_part(state: RuleState) -> str:
    declared = state.declared
    if declared.checks:
        return f"the separate copy of {declared.checks}"
    if declared.marker:
        return f"all from the line `{declared.marker}` on"
    editable = state.source.editable_files()
    return ", ".join(name for name in state.source.files if name not in editable)


def _describe_candidates(state: RuleState) -> list[dict[str, Any]]:
    applied_ids = {revision.candidate for revision in state.record.revisions}
    newest = list(state.record.candidates.items())[-_MAX_CANDIDATES_LISTED:]
    return [
        {
            "id": candidate_id,
            "edits": candidate.edits,
            "applied": candidate_id in applied_ids,
            "outdated_by": state.changed_since(candidate.against),
        }
        for candidate_id, candidate in newest
    ]


def _describe_replay(state: RuleState, attempt: Attempt) -> dict[str, Any]:
    is_usable = attempt.state == "succeeded" and not attempt.inputs_moved and not attempt.pruned
    return {
        "id": attempt.id,
        "state": attempt.state,
        "message": attempt.message,
        "result": attempt.result,
        "of": attempt.inputs.get("candidate"),
        "current": is_usable and not state.changed_since(attempt.inputs),
    }


def _with_user_name(how: str) -> str:
    """Say who decided something, and how: for example, "ada (command line)"."""
    try:
        return f"{getpass.getuser()} ({how})"
    except (KeyError, OSError):  # The user has no name, as in some containers.
        return how
