"""The changes that the agent may make to a rule. A refused change raises, and saves nothing."""

import re
import time
from typing import Any

from fieldterm.errors import FieldtermError
from fieldterm.studies.fingerprints import hash_json, same_json
from fieldterm.studies.rules.record import Candidate, Edit, Fixture, Proposal, Replay, Revision
from fieldterm.studies.rules.replay import LIVE_RULE, changed_fixtures, replay_result
from fieldterm.studies.rules.state import RuleState, is_known_outcome
from fieldterm.studies.types import Attempt

_FIXTURE_NAME = re.compile(r"\w[\w .-]{0,63}", re.ASCII)


def make_candidate(
    state: RuleState, revision: int, rule_hash: str, edits: list[Edit], copy_of: str
) -> str:
    """Save edits as a candidate, and return its id.

    `revision` and `rule_hash` say which version of the rule the caller saw. The same edits to the
    same rule, with the same fixtures and checks, always get the same id.
    """
    if bool(edits) == bool(copy_of):
        raise FieldtermError("Give either `edits` or `copy_of`.")
    if reason := state.why_cannot_test():
        raise FieldtermError(f"No candidate was saved: {reason}.")
    if revision != state.revision or rule_hash != state.source.hash:
        raise FieldtermError(
            f"No candidate was saved: the rule is at revision {state.revision}, hash"
            f" {state.source.hash}. Inspect it again."
        )
    if copy_of:
        edits = _find_candidate(state, copy_of).edits
    try:
        changed_files = state.source.preview_edits(edits)
    except FieldtermError as error:
        raise FieldtermError(f"No candidate was saved. {error}") from None
    if not changed_files:
        raise FieldtermError("No candidate was saved. The edits change nothing.")
    candidate = Candidate(revision, state.hashes(), edits, copy_of)
    candidate_id = hash_json([state.name, revision, candidate.against, edits])[:12]
    state.record.candidates.setdefault(candidate_id, candidate)
    state.save()
    return candidate_id


def require_usable_candidate(state: RuleState, candidate_id: str) -> Candidate:
    """Return a candidate, or raise if it is unknown, already applied or outdated."""
    candidate = _find_candidate(state, candidate_id)
    if any(revision.candidate == candidate_id for revision in state.record.revisions):
        raise FieldtermError(f"{candidate_id} has been applied already")
    if changed := state.changed_since(candidate.against):
        raise FieldtermError(
            f"the {' and the '.join(changed)} changed since {candidate_id} was made."
            " Make a copy of it (`copy_of`), and test that"
        )
    return candidate


def apply_candidate(state: RuleState, candidate_id: str, latest_replay: Attempt | None) -> None:
    """Write a candidate's edits to the live rule, if the latest replay shows that they are safe."""
    try:
        if reason := state.why_cannot_apply():
            raise FieldtermError(reason)
        candidate = require_usable_candidate(state, candidate_id)
        attempt = _require_passing_replay(state, candidate_id, latest_replay)
    except FieldtermError as error:
        raise FieldtermError(f"Not applied, and the live rule is unchanged: {error}.") from None
    source = state.source
    changed_files = source.preview_edits(candidate.edits)
    originals = {name: source.files[name] for name in changed_files}
    revision = Revision(
        hash=source.hash_with(changed_files),
        time=time.time(),
        candidate=candidate_id,
        replay=attempt.id,
        before={name: state.store_blob(data) for name, data in originals.items()},
    )
    source.write(changed_files)
    state.record.revisions.append(revision)
    try:
        state.save()
    except OSError:
        source.write(originals)
        raise


def retain_fixture(state: RuleState, name: str, attempt: Attempt, key: str) -> tuple[str, bool]:
    """Record the case and outcome in an attempt's result, or under `key` in it, as a fixture.

    Returns the fixture's name and whether it is new. A recorded case keeps its old name.
    """
    if not _FIXTURE_NAME.fullmatch(name):
        raise FieldtermError("A fixture's name has up to 64 letters, digits, spaces and _ . -")
    if not state.record.acceptances:
        raise FieldtermError(f"Nothing was retained: {state.why_cannot_test()}.")
    case, outcome = _case_and_outcome(attempt, key)
    fixtures = state.record.fixtures
    if name in fixtures and not same_json(fixtures[name].case, case):
        raise FieldtermError(f"'{name}' is the name of another case. Choose a new name.")
    duplicates = [other for other, fixture in fixtures.items() if same_json(fixture.case, case)]
    if duplicates:
        recorded_name = name if name in duplicates else duplicates[0]
        if not is_known_outcome(fixtures[recorded_name], outcome):
            raise FieldtermError(
                f"That case is '{recorded_name}', with another outcome. Only a person changes it."
            )
        return recorded_name, False
    fixtures[name] = Fixture(case, outcome, origin=attempt.id)
    state.save()
    return name, True


def propose_rebaseline(
    state: RuleState, fixture: str, why: str, latest_replay: Attempt | None
) -> None:
    """Ask a person to approve the new outcome that the latest replay gave for a fixture."""
    try:
        attempt, replay = _require_current_replay(state, latest_replay, ignore_fixtures=True)
        if not replay.control_failed:
            raise FieldtermError(f"in {attempt.id} the control did not fail")
        changed = changed_fixtures(state, attempt)
        if fixture not in changed:
            raise FieldtermError(
                f"'{fixture[:80]}' is not changed in {attempt.id}"
                f" (changed: {', '.join(changed) or 'none'})"
            )
    except FieldtermError as error:
        raise FieldtermError(f"Nothing was proposed: {error}.") from None
    state.record.proposals[fixture] = Proposal(attempt.id, why)
    state.save()


def _find_candidate(state: RuleState, candidate_id: str) -> Candidate:
    if candidate := state.record.candidates.get(candidate_id):
        return candidate
    raise FieldtermError(f"there is no candidate '{candidate_id[:80]}'")


def _case_and_outcome(attempt: Attempt, key: str) -> tuple[Any, Any]:
    if attempt.state != "succeeded":
        raise FieldtermError(f"{attempt.id} is {attempt.state}. Only a success has a case to keep.")
    value = attempt.result
    if key and isinstance(value, dict):
        value = value.get(key)
    if not (isinstance(value, dict) and "case" in value and "outcome" in value):
        subject = f"'{key[:80]}' in the result" if key else "The result"
        raise FieldtermError(f"{subject} of {attempt.id} is not {{'case': …, 'outcome': …}}.")
    return value["case"], value["outcome"]


def _require_current_replay(
    state: RuleState, attempt: Attempt | None, ignore_fixtures: bool = False
) -> tuple[Attempt, Replay]:
    """Return the latest replay with its result, or raise if it failed or is outdated."""
    if attempt is None:
        raise FieldtermError("there has been no replay. Test first")
    replay = replay_result(attempt)
    if replay is None:
        raise FieldtermError(f"the latest replay, {attempt.id}, did not succeed ({attempt.state})")
    changed = set(state.changed_since(attempt.inputs))
    if ignore_fixtures:
        changed.discard("fixtures")
    if changed or attempt.inputs_moved or attempt.pruned:
        raise FieldtermError(f"the latest replay, {attempt.id}, is not current. Test again")
    return attempt, replay


def _require_passing_replay(
    state: RuleState, candidate_id: str, latest_replay: Attempt | None
) -> Attempt:
    """Return the latest replay, or raise unless it tested this candidate and found no problem."""
    attempt, replay = _require_current_replay(state, latest_replay)
    tested = attempt.inputs["candidate"]
    if tested != candidate_id:
        other = "the live rule" if tested == LIVE_RULE else tested
        raise FieldtermError(f"the latest replay, {attempt.id}, is of {other}. Test {candidate_id}")
    if problem := _replay_problem(replay):
        raise FieldtermError(f"in {attempt.id}, {problem}")
    return attempt


def _replay_problem(replay: Replay) -> str:
    if not replay.control_failed:
        return f"the control did not fail (it {replay.control}), so the checks prove nothing"
    if held := replay.fixtures_marked("held"):
        return f"the checks held {', '.join(held)} ({replay.fixtures[held[0]].why})"
    if changed := replay.fixtures_marked("changed"):
        return f"the outcome of {', '.join(changed)} changed, which only a person can approve"
    if not replay.fixtures:
        return "there is no fixture. Retain one first"
    return ""
