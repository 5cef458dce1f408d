"""Builds, and the rules that are replayed by builds."""

from typing import Any, Literal

from msgspec import Struct

from fieldterm.engine.protocol.frames import Message, Request, WriteRequest

AttemptState = Literal["running", "succeeded", "failed", "rejected", "cancelled", "interrupted"]
"""`rejected` is by the stage's gate; `interrupted` by the end of the engine."""
StageState = Literal["unbuilt", "running", "current", "stale"]


class Attempt(Struct):
    id: str
    """`<study>.<stage>.<number>`, never used again."""
    fingerprint: str
    started: float
    who: str
    version: str = ""
    """Of the recipe."""
    inputs: dict[str, str] = {}
    """A hash of each."""
    needs: dict[str, str] = {}
    """The attempt that it used for each dependency."""
    state: AttemptState = "running"
    ended: float = 0.0
    progress: float | None = None
    """From 0 to 1."""
    message: str = ""
    """Its last word of progress, or why it is not a success."""
    result: Any = None
    inputs_moved: bool = False
    """An input changed while it ran, so it is never current."""
    pinned: bool = False
    pruned: bool = False
    """Its folder and its log are gone."""

    @property
    def stage(self) -> str:
        return self.id.rpartition(".")[0]

    @property
    def number(self) -> int:
        return int(self.id.rpartition(".")[2])


class Stage(Struct):
    name: str
    """`<study>.<stage>`."""
    box: str
    """The name of the box that declares it; empty if none does any more."""
    description: str
    needs: list[str]
    fingerprint: str
    state: StageState
    why: str
    """Why its last success is stale."""
    blocked: str
    """Why it cannot be started."""
    current: str
    """The attempt that is current, if any."""
    attempts: list[Attempt]
    """Newest first, without their results."""


class AttemptDetails(Struct):
    attempt: Attempt
    is_current: bool
    folder: str
    files: list[str]
    log: str
    """Its end."""


class PruneResult(Struct):
    applied: bool
    removed: list[str]
    size: int
    """In bytes."""
    kept: dict[str, str]
    """Why, for each attempt."""


class Review(Struct):
    """What a person is asked to accept: a fixture's new outcome, or new checks."""

    id: str
    """Changes with anything that is shown."""
    rule: str
    fixture: str
    """Empty for the checks."""
    about: str
    old: str
    new: str


class Studies(Struct):
    stages: list[Stage]
    reviews: list[Review]


class ListStudies(Request[Studies], tag="list_studies"):
    pass


class InspectBuild(Request[AttemptDetails], tag="inspect_build"):
    attempt: str
    """Or a stage, for its latest; here and below."""


class WaitForBuilds(Request[list[Attempt]], tag="wait_for_builds"):
    attempts: list[str]
    seconds: float | None = None


class StartBuild(WriteRequest[Attempt], tag="start_build"):
    stage: str
    fingerprint: str = ""
    """If given, the start is refused unless it is still the stage's."""


class CancelBuild(WriteRequest[Attempt], tag="cancel_build"):
    attempt: str


class PinBuild(WriteRequest[Attempt], tag="pin_build"):
    attempt: str
    pinned: bool = True


class PruneBuilds(WriteRequest[PruneResult], tag="prune_builds"):
    study: str = ""
    apply: bool = False
    only: list[str] | None = None
    """The attempts that a dry run found, so that no other goes unseen."""


class InspectRule(Request[dict[str, Any]], tag="inspect_rule"):
    rule: str


class ReplayRule(WriteRequest[Attempt], tag="replay_rule"):
    rule: str
    candidate: str = ""
    """Empty for the live rule."""


class DecideReview(WriteRequest[None], tag="decide"):
    """A person's answer to a review. It is refused from box code, and during an agent's call."""

    review: str
    accept: bool


class StudiesChanged(Message, tag="studies_changed"):
    running: list[Attempt]
    reviews: int


StudyRequest = (
    ListStudies | InspectBuild | WaitForBuilds | StartBuild | CancelBuild | PinBuild | PruneBuilds
    | InspectRule | ReplayRule | DecideReview
)  # fmt: skip
