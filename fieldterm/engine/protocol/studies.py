"""Requests and events about builds and rules.

Wherever a request names an attempt, it may give a stage's name to mean that stage's latest attempt.
"""

from typing import Any

from msgspec import Struct

from fieldterm.engine.protocol.frames import Message, Request, WriteRequest
from fieldterm.studies.types import Attempt as Attempt
from fieldterm.studies.types import AttemptDetails as AttemptDetails
from fieldterm.studies.types import AttemptState as AttemptState
from fieldterm.studies.types import PruneResult as PruneResult
from fieldterm.studies.types import Review as Review
from fieldterm.studies.types import Stage as Stage
from fieldterm.studies.types import StageState as StageState


class Studies(Struct):
    """Every stage of a document, and the reviews that wait for a person."""

    stages: list[Stage]
    reviews: list[Review]


class ListStudies(Request[Studies], tag="list_studies"):
    pass


class InspectBuild(Request[AttemptDetails], tag="inspect_build"):
    attempt: str


class WaitForBuilds(Request[list[Attempt]], tag="wait_for_builds"):
    """Answered when all of the attempts have ended, or when `seconds` have passed."""

    attempts: list[str]
    seconds: float | None = None


class StartBuild(WriteRequest[Attempt], tag="start_build"):
    stage: str
    fingerprint: str = ""
    """If it is given, the start is refused unless the stage still has this fingerprint."""


class CancelBuild(WriteRequest[Attempt], tag="cancel_build"):
    attempt: str


class PinBuild(WriteRequest[Attempt], tag="pin_build"):
    attempt: str
    pinned: bool = True


class PruneBuilds(WriteRequest[PruneResult], tag="prune_builds"):
    study: str = ""
    """The study to prune. If it is empty, all of them are pruned."""
    apply: bool = False
    """Remove the files. Otherwise this is a dry run."""
    only: list[str] | None = None
    """The attempts that a dry run listed, so that no other is removed without being shown."""


class InspectRule(Request[dict[str, Any]], tag="inspect_rule"):
    rule: str


class ReplayRule(WriteRequest[Attempt], tag="replay_rule"):
    rule: str
    candidate: str = ""
    """The candidate to test. If it is empty, the live rule is tested."""


class DecideReview(WriteRequest[None], tag="decide"):
    """A person's answer to a review. It is refused from box code, and during an agent's call."""

    review: str
    accept: bool


class StudiesChanged(Message, tag="studies_changed"):
    running: list[Attempt]
    reviews: int
    """The number of reviews that wait for a person."""


StudyRequest = (
    ListStudies | InspectBuild | WaitForBuilds | StartBuild | CancelBuild | PinBuild | PruneBuilds
    | InspectRule | ReplayRule | DecideReview
)  # fmt: skip
