"""How often `git apply` accepts a chat's diff of a file.

    python benchmarks/net_diffs.py REPOSITORY LABELS

The chats must be in the archive already. Each line of LABELS is JSON, with a `commit` and the
source ids of the `chats` that made it. A file's diff is tried on the parent of each such commit.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from fieldterm.chatlog.diffs import FileDiff, chat_diff
from fieldterm.chatlog.store import Archive


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return git's output, or None if it fails."""
    done = subprocess.run(["git", "-C", folder, *arguments], input=stdin, capture_output=True)
    return done.stdout if done.returncode == 0 else None


def applied(diff: FileDiff, before: bytes | None) -> bytes | None:
    """Return the file as the diff leaves it, or None if git refuses the diff."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, diff.path)
        file.parent.mkdir(parents=True, exist_ok=True)
        if before is not None:
            file.write_bytes(before)
        if git(Path(folder), "apply", stdin=diff.text.encode()) is None:
            return None
        return file.read_bytes() if file.exists() else b""


def outcome(repository: Path, commits: list[str], diff: FileDiff) -> str:
    def versions(suffix: str) -> set[bytes | None]:
        return {git(repository, "show", f"{commit}{suffix}:{diff.path}") for commit in commits}

    if not diff.is_net:
        return "not one diff"
    results = {applied(diff, before) for before in versions("^")} - {None}
    if results & versions(""):
        return "accepted, and equal to the committed file"
    return "accepted" if results else "refused"


def main(repository: Path, labels: Path) -> None:
    commits_by_chat = defaultdict(list)
    for label in map(json.loads, labels.read_text().splitlines()):
        for source_id in label["chats"]:
            commits_by_chat[source_id].append(label["commit"])
    outcomes: Counter[str] = Counter()
    with Archive.open() as archive:
        for source_id, commits in commits_by_chat.items():
            for diff in chat_diff(archive, archive.load(archive.find(source_id).id)):
                if diff.in_repository and diff.text:
                    outcomes[outcome(repository, commits, diff)] += 1
    print(f"{outcomes.total()} files in {len(commits_by_chat)} chats")
    for name, count in outcomes.most_common():
        print(f"{count:5}  {name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
