"""What an agent may do with a rule. Each raises, and saves nothing, if it may not."""

import re
import time
from typing import Any

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.studies.fingerprints import hash_of
from fieldterm.studies.rules.record import Candidate, Edit, Fixture, Proposal, Replay, Revision
from fieldterm.studies.rules.replay import LIVE, replay_of
from fieldterm.studies.rules.state import RuleState, has_had

_FIXTURE_NAME = re.compile(r"\w[\w .-]{0,63}", re.ASCII)


def make_candidate(
    state: RuleState, revision: int, quoted: str, edits: list[Edit], copy_of: str
) -> str:
    """Returns its id, which is the same for the same edits against the same things."""
    if bool(edits) == bool(copy_of):
        raise FieldtermError("Give either `edits` or `copy_of`.")
    if why := state.refusal():
        raise FieldtermError(f"No candidate was saved: {why}.")
    if (revision, quoted) != (state.revision, state.source.hash):
        raise FieldtermError(
            f"No candidate was saved: the rule is at revision {state.revision}, hash"
            f" {state.source.hash}. Inspect it again."
        )
    edits = edits or _candidate(state, copy_of).edits
    try:
        if not state.source.edited(edits):
            raise FieldtermError("The edits change nothing.")
    except FieldtermError as error:
        raise FieldtermError(f"No candidate was saved. {error}") from None
    made = Candidate(revision, state.hashes(), edits, copy_of)
    name = hash_of([state.name, revision, made.against, edits])[:12]
    state.record.candidates.setdefault(name, made)
    state.save()
    return name


def fitting_candidate(state: RuleState, name: str) -> Candidate:
    candidate = _candidate(state, name)
    if name in (revision.candidate for revision in state.record.revisions):
        raise FieldtermError(f"{name} has been applied already")
    if moved := state.moved_since(candidate.against):
        raise FieldtermError(
            f"the {' and the '.join(moved)} changed since {name} was made. Make a copy of it"
            " (`copy_of`), and test that"
        )
    return candidate


def apply_candidate(state: RuleState, name: str, latest: p.Attempt | None) -> None:
    try:
        if why := state.refusal(even_of_a_stale_copy=True):
            raise FieldtermError(why)
        candidate = fitting_candidate(state, name)
        attempt, replay = _current_replay(state, latest)
        if (tried := attempt.inputs["candidate"]) != name:
            other = "the live rule" if tried == LIVE else tried
            raise FieldtermError(f"the latest replay, {attempt.id}, is of {other}. Test {name}")
        if why := _objection(replay):
            raise FieldtermError(f"in {attempt.id}, {why}")
    except FieldtermError as error:
        raise FieldtermError(f"Not applied, and the live rule is unchanged: {error}.") from None
    source, record = state.source, state.record
    changed = source.edited(candidate.edits)
    before = {file: state.keep(source.files[file]) for file in changed}
    source.write(changed)
    try:
        record.revisions.append(
            Revision(source.hash_with(changed), time.time(), name, attempt.id, before)
        )
        state.save()
    except OSError:
        source.write({file: source.files[file] for file in changed})
        raise


def retain_fixture(state: RuleState, name: str, attempt: p.Attempt, key: str) -> tuple[str, bool]:
    """The name that the case is kept under, and whether it is new."""
    if not _FIXTURE_NAME.fullmatch(name):
        raise FieldtermError("A fixture's name has up to 64 letters, digits, spaces and _ . -")
    if not state.record.acceptances:
        raise FieldtermError(f"Nothing was retained: {state.refusal()}.")
    if attempt.state != "succeeded":
        raise FieldtermError(f"{attempt.id} is {attempt.state}. Only a success has a case to keep.")
    found: Any = attempt.result
    if key and isinstance(found, dict):
        found = found.get(key)
    if not (isinstance(found, dict) and {"case", "outcome"} <= found.keys()):
        place = f"'{key[:80]}' in the result" if key else "The result"
        raise FieldtermError(f"{place} of {attempt.id} is not {{'case': …, 'outcome': …}}.")
    fixtures, case = state.record.fixtures, hash_of(found["case"])
    if name in fixtures and hash_of(fixtures[name].case) != case:
        raise FieldtermError(f"'{name}' is the name of another case. Choose a new name.")
    for known in (name, *fixtures):
        if known in fixtures and hash_of(fixtures[known].case) == case:
            if not has_had(fixtures[known], found["outcome"]):
                raise FieldtermError(
                    f"That case is '{known}', with another outcome. Only a person changes it."
                )
            return known, False
    fixtures[name] = Fixture(found["case"], found["outcome"], attempt.id)
    state.save()
    return name, True


def propose_rebaseline(state: RuleState, fixture: str, why: str, latest: p.Attempt | None) -> None:
    try:
        attempt, replay = _current_replay(state, latest, but="fixtures")
        if not replay.control_failed:
            raise FieldtermError(f"in {attempt.id} the control did not fail")
        if fixture not in (changed := still_changed(state, attempt)):
            raise FieldtermError(
                f"'{fixture[:80]}' is not changed in {attempt.id}"
                f" (changed: {', '.join(changed) or 'none'})"
            )
    except FieldtermError as error:
        raise FieldtermError(f"Nothing was proposed: {error}.") from None
    state.record.proposals[fixture] = Proposal(attempt.id, why)
    state.save()


def still_changed(state: RuleState, attempt: p.Attempt) -> list[str]:
    """The fixtures whose new outcome a person could approve from this replay.

    Approving one does not spoil the replay for the others.
    """
    replay, fixtures = replay_of(attempt), state.record.fixtures
    if not (replay and replay.control_failed) or attempt.inputs_moved:
        return []
    if set(state.moved_since(attempt.inputs)) - {"fixtures"}:
        return []
    changed = (name for name in replay.marked("changed") if name in fixtures)
    return [n for n in changed if hash_of(replay.fixtures[n].old) == hash_of(fixtures[n].outcome)]


def _candidate(state: RuleState, name: str) -> Candidate:
    if candidate := state.record.candidates.get(name):
        return candidate
    raise FieldtermError(f"there is no candidate '{name[:80]}'")


def _current_replay(
    state: RuleState, latest: p.Attempt | None, but: str = ""
) -> tuple[p.Attempt, Replay]:
    if latest is None:
        raise FieldtermError("there has been no replay. Test first")
    if (replay := replay_of(latest)) is None:
        raise FieldtermError(f"the latest replay, {latest.id}, is no success ({latest.state})")
    if set(state.moved_since(latest.inputs)) - {but} or latest.inputs_moved or latest.pruned:
        raise FieldtermError(f"the latest replay, {latest.id}, is not current. Test again")
    return latest, replay


def _objection(replay: Replay) -> str:
    if not replay.control_failed:
        return f"the control did not fail (it {replay.control}), so the checks prove nothing"
    if held := replay.marked("held"):
        return f"the checks held {', '.join(held)} ({replay.fixtures[held[0]].why})"
    if changed := replay.marked("changed"):
        return f"the outcome of {', '.join(changed)} changed, which only a person can approve"
    return "" if replay.fixtures else "there is no fixture. Retain one first"
