"""The states that follow a branch: saved once by content, and put back when the head moves."""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.agent.host import HookError, Host
from fieldterm.agent.notes import Notes
from fieldterm.chatlog.sources.own.records import States
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

FOLDER = "states"
NOTES = "notes"
_FILE = re.compile(r"[0-9a-f]{32}\.json")
Say = Callable[[str], None]


def states_at(tree: LogTree, node: str | None) -> States:
    """A state that did not exist yet is as the chat first saw it."""
    states = dict(tree.earliest_states)
    for entry in tree.path_to(node):
        states |= entry.states
    return states


class BranchStates:
    def __init__(self, host: Host, tree: LogTree) -> None:
        self._host, self._tree = host, tree
        self._folder = host.folder / FOLDER
        try:
            self.notes = msgspec.convert(self._load(tree.latest_states.get(NOTES, "")), Notes)
        except (FieldtermError, msgspec.ValidationError):
            self.notes = Notes()

    def names(self) -> dict[str, str]:
        """Of the states that exist now, by key."""
        return {hook.key: hook.name for hook in self._host.hooks("save")}

    async def capture(self, say: Say, only: Iterable[str] | None = None) -> States:
        states = {NOTES: self._store(self.notes)}
        for hook in self._host.hooks("save"):
            try:
                if only is None or hook.key in only:
                    states[hook.key] = self._store(await hook.call())
            except HookError as error:
                say(f"The state of {hook.name} was not saved: {error}")
        return states

    async def move(self, target: States, say: Say, insist: bool = False) -> tuple[States, States]:
        """Returns what was restored, and what was found changed from outside.

        Those are left alone, unless we `insist`.
        """
        now, names, latest_states = await self.capture(say), self.names(), self._tree.latest_states
        outside = {k: d for k, d in now.items() if k != NOTES and d != latest_states.get(k, d)}
        restored: States = {}
        for key, digest in target.items():
            if key not in now:  # Not saved, so restoring would lose it.
                if key not in names and digest != latest_states.get(key):
                    say("A box with state has not run. Run it, and /restore puts its state back.")
            elif now[key] == digest:
                restored[key] = digest
            elif key in outside and not insist:
                say(
                    f"The state of {names[key]} was changed outside this chat, so it was saved"
                    f" (as {now[key][:8]}) and left alone. /restore puts back this branch's."
                )
            elif await self._restore(key, digest, say):
                restored[key] = digest
        # A state need not save as exactly what it was given: a set has no order.
        return restored | await self.capture(say, restored), outside

    async def _restore(self, key: str, digest: str, say: Say) -> bool:
        name = self.names().get(key, "the scratchpad and checklist")
        try:
            value = self._load(digest)
            if key == NOTES:
                self.notes = msgspec.convert(value, Notes)
                return True
            for hook in self._host.hooks("restore"):
                if hook.key == key:
                    await hook.call(value)
        except (FieldtermError, msgspec.ValidationError) as error:
            say(f"The state of {name} was not restored: {error}")
            return False
        say(f"The state of {name} was restored.")
        return True

    def _store(self, value: object) -> str:
        data = self._host.secrets.hide(msgspec.json.encode(value).decode()).encode()
        path = self._folder / f"{(digest := sha256(data).hexdigest()[:32])}.json"
        if not path.exists():
            write_atomically(path, data)
        return digest

    def _load(self, digest: str) -> Any:
        path = self._folder / f"{digest}.json"
        if not (_FILE.fullmatch(f"{digest}.json") and path.is_file()) or path.is_symlink():
            raise FieldtermError("it has been pruned")
        try:
            return msgspec.json.decode(path.read_bytes())
        except (ValueError, msgspec.DecodeError):
            raise FieldtermError(f"{path} is damaged") from None


def prunable(document: Path, trees: Iterable[LogTree]) -> list[Path]:
    """Those that no current branch, no branch's end and nothing set aside needs."""
    needed: set[str] = set()
    for tree in trees:
        needed.update(tree.latest_states.values(), (digest for _, digest in tree.kept))
        for tip in tree.tips:
            needed.update(states_at(tree, tip).values())
        for entry in tree.path_to(tree.rewound_from or tree.head):
            needed.update(entry.states.values(), entry.states_before.values())
    files = (path for path in (document / FOLDER).glob("*.json") if _FILE.fullmatch(path.name))
    return [path for path in files if path.stem not in needed]
