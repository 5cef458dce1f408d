"""Finding the commits that a command made, from git's output."""

import re

from fieldterm.chatlog.sources.work.shell import GitCall, git_calls
from fieldterm.chatlog.text import without_colour_codes
from fieldterm.chatlog.work.model import Command, Commit

_COMMITTING = ("commit", "cherry-pick", "revert", "rebase", "merge")
_SUMMARY = re.compile(
    r"(?:^|(?<=\r))\[(?:detached HEAD|(?P<branch>[^\s\]]+)) (?:\([^)\n]+\) )?"
    r"(?P<hash>[0-9a-f]{7,64})\] (?P<subject>[^\r\n]*)"
    r"(?P<counts>\r?\n (?:\d+ files? changed|Author: |Date: ))?",
    re.MULTILINE,
)
_LOG_ENTRY = re.compile(
    r"^commit (?P<long>[0-9a-f]{7,64})\b.*\n(?:\w+: .*\n)+\n {4}(?P<indented>.*)"
    r"|^(?:\* )?(?P<short>[0-9a-f]{7,64})(?: \((?:HEAD|tag: )[^)\n]*\))?(?: (?P<subject>.*))?$",
    re.MULTILINE,
)
_NOTHING_COMMITTED = re.compile(r"^(?:nothing (?:added )?to commit|no changes added)", re.MULTILINE)


def commits_made(command: Command) -> tuple[Commit, ...]:
    """Return a command's commits. One that runs no committing git command can only quote them."""
    if "git" not in command.text or not any(word in command.text for word in _COMMITTING):
        return ()
    calls = git_calls(command.text, command.folder)
    makers = [call for call in calls if _may_commit(call)]
    if not makers:
        return ()
    output = without_colour_codes(command.output)
    summaries = list(_SUMMARY.finditer(output))
    if not summaries:
        return _quiet_commits(command, output, calls)
    if len(summaries) > len(makers) and all(call.subcommand == "commit" for call in makers):
        # The rest were printed by something else, such as a hook's tests, unless this is a loop.
        summaries = [found for found in summaries if _gives(command, found["subject"])] or summaries
    commits = []
    for number, summary in enumerate(summaries):
        maker = makers[min(number, len(makers) - 1)]
        commits.append(_commit(summary["hash"], summary["subject"], summary["branch"], maker))
    return tuple(commits)


def reported_commits(output: str) -> tuple[Commit, ...]:
    """Return the commits in the output of an unknown command. Each must have git's whole report."""
    summaries = _SUMMARY.finditer(without_colour_codes(output))
    return tuple(
        Commit(found["hash"], found["subject"], found["branch"] or "")
        for found in summaries
        if found["counts"]
    )


def _may_commit(call: GitCall) -> bool:
    return call.subcommand in _COMMITTING and "--dry-run" not in call.arguments


def _quiet_commits(command: Command, output: str, calls: list[GitCall]) -> tuple[Commit, ...]:
    """Find the commits that printed nothing, in a listing that the same command prints later."""
    makers = [call for call in calls if call.subcommand == "commit" and _may_commit(call)]
    if not makers or _NOTHING_COMMITTED.search(output):
        return ()
    last = makers[-1]
    listings = [call for call in calls if call.subcommand in ("log", "show", "rev-parse")]
    if not listings or listings[-1].position < last.position:
        return ()
    entries = _log_entries(output)
    named = [entry for entry in entries if _gives(command, entry[1])][: len(makers)]
    if named:
        pairs = zip(named, reversed(makers), strict=False)  # The newest is listed first.
        return tuple(reversed([_commit(*entry, "", maker) for entry, maker in pairs]))
    # Without a subject to recognise, the listing must have waited for the commit to succeed.
    listing = listings[0]
    if entries and listing.needs_success and listing.position == last.position + 1:
        commit_hash, subject = entries[0]
        message = _message(last)
        if not (subject and message):  # If it has both then they differ.
            return (_commit(commit_hash, subject or message, "", last),)
    return ()


def _log_entries(output: str) -> list[tuple[str, str]]:
    """Return the hash and the subject, which may be empty, of each commit that git lists."""
    return [
        (entry["long"] or entry["short"], (entry["indented"] or entry["subject"] or "").strip())
        for entry in _LOG_ENTRY.finditer(output)
    ]


def _gives(command: Command, subject: str) -> bool:
    """Whether the command has this subject as a whole line or a whole quoted word."""
    pattern = rf"""(?:^|["']|m ){re.escape(subject)}(?:["']| [&;]|;|$)"""
    return (
        bool(subject) and subject in command.text and bool(re.search(pattern, command.text, re.M))
    )


def _message(commit: GitCall) -> str:
    """Return the first line of a message that is given plainly, or ""."""
    for option, value in zip(commit.arguments, commit.arguments[1:], strict=False):
        if re.fullmatch(r"-[a-z]*m|--message", option):
            return "" if "$" in value else value.partition("\n")[0]
    return ""


def _commit(commit_hash: str, subject: str, branch: str | None, maker: GitCall) -> Commit:
    return Commit(commit_hash, subject, branch or "", "--amend" in maker.arguments, maker.folder)
