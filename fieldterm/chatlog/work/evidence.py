"""What a chat shows about the repository that holds its working folder.

The archive keeps this evidence for each chat, and `chatlog.projects` groups folders by it.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from fieldterm.chatlog.model import Block, ChatInfo
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.work.model import Command, Work
from fieldterm.chatlog.work.paths import absolute_path, normal_path, repository_path

EvidenceKind = Literal[
    "origin",  # The remote, according to the log's header or the disk.
    "remote",  # The remote, according to git's output.
    "commit",  # The start of a commit's hash.
    "first commit",
    "branch",
    "path",  # A file that was read or edited, relative to the folder.
    "mention",  # A relative path that was only written or printed.
    "elsewhere",  # The chat looked outside its folder, so what it mentions may be there.
    "other repository",  # It entered or fetched one, so git's output may be about that one.
    "cloned",  # A name that a clone which the chat made may have.
    "top folder",  # The top of the checkout, according to the disk.
    "main folder",  # The top of a checkout that this is a worktree or a clone of.
]
"""Evidence is a set of pairs, each of one of these kinds and a value."""

_HASH_LENGTH = 7
_SEARCHED_CHARACTERS = 4000
_MAX_MENTIONS = 10
_MAX_PATH_LENGTH = 500
_FOLDER_ARGUMENTS = ("workdir", "cwd", "directory", "dir_path")
_URL = re.compile(r"(?:\w+://)?(?:[^/\s]+@)?([\w.-]+)(?::\d+/|[:/])/*([\w~][^\s?#]*?)(?:\.git)?/*")
_FILE_PATH = re.compile(r"[^*?|()\n]*(?<!\\)\.[a-z]\w*|[^*?|()\n]*/[^*?|()\n]+")
_MENTION = re.compile(r"(?<![\w./~:-])(?:\./)?((?:[\w.-]+/)+[\w-][\w.-]*\.[a-z]\w*)")
_CHANGE_OF_FOLDER = re.compile(
    r"(?:\b(?:cd|pushd|git -C) +|(?:--git-dir|--work-tree|GIT_DIR)[= ])"
    r"""("[^"]*"|'[^']*'|[^\s;&|)]+)"""
)
_OTHER_REPOSITORY = re.compile(
    r"\bgit (?:remote add (?!origin\b)|subtree\b"
    r"|(?:fetch|pull) [^\n;&|]*(?:://|@| \.*/))|\A\s*cd +\S+\s*\Z"
)
_CLONE = re.compile(r"\b(?:git|gh repo) (?:-\S+ (?:[^-\s]\S* )?)*clone +([^\n;&|]+)")
_FOLDER_NAME = re.compile(r"\w[\w.-]*")
_RUNS_ELSEWHERE = re.compile(r"\b(?:ssh|docker|kubectl|submodule|ls-remote|FETCH_HEAD|gh)\b")
_LISTS_COMMITS = re.compile(r"\bgit\b[^\n;&|]* (?:log|show|reflog|rev-parse|rev-list)\b")
_LISTED_COMMIT = re.compile(r"^(?:[*|\\/] *)*(?:commit )?([0-9a-f]{7,64})(?: |$)", re.M)
_FIRST_COMMIT = re.compile(r"^\[\S+ \(root-commit\) ([0-9a-f]{7,64})\]", re.M)
_PRINTED_REMOTE = re.compile(r"^(?:origin\s+|To |From )(\S+[:/]\S+)(?: \(\w+\))?$", re.M)
_ASKS_FOR_ORIGIN = re.compile(r"remote get-url origin|remote\.origin\.url")


def remote_name(url: str) -> str:
    """A remote as `host/owner/name`, without a user or a password. "" for a local path."""
    match = None if url.startswith((".", "file:")) else _URL.fullmatch(url.strip())
    if match is None or len(match[1]) == 1:  # One letter is a Windows drive.
        return ""
    return f"{match[1]}/{match[2]}".lower()


def header_evidence(info: ChatInfo) -> set[tuple[str, str]]:
    """What a log says about its repository outside its tool calls."""
    evidence = {("branch", branch) for branch in info.git_branches}
    evidence.update(("commit", commit[:_HASH_LENGTH]) for commit in info.git_commits)
    evidence.update(("origin", name) for name in map(remote_name, info.git_remotes) if name)
    return evidence


def evidence_in(block: Block, work: Work, folder: str) -> set[tuple[str, str]]:
    """What a block of any kind shows. `work` is what it did, and `folder` is its chat's."""
    if not folder:
        return set()
    if block.tool is None:
        return set(_mentions(block.text)) if block.kind in ("user", "reply") else set()
    evidence: set[tuple[str, str]] = set()
    for edit in work.edits:
        if edit.applied and not edit.is_box:
            evidence.update(_path_evidence(edit.path, folder))
    for command in work.commands:
        evidence.update(_command_evidence(block, work, command, folder))
    if block.tool.family == "web":
        evidence.add(("elsewhere", ""))
    elif block.tool.family == "reading" and not (work or block.tool.failed):
        evidence.update(_reading_evidence(block, block.tool.gist, folder))
    return evidence


def _reading_evidence(block: Block, gist: str, folder: str) -> Iterator[tuple[str, str]]:
    if gist.endswith("…"):
        values = split_tool_text(block)[0].values()
        gist = next((str(value) for value in values if str(value).startswith(gist[:-1])), "")
    if len(gist) <= _MAX_PATH_LENGTH and _FILE_PATH.fullmatch(gist):
        yield from _path_evidence(gist, folder)
    else:  # It is a search, whose result lists files.
        text = block.text[:_SEARCHED_CHARACTERS].replace(f"{folder}/", "")
        if "\npath: /" in text.replace(f"\npath: {folder}", ""):
            yield "elsewhere", ""
        else:
            yield from _mentions(text)


def _path_evidence(path: str, folder: str) -> Iterator[tuple[str, str]]:
    if relative := repository_path(path, folder):
        yield "path", relative
    elif "/." not in absolute_path(path, folder):  # Agents keep their plans in hidden folders.
        yield "elsewhere", ""


def _mentions(text: str) -> Iterator[tuple[str, str]]:
    # Most lines have no slash, and leaving them out first is quicker than splitting them.
    lines = [line for line in text[:_SEARCHED_CHARACTERS].split("\n") if "/" in line]
    words = [word for line in lines for word in line.split() if "/" in word]
    for path in _MENTION.findall(" ".join(words))[:_MAX_MENTIONS]:
        yield "mention", path


def _command_evidence(
    block: Block, work: Work, command: Command, folder: str
) -> Iterator[tuple[str, str]]:
    # A commit's message can hold any words, and comes after the commands that matter here.
    text = command.text[:_SEARCHED_CHARACTERS].partition("<<")[0]
    # Looking for a word first is many times quicker than a pattern that begins with `\b`.
    if "clone " in text and (clone := _CLONE.search(text)):
        words = [word.strip("\"'") for word in clone[1].split()]
        for word in words:
            name = posixpath.basename(word.rstrip("/"))
            if _FOLDER_NAME.fullmatch(name):
                yield "cloned", name.removesuffix(".git")
        if "." in words or _CHANGE_OF_FOLDER.search(text):
            yield "other repository", ""
        yield "elsewhere", ""
        return
    if ("git " in text or "cd " in text) and _OTHER_REPOSITORY.search(text):
        yield "other repository", ""
        yield "elsewhere", ""
        return
    if _RUNS_ELSEWHERE.search(text.partition(" -m ")[0]) or _leaves_folder(block, text, folder):
        yield "elsewhere", ""
        return
    if "git " not in text:
        yield from _mentions(text)
        return

    output = command.output[:_SEARCHED_CHARACTERS]
    yield from _mentions(output)
    hashes = [commit.hash for commit in work.commits]
    if _LISTS_COMMITS.search(text):
        hashes += _LISTED_COMMIT.findall(output)
    for commit in hashes:
        if commit.strip("0"):
            yield "commit", commit[:_HASH_LENGTH]
    for commit in _FIRST_COMMIT.findall(output):
        yield "first commit", commit[:_HASH_LENGTH]
    urls = _PRINTED_REMOTE.findall(output)
    if _ASKS_FOR_ORIGIN.search(text):
        urls += [line for line in output.splitlines() if "://" in line or "@" in line]
    for url in urls:
        if name := remote_name(url):
            yield "remote", name


def _leaves_folder(block: Block, command: str, folder: str) -> bool:
    """Whether a command ran in another folder. Even a sub-folder can hold another repository."""
    targets = [target.strip("\"'") for target in _CHANGE_OF_FOLDER.findall(command)]
    if block.tool and any(name in _FOLDER_ARGUMENTS for name, _ in block.tool.layout):
        arguments = split_tool_text(block)[0]
        targets += [str(arguments[name]) for name in _FOLDER_ARGUMENTS if arguments.get(name)]
    return any(absolute_path(target, folder) != normal_path(folder) for target in targets)
