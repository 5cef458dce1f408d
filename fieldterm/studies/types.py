"""The data types of studies. Their fields are keys in stored files and in the engine's protocol."""

from typing import Any, Literal

from msgspec import Struct

AttemptState = Literal["running", "succeeded", "failed", "rejected", "cancelled", "interrupted"]
"""`rejected` means that the stage's gate refused the result, and `interrupted` that the engine
stopped while the attempt ran."""
StageState = Literal["unbuilt", "running", "current", "stale"]


class Attempt(Struct):
    """One run of a stage."""

    id: str
    """`<study>.<stage>.<number>`. An id is never used again."""
    fingerprint: str
    """The stage's fingerprint when the attempt started."""
    started: float
    who: str
    version: str = ""
    """The version that the box gave the recipe."""
    inputs: dict[str, str] = {}
    """A hash of each input, by the input's name."""
    needs: dict[str, str] = {}
    """For each stage that it depends on, the id of the attempt that it used."""
    state: AttemptState = "running"
    ended: float = 0.0
    progress: float | None = None
    """A fraction, from 0 to 1."""
    message: str = ""
    """The latest progress message, or the reason why it did not succeed."""
    result: Any = None
    inputs_moved: bool = False
    """Whether an input changed while it ran. Such an attempt is never current."""
    pinned: bool = False
    """Whether a person has protected it from pruning."""
    pruned: bool = False
    """Whether its folder and its log have been removed."""

    @property
    def study(self) -> str:
        return self.id.partition(".")[0]

    @property
    def stage(self) -> str:
        return self.id.rpartition(".")[0]

    @property
    def number(self) -> int:
        return int(self.id.rpartition(".")[2])


class Stage(Struct):
    """One step of a study, with its state and its attempts."""

    name: str
    """`<study>.<stage>`."""
    box: str
    """The name of the box that declares it. It is empty if no box does any more."""
    description: str
    needs: list[str]
    """The stages that it depends on."""
    fingerprint: str
    """A hash of the recipe's version, the inputs, and the current attempt of each dependency."""
    state: StageState
    why: str
    """The reason why its last success is stale, if it is."""
    blocked: str
    """The reason why it cannot be started, if it cannot."""
    current: str
    """The id of the successful attempt that matches the fingerprint, if there is one."""
    attempts: list[Attempt]
    """Its attempts, newest first. Clients get them without their results."""


class AttemptDetails(Struct):
    """An attempt, with the files and the log that it left."""

    attempt: Attempt
    is_current: bool
    folder: str
    files: list[str]
    log: str
    """The end of its log."""


class PruneResult(Struct):
    """The attempts that pruning removed or, if `applied` is false, would remove."""

    applied: bool
    removed: list[str]
    size: int
    """The total size of their files, in bytes."""
    kept: dict[str, str]
    """The reason for keeping each of the other attempts, by its id."""


class Review(Struct):
    """A change to a rule that a person must approve: a fixture's new outcome, or new checks."""

    id: str
    """A hash of all that is shown, so that an approval applies only to what the person saw."""
    rule: str
    fixture: str
    """The fixture's name. It is empty in a review of the checks."""
    about: str
    """An explanation for the person."""
    old: str
    new: str
