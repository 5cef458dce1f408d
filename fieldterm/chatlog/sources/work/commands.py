"""The tools that run a shell command. Each program reports the exit status in its own way."""

import re
import shlex
from typing import Any

from fieldterm.chatlog.sources.shared.coerce import as_list, as_text
from fieldterm.chatlog.sources.work.call import StoredCall, text_under
from fieldterm.chatlog.sources.work.commits import commits_made, reported_commits
from fieldterm.chatlog.sources.work.patches import PATCH_OPENING, patch_edits
from fieldterm.chatlog.sources.work.scripts import commands_in_script, patches_in_script
from fieldterm.chatlog.sources.work.shell import folder_after, starts_command
from fieldterm.chatlog.work.model import Command, Commit, Work

Outcome = tuple[str, int | None]
"""A command's output, without the program's report, and its exit status if that is known."""

_STATUS = r"(-?\d{1,10})"
_CLAUDE_STATUS = re.compile(rf"(?:Error: )?Exit code {_STATUS}(?:\n|\Z)")
_CLAUDE_UNFINISHED = ("Command running in background", "Command was manually backgrounded")
_LAST_LINE_STATUS = re.compile(rf"(?:Command exited with code|Exit code:) {_STATUS}")
_CODEX_OPENINGS = ("Command: ", "Chunk ID: ", "Wall time: ", "Exit code: ", "Process ", "Script ")
_CODEX_STATUS = re.compile(rf"^(?:Process exited with code|Exit code:) {_STATUS}$", re.MULTILINE)
_GEMINI_OPENING = re.compile(r"^(?:Output|Stdout): ", re.MULTILINE)
_GEMINI_REPORT_LINE = re.compile(
    r"(?:Exit Code|Signal|Background PIDs|Process Group PGID): |Error: \(none\)|Stderr: \(empty\)"
    r"|</untrusted_context>"
)
_GEMINI_STATUS = re.compile(rf"Exit Code: {_STATUS}")


def command_line(command: Any) -> str:
    """Return a command that is given as text, or as a list of words, as one would type it."""
    words = [as_text(word) for word in as_list(command)]
    if len(words) == 3 and words[1] in ("-lc", "-c", "-Command"):
        return words[2]
    if words and words[0] == "apply_patch":
        return "\n".join(words)
    return shlex.join(words) or as_text(command)


def claude_command(call: StoredCall) -> Work:
    if call.tool.failed and (status := _CLAUDE_STATUS.match(call.result)):
        return _work(call, (call.result[status.end() :], int(status[1])))
    if call.result.startswith(_CLAUDE_UNFINISHED):
        return _work(call, (call.result, None))
    return _work(call, (call.result, _implied_status(call)))


def plain_command(call: StoredCall) -> Work:
    """Read a command of Pi, OpenCode, Copilot or our own agent, whose output has no heading."""
    if True in (call.arguments.get("background"), call.arguments.get("isBackground")):
        return _work(call, (call.result, None))
    return _work(call, _plain_outcome(call))


def reported_command(call: StoredCall) -> Work:
    """Read a command whose status is known only if its reader found one in the log."""
    return _work(call, (call.result, call.details.exit_status))


def aider_commit(call: StoredCall) -> Work:
    commit_hash, subject = (as_text(call.arguments.get(key)) for key in ("hash", "subject"))
    return Work(commits=(Commit(commit_hash, subject),)) if commit_hash else Work()


def named_command(call: StoredCall) -> Work:
    """Read a command that our own agent ran by its name."""
    words = [call.arguments.get("command"), *as_list(call.arguments.get("args"))]
    text = shlex.join(map(as_text, words))
    return Work(commands=(Command(text, *_plain_outcome(call), call.tool.failed),))


def job_output(call: StoredCall) -> Work:
    """Read the output of one of our own agent's background jobs."""
    return Work(commits=reported_commits(call.result))


def codex_command(call: StoredCall) -> Work:
    return _work(call, _codex_outcome(call))


def gemini_command(call: StoredCall) -> Work:
    opening = _GEMINI_OPENING.search(call.result)
    if opening is None:  # It was refused, cancelled or sent to the background.
        return _work(call, (call.result, None))
    lines = call.result[opening.end() :].rstrip("\n").split("\n")
    status = _implied_status(call)
    while lines and _GEMINI_REPORT_LINE.match(lines[-1]):
        if given := _GEMINI_STATUS.match(lines.pop()):
            status = int(given[1])
    output = "\n".join(lines)
    return _work(call, ("" if output == "(empty)" else output, status))


def codex_script(call: StoredCall) -> Work:
    """Read a script that calls other tools. The log has one output and one outcome for them all."""
    script = text_under(call.arguments, "input", "code") or ""
    edits = [edit for patch in patches_in_script(script) for edit in patch_edits(patch, call)]
    texts, folder = commands_in_script(script)
    if not texts:
        return Work(tuple(edits))
    output, _ = _codex_outcome(call)
    status = call.details.exit_status
    command = Command("\n".join(texts), output, status, call.tool.failed, folder)
    return Work(tuple(edits), (command,), commits_made(command))


def codex_later_output(call: StoredCall) -> Work:
    """Read more output of a command that is still running, such as a commit with slow hooks."""
    output, _ = _codex_outcome(call)
    return Work(commits=reported_commits(output))


def _work(call: StoredCall, outcome: Outcome) -> Work:
    text = command_line(call.arguments.get("command") or call.arguments.get("cmd"))
    if not text:
        return Work()
    folder = text_under(call.arguments, "workdir", "working_directory", "dir_path", "directory")
    command = Command(text, *outcome, call.tool.failed, folder or "")
    before_patch, has_patch, _ = text.partition(PATCH_OPENING)
    if not (has_patch and starts_command("apply_patch", before_patch)):
        return Work(commands=(command,), commits=commits_made(command))
    edits = patch_edits(text, call, folder_after(before_patch, command.folder))
    after_patch = text.rpartition("*** End Patch")[2]
    if edits and len(after_patch.split()) <= 1:  # Only the end of a here-document follows.
        return Work(edits)
    return Work(edits, (command,), commits_made(command))


def _implied_status(call: StoredCall) -> int | None:
    if call.details.exit_status is not None:
        return call.details.exit_status
    return None if call.tool.failed or call.pending else 0


def _plain_outcome(call: StoredCall) -> Outcome:
    output, _, last_line = call.result.rpartition("\n")
    if call.tool.failed and (status := _LAST_LINE_STATUS.fullmatch(last_line)):
        return output.rstrip("\n"), int(status[1])
    return call.result, _implied_status(call)


def _codex_outcome(call: StoredCall) -> Outcome:
    heading, has_heading, output = call.result.partition("\nOutput:")
    if has_heading and heading.startswith(_CODEX_OPENINGS):
        status = _CODEX_STATUS.search(heading)
        return output.removeprefix("\n"), int(status[1]) if status else call.details.exit_status
    if call.result.startswith("aborted"):
        return call.result, None
    return _plain_outcome(call)
