"""The entry point to a document's builds and rules."""

from collections.abc import Callable
from functools import partial

from fieldterm.errors import FieldtermError, describe
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.model import Entry
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.runner import Runner
from fieldterm.studies.builds import Builds
from fieldterm.studies.declarations import Declarations, DeclaredRule
from fieldterm.studies.fingerprints import FileHashes
from fieldterm.studies.plans import Plan, StagePlan
from fieldterm.studies.rules.registry import Rules
from fieldterm.studies.rules.replay import ReplayPlan
from fieldterm.studies.rules.state import RuleState
from fieldterm.studies.types import Review


class StudyService:
    """Turns what boxes declare into builds and rules, and reports when either changes."""

    def __init__(
        self,
        document: Document,
        runner: Runner,
        outputs: OutputStore,
        on_change: Callable[[], None],
        announce: Callable[[str], None],
    ) -> None:
        self.document = document
        self.runner = runner
        self._outputs = outputs
        self._on_change = on_change
        self._declarations = Declarations(document.folder)
        self._file_hashes = FileHashes()
        self._cached_review_count: int | None = None
        self.builds = Builds(
            document,
            runner,
            outputs.secrets,
            get_plans=self.plans,
            on_change=self.changed,
            on_progress=on_change,
            announce=announce,
        )
        self.rules = Rules(document, self._declarations, self.builds)
        self.agent_is_calling: Callable[[], bool] = lambda: False
        """Says whether an agent's tool call is running. The engine sets it."""

    def plans(self) -> dict[str, Plan]:
        """Return the plan for each stage and rule whose box still exists, by its stage's name."""
        plans: dict[str, Plan] = {}
        for name, declared in self._declarations.by_name.items():
            if declared.box not in self.document.boxes:
                continue
            if isinstance(declared, DeclaredRule):
                plans[name] = ReplayPlan(declared, partial(RuleState, declared, self.document))
            else:
                plans[name] = StagePlan(declared, self.document.working_folder, self._file_hashes)
        return plans

    def changed(self) -> None:
        """Report that a build or a rule has changed."""
        self._cached_review_count = None
        self._on_change()

    def record_declarations(self, box: str, by_a_person: bool) -> None:
        """Save the stages and rules that a box declared in a run that has just succeeded."""
        registrations = [
            registration
            for registration in self.runner.registrations.all
            if registration.box == box and registration.declared
        ]
        lineage = [*ancestors(self.document.boxes, box), box] if registrations else []
        notes = []
        try:
            code_digests = {member: self._outputs[member].digest for member in lineage}
            if self._declarations.replace(box, registrations, code_digests):
                self.changed()
            for name, rule in self.rules.declared().items():
                if rule.box == box:
                    may_accept = by_a_person and not self.agent_is_calling()
                    notes += self.rules.on_declared(name, by_a_person=may_accept)
                    self.changed()
        except (FieldtermError, OSError) as error:
            notes.append(describe(error))
        for note in notes:
            self._outputs.add(box, Entry("note", note))

    def review_count(self) -> int:
        """Count the pending reviews. The count is cached, since each progress event carries it."""
        if self._cached_review_count is None:
            self._cached_review_count = len(self.rules.reviews())
        return self._cached_review_count

    def list_reviews(self) -> list[Review]:
        reviews = self.rules.reviews()
        if self._cached_review_count not in (None, len(reviews)):  # A file was edited by hand.
            self.changed()
        return reviews

    def decide_review(self, review_id: str, accept: bool, who: str) -> None:
        if self.agent_is_calling():
            raise FieldtermError(
                "Refused: an agent's tool call is running, and only a person may decide"
                " this. Try again when it has ended."
            )
        self.rules.decide(review_id, accept, who)
        self.changed()
