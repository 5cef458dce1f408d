"""A rule at one moment: its files, its record, and whether a person has accepted its checks."""

import time
from functools import cached_property

import msgspec

from fieldterm.blobs import digest_of, store_blob
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.studies.declarations import DeclaredRule
from fieldterm.studies.fingerprints import hash_json, same_json
from fieldterm.studies.rules.record import Acceptance, Fixture, Revision, RuleRecord
from fieldterm.studies.rules.source import COPIED_CHECKS, RuleSource
from fieldterm.studies.storage import STUDIES_FOLDER, read_stored, write_stored

RECORD_FILE = "rule.json"
_WHERE_TO_REVIEW = "in the workspace's builds, or with `fieldterm rule review`"


class RuleState:
    """A snapshot of a rule. Each operation makes its own, since a person may edit the files."""

    def __init__(self, declared: DeclaredRule, document: Document) -> None:
        self.declared = declared
        self.name = declared.rule_name
        self._document = document
        self._path = document.folder / STUDIES_FOLDER / self.name / RECORD_FILE
        self.record = read_stored(self._path, RuleRecord) if self._path.exists() else RuleRecord()
        self.source = RuleSource(declared, document.folder, document.working_folder)
        revisions = self.record.revisions
        if not revisions or revisions[-1].hash != self.source.hash:
            revisions.append(Revision(self.source.hash, time.time()))

    @property
    def revision(self) -> int:
        return len(self.record.revisions)

    @cached_property
    def checks(self) -> dict[str, bytes]:
        """The content of each part of the checks, by a key that `check_label` can describe.

        The parts are the frozen files, the arguments of the declaration, and the code of the box
        and its ancestors, which holds the `replay` and `control` functions.
        """
        arguments = {
            key: value
            for key, value in msgspec.to_builtins(self.declared, order="sorted").items()
            if key not in ("kind", "name", "box", "code")
        }
        boxes = {f"box:{box}": self.read_blob(digest) for box, digest in self.declared.code.items()}
        declaration = msgspec.json.format(msgspec.json.encode(arguments))
        return self.source.frozen_parts() | boxes | {"declaration": declaration}

    @cached_property
    def _check_digests(self) -> dict[str, str]:
        return {key: digest_of(data) for key, data in self.checks.items()}

    def unaccepted_checks(self) -> list[str]:
        """Return the keys of the parts of the checks that differ from those last accepted."""
        present = self._check_digests
        accepted = self.record.checks
        return [key for key in present | accepted if present.get(key) != accepted.get(key)]

    def check_label(self, key: str) -> str:
        """Describe one part of the checks to a person."""
        kind, _, name = key.partition(":")
        if kind == "box":
            box = self._document.boxes.get(name)
            return f"the box {box.name}" if box else "a deleted box"
        if key == COPIED_CHECKS:
            return self.declared.checks or "the checks"
        return name or "the declaration"

    def hashes(self) -> dict[str, str]:
        """Hash the rule, the fixtures and the checks. A change to any outdates a candidate."""
        checks = dict(self._check_digests)
        if COPIED_CHECKS in self.record.checks:  # Replays use the accepted copy, not the file.
            checks[COPIED_CHECKS] = self.record.checks[COPIED_CHECKS]
        fixtures = {
            name: [fixture.case, fixture.outcome] for name, fixture in self.record.fixtures.items()
        }
        return {
            "rule": self.source.hash,
            "fixtures": hash_json(fixtures),
            "checks": hash_json(checks),
        }

    def changed_since(self, earlier_hashes: dict[str, str]) -> list[str]:
        """Return which of "rule", "fixtures" and "checks" differ from an earlier `hashes()`."""
        return [part for part, now in self.hashes().items() if earlier_hashes.get(part) != now]

    def why_cannot_test(self) -> str:
        """Return the reason why no candidate can be made or tested now, or "" if one can."""
        if not self.record.acceptances:
            return f"no person has accepted its checks yet ({_WHERE_TO_REVIEW})"
        unaccepted = self.unaccepted_checks()
        if not unaccepted or unaccepted == [COPIED_CHECKS]:  # The accepted copy is still usable.
            return ""
        labels = ", ".join(map(self.check_label, unaccepted))
        return f"its checks have changed ({labels}); a person must accept that {_WHERE_TO_REVIEW}"

    def why_cannot_apply(self) -> str:
        """Return the reason why no candidate can be applied now, or "" if one can."""
        if reason := self.why_cannot_test():
            return reason
        if self.unaccepted_checks():
            return (
                f"the copy of {self.check_label(COPIED_CHECKS)} is stale until a person accepts"
                f" the new one ({_WHERE_TO_REVIEW})"
            )
        return ""

    def fixture_conflicts(self) -> list[str]:
        """Describe each fixture that the box declares differently from the way it is recorded."""
        conflicts = []
        for name, declared in self.declared.seeds.items():
            recorded = self.record.fixtures.get(name)
            if recorded is None:
                continue
            if not same_json(recorded.case, declared.case):
                conflicts.append(
                    f"The fixture '{name}' is already recorded with another case. Use a new name."
                )
            elif not is_known_outcome(recorded, declared.outcome):
                conflicts.append(f"The recorded outcome of '{name}' stands, not the box's.")
        return conflicts

    def accept_checks(self, who: str) -> None:
        """Record that a person accepts the present checks, and the box's new fixtures."""
        record = self.record
        record.path = self.declared.path
        record.checks = {key: self.store_blob(data) for key, data in self.checks.items()}
        record.acceptances.append(Acceptance(who, time.time()))
        for name, declared in self.declared.seeds.items():
            record.fixtures.setdefault(name, Fixture(declared.case, declared.outcome, origin=""))
        self.save()

    def read_blob(self, digest: str) -> bytes:
        path = self._document.files.blob_path(digest)
        if path.is_file():
            data = path.read_bytes()
            if digest_of(data) == digest:
                return data
        if digest == digest_of(b""):
            return b""
        raise FieldtermError(f"{path} is missing or damaged.")

    def store_blob(self, data: bytes) -> str:
        """Store data among the document's blobs, and return its digest."""
        return store_blob(self._document.folder, data).name

    def save(self) -> None:
        write_stored(self._path, self.record)


def is_known_outcome(fixture: Fixture, outcome: object) -> bool:
    """Whether this is the fixture's outcome, or was before a rebaseline."""
    known = [fixture.outcome, *(rebaseline.earlier for rebaseline in fixture.rebaselines)]
    return any(same_json(outcome, each) for each in known)
