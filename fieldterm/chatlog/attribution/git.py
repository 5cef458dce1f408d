"""Reading a git repository, without running any program that its configuration names."""

import codecs
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from msgspec import Struct

from fieldterm.errors import FieldtermError, NotFoundError

_OPTIONS = (
    "--no-pager", "--no-optional-locks", "--literal-pathspecs",
    "-c", "core.fsmonitor=false",
    "-c", f"core.hooksPath={os.devnull}",
    "-c", "core.quotePath=true",
    "-c", "log.showSignature=false",
)  # fmt: skip
# A partial clone fetches what it lacks, by a program of its choice. Older versions of git do not
# know the first variable, so the second also forbids every transport.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
# These say where the user's own settings are, such as `safe.directory`.
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_BINARY_PROBE_BYTES = 8000  # As far as git itself looks for a NUL.


class GitError(FieldtermError):
    """git is missing, or could not do what was asked."""


class GitCommit(Struct, frozen=True):
    hash: str
    subject: str
    authored: float
    committed: float


class FileChange(Struct):
    """What a commit did to one file. A binary file has no lines."""

    path: str
    old_path: str
    """This differs from `path` if the file was renamed."""
    added: list[str] = []
    removed: list[str] = []


class SourceLine(Struct, frozen=True):
    """A line of a file, with the commit that last changed it."""

    text: str
    commit: GitCommit | None
    """None if the line is not committed."""
    path: str
    """The file's path in that commit."""


class Repository:
    """A repository, given by its top folder. Paths within it have forward slashes."""

    def __init__(self, root: Path, *, is_bare: bool = False) -> None:
        self.root = root
        self.is_bare = is_bare
        self._is_cancelled = False
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """Open the repository that holds this folder."""
        folder = Path(os.path.realpath(folder))
        if not folder.is_dir():
            raise NotFoundError(f"There is no folder {folder}.")
        try:
            output = cls(folder)._run("rev-parse", "--is-inside-work-tree", "--show-cdup")
        except GitError as error:
            if "not a git repository" in str(error):
                raise NotFoundError(f"{folder} is not in a git repository.") from None
            raise
        in_work_tree, _, way_up = output.partition("\n")
        if in_work_tree != "true":
            return cls(folder, is_bare=True)
        return cls(Path(os.path.normpath(folder / way_up.strip())))

    def commit(self, revision: str) -> GitCommit:
        """The commit that a hash, a branch, a tag or an expression such as `HEAD~2` names."""
        found = self.find_commit(revision)
        if found is None:
            advice = " It is a shallow clone, so it may lack it." if self.is_shallow() else ""
            raise NotFoundError(f"{self.root} has no commit '{revision}'.{advice}")
        return found

    def find_commit(self, revision: str) -> GitCommit | None:
        # Two steps, since `^{commit}` would become part of a search such as `:/some words`.
        hashes = self.known_commits(self._object_ids([revision]))
        if not hashes:
            return None
        output = self._run(
            "rev-list",
            "--max-count=1",
            "--encoding=UTF-8",
            "--format=%at%n%ct%n%s",
            hashes[0],
            "--",
        )
        authored, committed, subject = [*output.split("\n"), ""][1:4]
        return GitCommit(hashes[0], subject, float(authored or 0), float(committed or 0))

    def known_commits(self, revisions: Iterable[str]) -> list[str]:
        """The full hashes of those revisions that name a commit here."""
        return self._object_ids(f"{revision}^{{commit}}" for revision in revisions)

    def recent_commits(self, limit: int) -> list[GitCommit]:
        """The latest commits that lead to HEAD, newest first, without the merges."""
        head = self.find_commit("HEAD")
        if head is None:
            return []
        output = self._run(
            "rev-list", f"--max-count={limit}", "--no-merges", "--encoding=UTF-8",
            "--format=%at %ct %s", head.hash, "--",
        )  # fmt: skip
        rows = output.split("\n")
        commits = []
        for header, row in zip(rows[::2], rows[1::2], strict=False):
            authored, committed, subject = row.split(" ", 2)
            times = float(authored or 0), float(committed or 0)
            commits.append(GitCommit(header.removeprefix("commit "), subject, *times))
        return commits

    def cancel(self) -> None:
        """From any thread, end the git command that is running, and refuse all later ones."""
        self._is_cancelled = True
        if self._process:
            self._process.kill()

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == "true"

    def is_merge(self, commit: GitCommit) -> bool:
        return bool(self.known_commits([f"{commit.hash}^2"]))

    def changes(self, commit: GitCommit) -> list[FileChange]:
        """What a commit changed. For a merge, that is only what differs from every parent."""
        output = self._run(
            "diff-tree", "--root", "--always", "--format=%P", "--patch", "--cc", "--find-renames",
            "--unified=0", "--no-ext-diff", "--no-textconv", "--no-color",
            "--ignore-submodules=dirty", commit.hash, "--",
        )  # fmt: skip
        parents, _, patch = output.partition("\n")
        if not parents and self._had_parent(commit):
            raise GitError(
                f"This shallow clone lacks the parent of {commit.hash[:7]}, so what that commit"
                " changed is unknown. `git fetch --unshallow` gets it."
            )
        return _parse_patch(patch)

    def relative_path(self, path: Path | str) -> str:
        """The path within the repository of an absolute path, or of one from the top folder."""
        absolute = Path(os.path.normpath(self.root / path))
        # The file itself may be a link, which git stores as such.
        resolved = Path(os.path.realpath(absolute.parent), absolute.name)
        if not resolved.is_relative_to(self.root):
            raise NotFoundError(f"{path} is outside the repository {self.root}.")
        return resolved.relative_to(self.root).as_posix()

    def lines(self, path: str, revision: str | None = None) -> list[SourceLine]:
        """The lines of a file at a revision, or by default as it is in the working folder."""
        file = self.root / path
        if revision is not None or self.is_bare or file.is_symlink() or not file.is_file():
            commit = self.commit("HEAD" if revision is None else revision)
            if not self._has_file(commit, path):
                raise NotFoundError(f"There is no file {path} in {revision or self.root}.")
            return self._blame(commit, path)
        # git would pass the working file through the repository's filters, so it never sees it.
        content = file.read_bytes().decode(errors="replace")
        _refuse_binary(path, content)
        head = self.find_commit("HEAD")
        committed = self._blame(head, path) if head and self._has_file(head, path) else []
        return _with_uncommitted(committed, _split_lines(content), path)

    def content(self, revision: str, path: str) -> list[str]:
        """The lines of a file in a commit, or none if it has no such file."""
        try:
            return _split_lines(self._run("cat-file", "blob", f"{revision}:{path}"))
        except GitError:
            return []

    def _object_ids(self, names: Iterable[str]) -> list[str]:
        # The names go to git's input, where nothing is an option.
        requests = "".join(f"{name}\n" for name in names if name.isprintable())
        try:
            output = self._run("cat-file", "--batch-check=%(objectname)", stdin=requests)
        except GitError:  # Some expressions, such as `@{upstream}`, fail instead of being missing.
            return []
        return [line for line in output.splitlines() if " " not in line]

    def _has_file(self, commit: GitCommit, path: str) -> bool:
        entry = self._run("ls-tree", "--full-tree", commit.hash, "--", path).splitlines()
        return path != "." and len(entry) == 1 and entry[0].split()[1] == "blob"

    def _blame(self, commit: GitCommit, path: str) -> list[SourceLine]:
        output = self._run(
            "blame", "--porcelain", "--root", "--no-textconv", "--no-ignore-revs-file",
            "--encoding=UTF-8", commit.hash, "--", path,
        )  # fmt: skip
        lines = _parse_blame(output)
        _refuse_binary(path, "\n".join(line.text for line in lines))
        return lines

    def _had_parent(self, commit: GitCommit) -> bool:
        headers = self._run("cat-file", "commit", commit.hash).partition("\n\n")[0]
        return "\nparent " in headers

    def _run(self, *arguments: str, stdin: str = "") -> str:
        process = self._process = _start_git(self.root, arguments)
        if self._is_cancelled:
            process.kill()
        return _output_of(process, self.root, stdin)


def _start_git(folder: Path, arguments: Iterable[str]) -> subprocess.Popen[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name in _KEPT_VARIABLES
    }
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *_OPTIONS, *arguments],
            env=environment | _NO_FETCH | {"LC_ALL": "C"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError:
        raise GitError("This needs git, which is not installed.") from None
    except ValueError:
        raise GitError("A path cannot hold a NUL character.") from None


def _output_of(process: subprocess.Popen[bytes], folder: Path, stdin: str = "") -> str:
    output, errors = process.communicate(stdin.encode())
    if process.returncode:
        cause = " ".join(errors.decode(errors="replace").split()).removeprefix("fatal: ")
        if "promisor" in cause or "lazy fetching" in cause:
            cause = "it is a partial clone that lacks some files, and fieldterm never fetches"
        raise GitError(f"git could not read {folder}: {cause}")
    return output.decode(errors="replace")


def _refuse_binary(path: str, content: str) -> None:
    if "\0" in content[:_BINARY_PROBE_BYTES]:
        raise FieldtermError(f"{path} is a binary file, so it has no lines.")


def _split_lines(content: str) -> list[str]:
    """Split as git does, at line feeds only."""
    if not content:
        return []
    return [line.removesuffix("\r") for line in content.removesuffix("\n").split("\n")]


def _unquote(path: str) -> str:
    """Undo the C-style quoting that git gives to unusual paths."""
    if not path.startswith('"'):
        return path
    return os.fsdecode(codecs.decode(path[1:-1], "unicode_escape").encode("latin-1"))


def _parse_patch(patch: str) -> list[FileChange]:
    changes: list[FileChange] = []
    parents = 0  # In a hunk, each line starts with one mark for each parent.
    for line in patch.split("\n"):
        if line.startswith("diff --"):
            path = _path_in_header(line)
            changes.append(FileChange(path, path))
            parents = 0
        elif line.startswith("@@"):
            parents = line.index(" ") - 1
        elif parents and line.startswith("+" * parents):
            changes[-1].added.append(line[parents:])
        elif parents and line.startswith("-" * parents):
            changes[-1].removed.append(line[parents:])
        elif line.startswith("rename from "):
            changes[-1].old_path = _unquote(line.removeprefix("rename from "))
        elif line.startswith("rename to "):
            changes[-1].path = _unquote(line.removeprefix("rename to "))
    return changes


def _path_in_header(header: str) -> str:
    """The path in `diff --cc PATH` or `diff --git a/PATH b/PATH`. Later lines name a rename's."""
    _, form, paths = header.split(" ", 2)
    if form != "--git":
        return _unquote(paths)
    middle = len(paths) // 2
    old, new = paths[:middle], paths[middle + 1 :]
    if old.replace("a/", "b/", 1) != new:
        return ""
    return _unquote(new).removeprefix("b/")


def _parse_blame(output: str) -> list[SourceLine]:
    """Parse the porcelain format, which describes a commit only above the first of its lines."""
    headers_by_hash: dict[str, dict[str, str]] = {}
    commits: dict[str, GitCommit] = {}
    lines = []
    commit_hash = ""
    for row in output.removesuffix("\n").split("\n"):
        key, _, value = row.partition(" ")
        if not commit_hash:
            commit_hash = key
            headers = headers_by_hash.setdefault(commit_hash, {})
        elif not row.startswith("\t"):
            headers[key] = value
        else:
            if commit_hash not in commits:
                times = float(headers["author-time"]), float(headers["committer-time"])
                commits[commit_hash] = GitCommit(commit_hash, headers["summary"], *times)
            text = row[1:].removesuffix("\r")
            lines.append(SourceLine(text, commits[commit_hash], _unquote(headers["filename"])))
            commit_hash = ""
    return lines


def _with_uncommitted(committed: list[SourceLine], texts: list[str], path: str) -> list[SourceLine]:
    """The working file's lines, of which the unchanged ones keep their commits."""
    committed_texts = [line.text for line in committed]
    if committed_texts == texts:
        return committed
    from rapidfuzz.distance import Indel

    lines = [SourceLine(text, None, path) for text in texts]
    for same in Indel.editops(committed_texts, texts).as_matching_blocks():
        lines[same.b : same.b + same.size] = committed[same.a : same.a + same.size]
    return lines
