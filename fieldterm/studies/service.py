"""A document's builds and rules together: what the engine does for each request about them."""

from collections.abc import Callable
from functools import partial

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.builds import Builds
from fieldterm.studies.declarations import Declarations, DeclaredRule
from fieldterm.studies.fingerprints import FileHashes
from fieldterm.studies.plans import Plan, StagePlan
from fieldterm.studies.rules.registry import Rules
from fieldterm.studies.rules.replay import ReplayPlan
from fieldterm.studies.rules.state import RuleState


class StudyService:
    def __init__(
        self,
        document: Document,
        runner: Runner,
        outputs: OutputStore,
        on_change: Callable[[], None],
        announce: Callable[[str], None],
    ) -> None:
        self.document, self.runner, self._outputs = document, runner, outputs
        self._on_change = on_change
        self._declarations, self._hashes = Declarations(document.folder), FileHashes()
        self.builds = Builds(document, runner, outputs.secrets, self.plans, self.changed, announce)
        self.rules = Rules(document, self._declarations, self.builds)
        self.agent_is_calling: Callable[[], bool] = lambda: False
        self._reviews: int | None = None

    def plans(self) -> dict[str, Plan]:
        return {
            name: ReplayPlan(declared, partial(RuleState, declared, self.document))
            if isinstance(declared, DeclaredRule)
            else StagePlan(declared, self.document.folder, self._hashes)
            for name, declared in self._declarations.by_name.items()
            if declared.box in self.document.boxes
        }

    def changed(self, more_than_progress: bool = True) -> None:
        self._reviews = None if more_than_progress else self._reviews
        self._on_change()

    def summary(self) -> p.StudiesChanged:
        if self._reviews is None:
            self._reviews = len(self.rules.reviews())
        return p.StudiesChanged(self.builds.running, self._reviews)

    def record_declarations(self, box: str, by_a_person: bool) -> None:
        """After a run that succeeded."""
        registrations = [o for o in self.runner.registrations.all if o.box == box and o.declared]
        line = [*ancestors(self.document.boxes, box), box] if registrations else []
        notes = []
        try:
            if self._declarations.replace(
                box, registrations, {b: self._outputs[b].digest for b in line}
            ):
                self.changed()
            for name in (name for name, rule in self.rules.declared().items() if rule.box == box):
                notes += self.rules.welcome(name, by_a_person and not self.agent_is_calling())
                self.changed()
        except (FieldtermError, OSError) as error:
            notes.append(describe(error))
        for note in notes:
            self._outputs.add(box, p.Entry("note", note))

    async def perform(self, request: p.StudyRequest, who: str) -> object:
        builds = self.builds
        match request:
            case p.ListStudies():
                found = p.Studies(await builds.stages(), self.rules.reviews())
                if self._reviews not in (None, len(found.reviews)):  # A file was edited by hand.
                    self.changed()
                return found
            case p.InspectBuild():
                return await builds.inspect(request.attempt)
            case p.WaitForBuilds():
                return await builds.wait(request.attempts, request.seconds)
            case p.StartBuild():
                return await builds.start(request.stage, request.fingerprint, who)
            case p.CancelBuild():
                return await builds.cancel(request.attempt, who)
            case p.PinBuild():
                return builds.pin(request.attempt, request.pinned)
            case p.PruneBuilds():
                return await builds.prune(request.study, request.apply, request.only)
            case p.InspectRule():
                return self.rules.describe(request.rule)
            case p.ReplayRule():
                return await self.rules.replay(request.rule, request.candidate, who)
            case p.DecideReview():
                if self.agent_is_calling():
                    raise FieldtermError(
                        "Refused: an agent's tool call is running, and only a person may decide"
                        " this. Try again when it has ended."
                    )
                self.rules.decide(request.review, request.accept, who)
                self.changed()
                return None
