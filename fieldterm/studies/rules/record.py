"""The stored format of a rule: `studies/<name>/rule.json`, and the result of a replay."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

_BlobDigest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Mark = Literal["same", "changed", "held"]
"""How a fixture fared in a replay. `held` means that the checks refused it, or that it raised."""


class Edit(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The replacement of a piece of text that occurs once in a file."""

    old: str
    new: str
    file: str = ""
    """It may be empty if the rule has only one editable file."""


class Rebaseline(Struct):
    """A person's approval of a new outcome for a fixture."""

    who: str
    time: float
    replay: str
    """The id of the attempt that gave the new outcome."""
    earlier: Any
    """The outcome that was replaced."""


class Fixture(Struct):
    case: Any
    outcome: Any
    origin: str
    """The id of the attempt that it was retained from. It is empty if the box declared it."""
    rebaselines: list[Rebaseline] = []


class Candidate(Struct):
    revision: int
    against: dict[str, str]
    """The hashes of the `rule`, the `fixtures` and the `checks` when it was made."""
    edits: list[Edit]
    copy_of: str = ""


class Revision(Struct, omit_defaults=True):
    """One version of the live rule."""

    hash: str
    time: float
    candidate: str = ""
    """The candidate that was applied. It is empty for the first version, and for edits by hand."""
    replay: str = ""
    before: dict[str, _BlobDigest] = {}
    """The content of each changed file before the candidate was applied."""


class Acceptance(Struct):
    """A person's approval of the checks."""

    who: str
    time: float


class Proposal(Struct):
    """The agent's request that a person approve a fixture's new outcome."""

    replay: str
    why: str


class RuleRecord(Struct):
    path: str = ""
    checks: dict[str, _BlobDigest] = {}
    """Each part of the checks, as a person last accepted it."""
    acceptances: list[Acceptance] = []
    fixtures: dict[str, Fixture] = {}
    revisions: list[Revision] = []
    candidates: dict[str, Candidate] = {}
    tested: str = ""
    """The candidate that was last chosen for a replay. It is empty for the live rule."""
    proposals: dict[str, Proposal] = {}
    """The open proposals, by their fixtures' names."""


class FixtureResult(Struct, omit_defaults=True):
    """The result of replaying one fixture."""

    mark: Mark
    old: Any = None
    new: Any = None
    why: str = ""
    """The reason why it was held."""


class Replay(Struct):
    """The result of a replay, which is stored as the result of its attempt."""

    fixtures: dict[str, FixtureResult]
    control_failed: bool
    """Whether the checks refused the control, as they must."""
    control: str
    """What happened to the control, in words."""

    def fixtures_marked(self, mark: Mark) -> list[str]:
        return [name for name, result in self.fixtures.items() if result.mark == mark]
