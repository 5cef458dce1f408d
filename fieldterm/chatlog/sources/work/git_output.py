"""Reading git's output."""

import re

from fieldterm.chatlog.work.model import Command, Commit, GitEvidence

_SUMMARY = re.compile(r"^\[(\S+|detached HEAD) (?:\(root-commit\) )?([0-9a-f]{7,64})\] (.*)", re.M)
_LISTED = re.compile(r"^(?:commit )?([0-9a-f]{7,40})\b", re.M)


def commits_made(command: Command) -> tuple[Commit, ...]:
    if "git" not in command.text:
        return ()
    found = _SUMMARY.findall(command.output)
    return tuple(Commit(hash, subject, branch) for branch, hash, subject in found)


def evidence_in(command: Command) -> GitEvidence:
    if "git " not in command.text:
        return GitEvidence()
    made = [commit.hash for commit in commits_made(command)]
    return GitEvidence(hashes=(*made, *_LISTED.findall(command.output)))
