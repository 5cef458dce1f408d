"""Tries a macro's steps on a copy of the document, so that a misfit is known before any change."""

from collections.abc import Mapping, Sequence

from fieldterm.engine.macros.steps import Step
from fieldterm.errors import AmbiguousNameError, FieldtermError
from fieldterm.notebook.documents.document import Changes, Document
from fieldterm.notebook.documents.graph import parents_first


def arrange(steps: Sequence[Step], names: Mapping[str, str], backwards: bool) -> list[Step]:
    """Return the steps as they will be played, with `names` in place of the macro's own."""
    known = {name for step in steps for name in (step.box, step.name, step.parent) if name}
    if unknown := sorted(names.keys() - known):
        raise FieldtermError(f"The macro has no box named '{unknown[0]}'.")
    if not all(names.values()):
        raise FieldtermError("A box's name cannot be empty.")
    arranged = [step.on_boxes(names) for step in steps]
    if backwards:
        return [step.reversed() for step in reversed(arranged)]
    return arranged


class Trial:
    """Steps applied to a copy of a document, which must be in step with its files."""

    def __init__(self, document: Document, steps: Sequence[Step], strict: bool) -> None:
        self._document = document
        self.copy = Document(document.folder, read_only=True)
        self.applied: list[Step] = []
        self.skipped: list[str] = []
        self.code_to_run: list[str] = []
        """The code of each box that a run may execute, as it would be at that step."""
        for step in steps:
            try:
                step.apply(self.copy, "macro")
            except FieldtermError as error:
                problem = f"{step.describe()}: {error}"
                if strict or isinstance(error, AmbiguousNameError):
                    raise FieldtermError(f"A step does not fit. {problem}") from None
                self.skipped.append(problem)
                continue
            self.applied.append(step)
            if step.do == "run":
                self._note_code_to_run(step.box)

    def changes(self) -> Changes:
        before, after = self._document.boxes, self.copy.boxes
        return {box: after.get(box) for box in before | after if before.get(box) != after.get(box)}

    def commit(self, who: str, what: str) -> None:
        """Make all the changes to the real document, as one edit."""
        changes = self.changes()
        for box in changes.values():
            if box:
                self._document.add_code(self.copy.code(box))
        if changes:
            self._document.commit(who, what, changes)

    def _note_code_to_run(self, name: str) -> None:
        boxes = self.copy.boxes
        for box_id in reversed(parents_first(boxes, [self.copy.find(name).id])):
            code = f"# {boxes[box_id].name}\n{self.copy.code(boxes[box_id]).rstrip()}"
            if code not in self.code_to_run:
                self.code_to_run.append(code)
