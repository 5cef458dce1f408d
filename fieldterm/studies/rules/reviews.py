"""What only a person may decide about a rule: a fixture's new outcome, and new checks."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.studies.fingerprints import hash_of
from fieldterm.studies.history import AttemptHistory
from fieldterm.studies.rules.changes import still_changed
from fieldterm.studies.rules.record import Proposal, Rebaseline
from fieldterm.studies.rules.replay import LIVE, replay_of
from fieldterm.studies.rules.state import RuleState


class PendingReview(NamedTuple):
    review: p.Review
    accept: Callable[[str], None]
    """Takes who the person is."""
    decline: Callable[[], None]


def open_reviews(state: RuleState, history: AttemptHistory) -> Iterator[PendingReview]:
    if changed := state.unaccepted():
        yield _of_checks(state, changed)
    if state.refusal():
        return
    proposals = dict(state.record.proposals)
    latest = next(iter(history.of(state.declared.name)), None)
    if latest and latest.inputs.get("candidate") == LIVE:  # As after an edit by hand.
        for fixture in still_changed(state, latest):
            proposals[fixture] = Proposal(latest.id, "")
    for fixture, proposal in proposals.items():
        attempt = history.attempts.get(proposal.replay)
        if attempt and fixture in still_changed(state, attempt):
            yield _of_fixture(state, fixture, attempt, proposal.why)


def _of_checks(state: RuleState, changed: list[str]) -> PendingReview:
    def accepted(key: str) -> bytes:
        try:
            return state.blob(state.record.checks[key])
        except (KeyError, FieldtermError):
            return b""

    def shown(read: Callable[[str], bytes]) -> str:
        return "\n".join(f"== {state.label(key)}\n{_as_text(read(key))}" for key in changed)

    listed = ", ".join(map(state.label, changed))
    about = f"What judges this rule has changed: {listed}. Nothing is applied until you accept it."
    if not state.record.acceptances:
        about = f"These are to judge every change to {state.declared.path}."
    old, new = shown(accepted), shown(lambda key: state.checks.get(key, b""))
    return PendingReview(_review(state, "", about, old, new), state.accept, lambda: None)


def _of_fixture(state: RuleState, name: str, attempt: p.Attempt, why: str) -> PendingReview:
    record, replay = state.record, replay_of(attempt)
    assert replay
    fixture, new = record.fixtures[name], replay.fixtures[name].new

    def close(who: str | None) -> None:
        if who:
            fixture.rebaselines.append(Rebaseline(who, time.time(), attempt.id, fixture.outcome))
            fixture.outcome = new
        record.proposals.pop(name, None)
        state.save()

    tried = attempt.inputs["candidate"]
    lines = [
        f"Case: {msgspec.json.encode(fixture.case).decode()}",
        f"From {attempt.id}, of {'the live rule' if tried == LIVE else f'candidate {tried}'}.",
        *([f"The agent says: {why}"] if why else []),
    ]
    review = _review(state, name, "\n".join(lines), _as_json(fixture.outcome), _as_json(new))
    return PendingReview(review, close, partial(close, None))


def _review(state: RuleState, *shown: str) -> p.Review:
    return p.Review(hash_of([state.name, *shown]), state.name, *shown)


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode()


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"({len(data):,} bytes that are not text: {hash_of(data)})"
