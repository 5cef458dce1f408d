"""What is kept of a rule, in `studies/<name>/rule.json`. docs/rules.md is the reference."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

_Blob = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class Edit(Struct, omit_defaults=True, forbid_unknown_fields=True):
    old: str
    new: str
    file: str = ""


class Rebaseline(Struct):
    who: str
    time: float
    replay: str
    earlier: Any


class Fixture(Struct):
    case: Any
    outcome: Any
    origin: str
    """The attempt that it was retained from; empty if the box gave it."""
    rebaselines: list[Rebaseline] = []


class Candidate(Struct):
    revision: int
    against: dict[str, str]
    """The hashes of the `rule`, the `fixtures` and the `checks` that it was made with."""
    edits: list[Edit]
    copy_of: str = ""


class Revision(Struct, omit_defaults=True):
    hash: str
    time: float
    candidate: str = ""
    """Empty if the rule was found so."""
    replay: str = ""
    before: dict[str, _Blob] = {}
    """What each file held before the candidate was applied."""


class Acceptance(Struct):
    who: str
    time: float


class Proposal(Struct):
    replay: str
    why: str


class RuleRecord(Struct):
    path: str = ""
    checks: dict[str, _Blob] = {}
    """All that judges a candidate, as a person last accepted it."""
    acceptances: list[Acceptance] = []
    fixtures: dict[str, Fixture] = {}
    revisions: list[Revision] = []
    candidates: dict[str, Candidate] = {}
    tested: str = ""
    """The candidate that is replayed; empty for the live rule."""
    proposals: dict[str, Proposal] = {}


class Mark(Struct, omit_defaults=True):
    mark: Literal["same", "changed", "held"]
    old: Any = None
    new: Any = None
    why: str = ""


class Replay(Struct):
    """The result of a replay's attempt."""

    fixtures: dict[str, Mark]
    control_failed: bool
    """As it must: it was refused by the checks."""
    control: str

    def marked(self, mark: str) -> list[str]:
        return [name for name, found in self.fixtures.items() if found.mark == mark]
