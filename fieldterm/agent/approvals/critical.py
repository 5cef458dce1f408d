"""Recognises the shell commands that are always asked about. It is a warning, not a sandbox."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from fieldterm.sandbox.shell_syntax import Command, parse

_MAX_NESTING = 8
_UNREADABLE = "cannot be read, so what it does is unknown"
_WRITES_DEVICE = "writes to or formats a device"
_WRITES_ACCOUNTS = "overwrites the system's account files"
_RUNS_DOWNLOAD = "runs a download as a script"
_SHUTS_DOWN = "shuts down or restarts the machine"

_WRAPPERS = {
    "sudo": {"-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"},
    "doas": {"-u", "-C"},
    "env": {"-u", "-C", "--unset", "--chdir"},
    "nice": {"-n"},
    "ionice": {"-c", "-n"},
    "timeout": {"-s", "-k", "--signal", "--kill-after"},
    "xargs": {"-I", "-n", "-P", "-d", "-L", "-a", "-E", "-s"},
    "exec": {"-a"},
    "time": {"-f", "-o"},
    "stdbuf": {"-i", "-o", "-e"},
    **{name: set[str]() for name in ("command", "builtin", "nohup", "setsid", "busybox")},
}
"""Programs that run another, each with those of its options that take a value."""
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"}
_RUNS_TEXT = {*_SHELLS, "eval", "source", "."}
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php")
_DOWNLOADERS = {"curl", "wget", "fetch", "http", "https"}
_FORMATTER = re.compile(r"mkfs(\..+)?|mke2fs|mkswap|wipefs|blkdiscard|[sc]?[fg]disk|parted")
_HARMLESS_DEVICE = re.compile(
    r"/dev/(null|zero|full|u?random|std(in|out|err)|tty|(fd|pts|shm|tcp|udp)/.*)"
)
_ACCOUNT_FILE = re.compile(r"/etc/(passwd|g?shadow|group|sudoers(\.d(/.*)?)?)")
_ABSOLUTE = re.compile(r"[/~]|\$\{?(HOME|PWD)\b|\$\{?\w+\}?/\*?$")
"""The last form, as in `$DIR/*`, is absolute whenever its variable is empty."""
_HERE = re.compile(
    r"""<<<\s*(["'])(?P<string>.+?)\1|<<-?\s*["']?(\w+)[^\n]*\n(?P<document>.+?)\n\s*\3\b""",
    re.DOTALL,
)
_SHUTDOWNS = {"shutdown", "reboot", "halt", "poweroff"}
_ASSIGNMENT_OR_DURATION = re.compile(r"\w+=.*|[\d.]+[smhd]?", re.DOTALL)


def critical_reason(text: str) -> str:
    """Return words that complete "This command …", or "" for an ordinary command."""
    return next(_script_reasons(text, depth=0), "")


def _script_reasons(text: str, depth: int) -> Iterator[str]:
    if depth > _MAX_NESTING:
        yield _UNREADABLE
        return
    script = parse(text)
    for command in script.commands:
        yield from _command_reasons(command, depth)
        for fed in _scripts_on_input(command, text):
            yield from _script_reasons(fed, depth + 1)
    yield from _write_reasons([target.path for target in script.redirections if target.writes])
    if not script.understood:
        yield _UNREADABLE


def _command_reasons(command: Command, depth: int) -> Iterator[str]:
    program, arguments, wrappers = _unwrap(command)
    if program == "rm" and {"sudo", "doas"} & wrappers:
        yield "removes files as root"
    if _is_recursive(program, arguments) and any(map(_ABSOLUTE.match, arguments)):
        yield f"runs {program} recursively on an absolute path"
    if program == command.function and any(c.program == program for c in command.piped_from):
        yield "is a fork bomb"
    yield from _write_reasons(_written_paths(program, arguments))
    if _runs_download(command, program, arguments):
        yield _RUNS_DOWNLOAD
    if _kills_init(program, arguments):
        yield "kills process 1, or every process"
    if _shuts_down(program, arguments):
        yield _SHUTS_DOWN
    if program == "git" and _is_forced_push(arguments):
        yield "forces a push"
    if inner := _inner_script(program, arguments):
        yield from _script_reasons(inner, depth + 1)


def _unwrap(command: Command) -> tuple[str, Sequence[str], set[str]]:
    """Return the program that finally runs, its arguments, and the wrappers before it."""
    program, arguments = command.program, list(command.arguments)
    wrappers = set()
    while program in _WRAPPERS:
        if program == "command" and arguments[:1] in (["-v"], ["-V"]):  # It only looks one up.
            break
        after_options = _without_leading_options(arguments, _WRAPPERS[program])
        words = list(dropwhile(_ASSIGNMENT_OR_DURATION.fullmatch, after_options))
        if not words:
            break
        wrappers.add(program)
        program, arguments = posixpath.basename(words[0]), words[1:]
    return program, arguments, wrappers


def _without_leading_options(arguments: Sequence[str], with_value: set[str]) -> Sequence[str]:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in with_value else 1
    return arguments[index:]


def _operands(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _has_short_option(arguments: Sequence[str], letters: str) -> bool:
    return any(re.fullmatch(rf"-[A-Za-z]*[{letters}][A-Za-z]*", word) for word in arguments)


def _is_recursive(program: str, arguments: Sequence[str]) -> bool:
    if program not in ("rm", "chmod", "chown", "chgrp"):
        return False
    letters = "rR" if program == "rm" else "R"  # chmod's -r takes away the right to read.
    return _has_short_option(arguments, letters) or any(w.startswith("--rec") for w in arguments)


def _written_paths(program: str, arguments: Sequence[str]) -> list[str]:
    if _FORMATTER.fullmatch(program) and not {"-l", "--list"} & set(arguments):
        return _operands(arguments)
    if program == "dd":
        return [word.removeprefix("of=") for word in arguments if word.startswith("of=")]
    if program in ("cp", "install", "ln"):
        return _operands(arguments)[-1:]
    edits_in_place = program == "sed" and any(w.startswith(("-i", "--in-")) for w in arguments)
    if edits_in_place or program in ("tee", "shred", "truncate", "mv", "rm"):
        return _operands(arguments)
    return []


def _write_reasons(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        path = posixpath.normpath(re.sub("/+", "/", path))
        if path.startswith("/dev/") and not _HARMLESS_DEVICE.fullmatch(path):
            yield _WRITES_DEVICE
        if _ACCOUNT_FILE.fullmatch(path):
            yield _WRITES_ACCOUNTS


def _runs_download(command: Command, program: str, arguments: Sequence[str]) -> bool:
    sources: Sequence[Command] = ()
    if program in _RUNS_TEXT:
        sources = (*command.piped_from, *command.substituted)
    elif _INTERPRETER.fullmatch(program) and list(arguments[:1]) in ([], ["-"]):
        sources = command.piped_from
    elif program and command.words[0].startswith(("$(", "`")):
        sources = command.substituted
    return any(_unwrap(source)[0] in _DOWNLOADERS for source in sources)


def _kills_init(program: str, arguments: Sequence[str]) -> bool:
    if program in ("pkill", "killall"):
        return bool({"init", "systemd", "launchd"} & set(arguments))
    if program != "kill" or not arguments or arguments[0] in ("-0", "-l", "-L"):
        return False
    if arguments[0] in ("-s", "-n"):
        arguments = arguments[2:]
    elif arguments[0].startswith("-"):  # The first is the signal, as in `kill -1 4242`.
        arguments = arguments[1:]
    return bool({"1", "-1"} & set(arguments))


def _shuts_down(program: str, arguments: Sequence[str]) -> bool:
    if program in ("systemctl", "loginctl"):
        return bool(_SHUTDOWNS.intersection(_operands(arguments)[:1]))
    if program in ("init", "telinit"):
        return bool({"0", "6"} & set(arguments))
    return program in _SHUTDOWNS


def _is_forced_push(arguments: Sequence[str]) -> bool:
    words = _without_leading_options(arguments, _GIT_OPTIONS_WITH_VALUE)
    if not words or words[0] != "push":
        return False
    forcing = ("--force", "--mirror", "+")
    return _has_short_option(words, "f") or any(word.startswith(forcing) for word in words)


def _scripts_on_input(command: Command, text: str) -> list[str]:
    """Return what a shell may be given on its input, by `echo`, a here-document or `<<<`."""
    program, arguments, _ = _unwrap(command)
    if program not in _SHELLS or _operands(arguments):
        return []
    echoes = [source for source in command.piped_from if source.program in ("echo", "printf")]
    echoed = [" ".join(dropwhile(re.compile("-[neE]+").fullmatch, e.arguments)) for e in echoes]
    return echoed + [match["document"] or match["string"] for match in _HERE.finditer(text)]


def _inner_script(program: str, arguments: Sequence[str]) -> str:
    """Return the text that `eval`, `sh -c` or `find -exec` would run."""
    if program == "eval":
        return " ".join(arguments)
    for index, argument in enumerate(arguments):
        rest = arguments[index + 1 :]
        if program in _SHELLS and _has_short_option([argument], "c"):
            return next(iter(_operands(rest)), "")
        if program == "find" and argument in ("-exec", "-execdir"):
            # `{}` stands for paths under the first argument.
            words = [arguments[0] if word == "{}" else word for word in rest]
            return shlex.join(words)
    return ""
