"""Confines its own process and becomes a command: `python -c THIS RULE… -- COMMAND…`.

A rule is `list=PATH`, `read=PATH`, `write=PATH` or `network`. This runs before every command, so
it imports little: `json` and `signal` would double its time.
"""

import ctypes
import os
import stat
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _IO_URING_SETUP = 444, 445, 446, 425
_OLDEST_ABI = 3  # Before this, any file could be truncated.
_ABI_WITH_SCOPES = 6
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_ALL_RIGHTS = (1 << 15) - 1
_RIGHTS = {"list": _READ_FOLDER, "read": _EXECUTE | _READ_FILE | _READ_FOLDER, "write": _ALL_RIGHTS}
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 22, 38
_CAPABILITIES_VERSION = 0x20080522
# For each machine: its name in a seccomp filter, and the number of `socket`.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _PERMISSION_DENIED = 0x7FFF0000, 0x00050000 | 13
_FIRST_X32_CALL = 0x40000000
_AF_UNIX = 1
_SIGNALS_THAT_PYTHON_IGNORES = (13, 25)  # SIGPIPE and SIGXFSZ.

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc, function)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict_paths(rules: list[str]) -> None:
    abi = _call("syscall", _CREATE_RULESET, None, 0, 1)
    if abi < _OLDEST_ABI:
        sys.exit("it needs Linux 6.2 or newer")
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if abi >= _ABI_WITH_SCOPES else 0
    attributes = struct.pack("QQQ", _ALL_RIGHTS, 0, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for rule in rules:
        kind, _, path = rule.partition("=")
        if path:
            _grant(ruleset, path, _RIGHTS[kind])
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISLNK(mode):
        rights = rights if stat.S_ISDIR(mode) else rights & _FILE_RIGHTS
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def _restrict_sockets(network: bool) -> None:
    """Refuse Unix sockets, which a hidden path does not stop, and with no network all others."""
    if os.uname().machine not in _MACHINES:
        sys.exit(f"it is not supported on {os.uname().machine}")
    machine, socket_call = _MACHINES[os.uname().machine]
    # Each step is an operation, how many steps to skip if true and if false, and a value.
    steps = [
        (_LOAD, 0, 0, 4),  # The machine.
        (_IF_EQUAL, 0, 6, machine),
        (_LOAD, 0, 0, 0),  # The call's number.
        (_IF_AT_LEAST, 4, 0, _FIRST_X32_CALL),
        (_IF_EQUAL, 3, 0, _IO_URING_SETUP),  # It can open sockets too.
        (_IF_EQUAL, 0, 3, socket_call),
        (_LOAD, 0, 0, 16),  # The socket's family.
        (_IF_EQUAL, 0, 1 if network else 0, _AF_UNIX),
        (_RETURN, 0, 0, _PERMISSION_DENIED),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)


def _main() -> None:
    divider = sys.argv.index("--")
    rules, command = sys.argv[1:divider], sys.argv[divider + 1 :]
    try:
        _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        _restrict_paths(rules)
        _restrict_sockets("network" in rules)
        _call("capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
        for number in _SIGNALS_THAT_PYTHON_IGNORES:
            _call("signal", number, None)
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"Landlock: {error.strerror}")


if __name__ == "__main__":
    _main()
