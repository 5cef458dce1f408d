"""What only a person may decide about a rule: a fixture's new outcome, and new checks."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.engine.rules.changes import still_changed
from fieldterm.engine.rules.record import Proposal, Rebaseline
from fieldterm.engine.rules.replay import LIVE, replay_of
from fieldterm.engine.rules.standing import Standing
from fieldterm.engine.studies.fingerprints import hash_of
from fieldterm.engine.studies.history import History
from fieldterm.errors import FieldtermError


class Open(NamedTuple):
    review: p.Review
    accept: Callable[[str], None]
    """Takes who the person is."""
    decline: Callable[[], None]


def open_reviews(standing: Standing, history: History) -> Iterator[Open]:
    if changed := standing.unaccepted():
        yield _of_checks(standing, changed)
    if standing.refusal():
        return
    proposals = dict(standing.record.proposals)
    latest = next(iter(history.of(standing.declared.name)), None)
    if latest and latest.inputs.get("candidate") == LIVE:  # As after an edit by hand.
        for fixture in still_changed(standing, latest):
            proposals[fixture] = Proposal(latest.id, "")
    for fixture, proposal in proposals.items():
        attempt = history.attempts.get(proposal.replay)
        if attempt and fixture in still_changed(standing, attempt):
            yield _of_fixture(standing, fixture, attempt, proposal.why)


def _of_checks(standing: Standing, changed: list[str]) -> Open:
    def accepted(key: str) -> bytes:
        try:
            return standing.blob(standing.record.checks[key])
        except (KeyError, FieldtermError):
            return b""

    def shown(read: Callable[[str], bytes]) -> str:
        return "\n".join(f"== {standing.label(key)}\n{_as_text(read(key))}" for key in changed)

    listed = ", ".join(map(standing.label, changed))
    about = f"What judges this rule has changed: {listed}. Nothing is applied until you accept it."
    if not standing.record.acceptances:
        about = f"These are to judge every change to {standing.declared.path}."
    old, new = shown(accepted), shown(lambda key: standing.checks.get(key, b""))
    return Open(_review(standing, "", about, old, new), standing.accept, lambda: None)


def _of_fixture(standing: Standing, name: str, attempt: p.Attempt, why: str) -> Open:
    record, replay = standing.record, replay_of(attempt)
    assert replay
    fixture, new = record.fixtures[name], replay.fixtures[name].new

    def close(who: str | None) -> None:
        if who:
            fixture.rebaselines.append(Rebaseline(who, time.time(), attempt.id, fixture.outcome))
            fixture.outcome = new
        record.proposals.pop(name, None)
        standing.save()

    tried = attempt.inputs["candidate"]
    lines = [
        f"Case: {msgspec.json.encode(fixture.case).decode()}",
        f"From {attempt.id}, of {'the live rule' if tried == LIVE else f'candidate {tried}'}.",
        *([f"The agent says: {why}"] if why else []),
    ]
    review = _review(standing, name, "\n".join(lines), _as_json(fixture.outcome), _as_json(new))
    return Open(review, close, partial(close, None))


def _review(standing: Standing, *shown: str) -> p.Review:
    return p.Review(hash_of([standing.name, *shown]), standing.name, *shown)


def _as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode()


def _as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"({len(data):,} bytes that are not text: {hash_of(data)})"
