"""A rule at one moment: its files, its record, and whether a person has accepted its checks."""

import time
from functools import cached_property

import msgspec

from fieldterm.blobs import digest_of, store_blob
from fieldterm.errors import FieldtermError
from fieldterm.notebook.documents.document import Document
from fieldterm.studies.declarations import FOLDER, DeclaredRule, read_stored, write_stored
from fieldterm.studies.fingerprints import hash_of
from fieldterm.studies.rules.record import Acceptance, Fixture, Revision, RuleRecord
from fieldterm.studies.rules.source import COPY, Source

RECORD = "rule.json"
_DECLARATION = "declaration"


class RuleState:
    def __init__(self, declared: DeclaredRule, document: Document) -> None:
        self.declared, self._document = declared, document
        self.name = declared.name.partition(".")[0]
        self._path = document.folder / FOLDER / self.name / RECORD
        self.record = read_stored(self._path, RuleRecord) if self._path.exists() else RuleRecord()
        self.source = Source(declared, document.folder)
        revisions = self.record.revisions
        if not revisions or revisions[-1].hash != self.source.hash:
            revisions.append(Revision(self.source.hash, time.time()))

    @property
    def revision(self) -> int:
        return len(self.record.revisions)

    @cached_property
    def checks(self) -> dict[str, bytes]:
        """All that judges a candidate. That includes the box, which has `replay` and `control`."""
        declared = msgspec.to_builtins(self.declared, order="sorted")
        settings = {k: v for k, v in declared.items() if k not in ("kind", "name", "box", "code")}
        boxes = {f"box:{box}": self.blob(digest) for box, digest in self.declared.code.items()}
        written = msgspec.json.format(msgspec.json.encode(settings))
        return self.source.frozen() | boxes | {_DECLARATION: written}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {key: digest_of(data) for key, data in self.checks.items()}

    def unaccepted(self) -> list[str]:
        now, accepted = self._digests, self.record.checks
        return [key for key in now | accepted if now.get(key) != accepted.get(key)]

    def hashes(self) -> dict[str, str]:
        """What a candidate is made against. Of checks by copy, it is the copy that counts."""
        copy = {key: digest for key, digest in self.record.checks.items() if key == COPY}
        fixtures = {name: [f.case, f.outcome] for name, f in self.record.fixtures.items()}
        checks = hash_of(self._digests | copy)
        return {"rule": self.source.hash, "fixtures": hash_of(fixtures), "checks": checks}

    def moved_since(self, hashes: dict[str, str]) -> list[str]:
        return [part for part, now in self.hashes().items() if hashes.get(part) != now]

    def refusal(self, even_of_a_stale_copy: bool = False) -> str:
        """Why nothing can be judged now."""
        how = "in the workspace's builds, or with `fieldterm rule review`"
        if not self.record.acceptances:
            return f"no person has accepted its checks yet ({how})"
        if (changed := self.unaccepted()) == [COPY]:
            stale = f"the copy of {self.label(COPY)} is stale until a person accepts the new one"
            return f"{stale} ({how})" * even_of_a_stale_copy
        listed = ", ".join(map(self.label, changed))
        return listed and f"what judges it has changed ({listed}); a person must accept that {how}"

    def label(self, key: str) -> str:
        kind, _, name = key.partition(":")
        if kind == "box":
            box = self._document.boxes.get(name)
            return f"the box {box.name}" if box else "a deleted box"
        if key == COPY:
            return self.declared.checks or "the checks"
        return name or "the declaration"

    def seed_problems(self) -> list[str]:
        problems = []
        for name, seed in self.declared.seeds.items():
            if (kept := self.record.fixtures.get(name)) is None:
                continue
            if hash_of(kept.case) != hash_of(seed.case):
                problems.append(f"The fixture '{name}' is another case. Use a new name.")
            elif not has_had(kept, seed.outcome):
                problems.append(f"The recorded outcome of '{name}' stands, not the box's.")
        return problems

    def accept(self, who: str) -> None:
        record = self.record
        record.path = self.declared.path
        record.checks = {key: self.keep(data) for key, data in self.checks.items()}
        record.acceptances.append(Acceptance(who, time.time()))
        for name, seed in self.declared.seeds.items():
            record.fixtures.setdefault(name, Fixture(seed.case, seed.outcome, ""))
        self.save()

    def blob(self, digest: str) -> bytes:
        path = self._document.files.blob_path(digest)
        if path.is_file() and digest_of(data := path.read_bytes()) == digest:
            return data
        if digest == digest_of(b""):
            return b""
        raise FieldtermError(f"{path} is missing or damaged.")

    def keep(self, data: bytes) -> str:
        return store_blob(self._document.folder, data).name

    def save(self) -> None:
        write_stored(self._path, self.record)


def has_had(fixture: Fixture, outcome: object) -> bool:
    outcomes = fixture.outcome, *(change.earlier for change in fixture.rebaselines)
    return hash_of(outcome) in map(hash_of, outcomes)
