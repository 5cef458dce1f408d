"""The decisions about a rule that only a person may make: new checks, and new outcomes."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.studies.fingerprints import hash_json
from fieldterm.studies.history import AttemptHistory
from fieldterm.studies.rules.record import Proposal, Rebaseline
from fieldterm.studies.rules.replay import LIVE_RULE, changed_fixtures, replay_result
from fieldterm.studies.rules.state import RuleState
from fieldterm.studies.types import Attempt, Review


class PendingReview(NamedTuple):
    """A review, with the function that records each answer."""

    review: Review
    accept: Callable[[str], None]
    """Its argument is the name of the person who accepts."""
    decline: Callable[[], None]


def pending_reviews(state: RuleState, history: AttemptHistory) -> Iterator[PendingReview]:
    if unaccepted := state.unaccepted_checks():
        yield _checks_review(state, unaccepted)
    if state.why_cannot_test():
        return
    proposals = dict(state.record.proposals)
    latest = history.latest(state.declared.name)
    # Outcomes of the live rule change when a person edits it by hand, so they need no proposal.
    if latest and latest.inputs.get("candidate") == LIVE_RULE:
        for fixture in changed_fixtures(state, latest):
            proposals[fixture] = Proposal(latest.id, why="")
    for fixture, proposal in proposals.items():
        attempt = history.attempts.get(proposal.replay)
        if attempt and fixture in changed_fixtures(state, attempt):
            yield _fixture_review(state, fixture, attempt, proposal.why)


def _checks_review(state: RuleState, keys: list[str]) -> PendingReview:
    if state.record.acceptances:
        labels = ", ".join(map(state.check_label, keys))
        about = (
            f"This rule's checks have changed: {labels}. Nothing is applied until you accept them."
        )
    else:
        about = f"These checks will test every change to {state.declared.path}."
    old_sections = []
    new_sections = []
    for key in keys:
        heading = f"== {state.check_label(key)}\n"
        old_sections.append(heading + _as_text(_accepted_content(state, key)))
        new_sections.append(heading + _as_text(state.checks.get(key, b"")))
    review = _make_review(state, "", about, "\n".join(old_sections), "\n".join(new_sections))
    return PendingReview(review, accept=state.accept_checks, decline=lambda: None)


def _accepted_content(state: RuleState, key: str) -> bytes:
    """Return a part of the checks as it was accepted, or nothing if it is new or was lost."""
    try:
        return state.read_blob(state.record.checks[key])
    except (KeyError, FieldtermError):
        return b""


def _fixture_review(state: RuleState, name: str, attempt: Attempt, why: str) -> PendingReview:
    replay = replay_result(attempt)
    assert replay
    fixture = state.record.fixtures[name]
    new_outcome = replay.fixtures[name].new

    def remove_proposal() -> None:
        state.record.proposals.pop(name, None)
        state.save()

    def accept(who: str) -> None:
        fixture.rebaselines.append(Rebaseline(who, time.time(), attempt.id, fixture.outcome))
        fixture.outcome = new_outcome
        remove_proposal()

    tested = attempt.inputs["candidate"]
    subject = "the live rule" if tested == LIVE_RULE else f"candidate {tested}"
    about = f"Case: {msgspec.json.encode(fixture.case).decode()}\nFrom {attempt.id}, of {subject}."
    if why:
        about += f"\nThe agent says: {why}"
    review = _make_review(state, name, about, _as_json(fixture.outcome), _as_json(new_outcome))
    return PendingReview(review, accept=accept, decline=remove_proposal)


def _make_review(state: RuleState, fixture: str, about: str, old: str, new: str) -> Review:
    review_id = hash_json([state.name, fixture, about, old, new])
    return Review(review_id, state.name, fixture, about, old, new)


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode()


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"({len(data):,} bytes that are not text: {hash_json(data)})"
