"""States that follow a branch: the agent's notes, and the values that boxes' hooks save.

Each value is stored once, under the digest of its JSON or its file. The chat log holds the digests,
and the values are restored when the head moves.
"""

import asyncio
import base64
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.agent.hooks import HookError, Hooks
from fieldterm.agent.notes import Notes
from fieldterm.agent.state_files import FOLDER, digests_to_keep, load_file, store_file, stored_files
from fieldterm.blobs import digest_of
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own.records import States
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

_NOTES_KEY = "notes"
_NO_SNAPSHOT = ""
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.json")
Notify = Callable[[str], None]
"""Receives a sentence for the person."""


def states_at(tree: LogTree, node: str | None) -> States:
    """Return the states at a node. One that did not exist yet has its first known value."""
    states = dict(tree.earliest_states)
    for entry in tree.path_to(node):
        states |= entry.states
    return states


class BranchStates:
    def __init__(self, document: Path, tree: LogTree, hooks: Hooks, secrets: KnownSecrets) -> None:
        self._document = document
        self._folder = document / FOLDER
        self._tree = tree
        self._hooks = hooks
        self._secrets = secrets
        try:
            self.notes = msgspec.convert(self._load(tree.latest_states.get(_NOTES_KEY, "")), Notes)
        except (FieldtermError, msgspec.ValidationError):
            self.notes = Notes()

    def names(self) -> dict[str, str]:
        """Return the name of each state that a hook can save now, by its key."""
        return {hook.key: hook.name for hook in self._hooks("save")}

    async def capture(self, notify: Notify, only: Iterable[str] | None = None) -> States:
        """Store the notes and the hooks' present values. `only` limits the hooks by key."""
        states = {_NOTES_KEY: self._store(self.notes)}
        for hook in self._hooks("save"):
            if only is not None and hook.key not in only:
                continue
            try:
                value = await hook.call()
                if hook.is_file:
                    states[hook.key] = await asyncio.to_thread(self._store_file, value)
                else:
                    states[hook.key] = self._store(value)
            except HookError as error:
                notify(f"The state of {hook.name} was not saved: {error}")
        return states

    async def restore(
        self, target: States, notify: Notify, force: bool = False
    ) -> tuple[States, States]:
        """Restore the target states. Returns them, and those found changed outside the chat.

        A state that was changed outside the chat is left alone, unless `force` is given or the
        state has asked that the chat win.
        """
        current = await self.capture(notify)
        names = self.names()
        latest = self._tree.latest_states
        changed_outside = {
            key: digest
            for key, digest in current.items()
            if key != _NOTES_KEY and digest != latest.get(key, digest)
        }
        forced = {hook.key for hook in self._hooks("save") if force or hook.chat_wins}
        never_saved = current.keys() - latest.keys() - target.keys()
        for hook in self._hooks("save"):
            if hook.is_file and hook.key in forced and hook.key in never_saved:
                target = target | {hook.key: _NO_SNAPSHOT}
                changed_outside[hook.key] = current[hook.key]
        restored: States = {}
        for key, digest in target.items():
            if key not in current:  # Its present value was not saved, so restoring would lose it.
                if key not in names and digest != latest.get(key):
                    notify(
                        "A box with state has not run. Run it, and /restore puts its state back."
                    )
            elif current[key] == digest:
                restored[key] = digest
            elif key in changed_outside and key not in forced:
                notify(
                    f"The state of {names[key]} was changed outside this chat, so it was saved"
                    f" (as {current[key][:8]}) and left alone. /restore puts back this branch's."
                )
            elif await self._restore_one(key, digest, notify):
                restored[key] = digest
                if key in changed_outside and not force:
                    notify(f"Its change from outside this chat was saved as {current[key][:8]}.")
        # A restored state may save differently: a set, for example, has no order.
        restored |= await self.capture(notify, only=restored)
        return restored, changed_outside

    async def _restore_one(self, key: str, digest: str, notify: Notify) -> bool:
        name = self.names().get(key, "the scratchpad and checklist")
        try:
            if key == _NOTES_KEY:
                self.notes = msgspec.convert(self._load(digest), Notes)
                return True
            for hook in self._hooks("restore"):
                if hook.key == key:
                    load = self._load_file if hook.is_file else self._load
                    await hook.call(await asyncio.to_thread(load, digest))
        except (FieldtermError, msgspec.ValidationError) as error:
            notify(f"The state of {name} was not restored: {error}")
            return False
        notify(f"The state of {name} was restored.")
        return True

    def _store(self, value: object) -> str:
        data = self._secrets.hide(msgspec.json.encode(value).decode()).encode()
        digest = digest_of(data)
        path = self._folder / f"{digest}.json"
        if not path.exists():
            write_atomically(path, data)
        return digest

    def _store_file(self, encoded: str) -> str:
        content = base64.b64decode(encoded)
        # Hiding a key, as in JSON, would damage a binary file.
        if any(secret.encode() in content for secret in self._secrets.values):
            raise HookError("its file holds one of your keys, which are never stored")
        return store_file(self._document, content)

    def _load_file(self, digest: str) -> str | None:
        if digest == _NO_SNAPSHOT:
            return None
        return base64.b64encode(load_file(self._document, digest)).decode()

    def _load(self, digest: str) -> Any:
        name = f"{digest}.json"
        path = self._folder / name
        # The digest comes from a log, which anyone may have written.
        if not _FILE_NAME.fullmatch(name) or not path.is_file() or path.is_symlink():
            raise FieldtermError("it has been pruned")
        try:
            return msgspec.json.decode(path.read_bytes())
        except (ValueError, msgspec.DecodeError):
            raise FieldtermError(f"{path} is damaged") from None


def prunable_files(document: Path, trees: Iterable[LogTree]) -> list[Path]:
    """Return the stored states that no current branch, branch tip or set-aside state needs."""
    needed: set[str] = set()
    needed_files: set[str] = set()
    for tree in trees:
        needed_files |= digests_to_keep(tree)
        needed.update(tree.latest_states.values())
        needed.update(digest for _, digest in tree.kept)
        for tip in tree.tips:
            needed.update(states_at(tree, tip).values())
        for entry in tree.path_to(tree.rewound_from or tree.head):
            needed.update(entry.states.values(), entry.states_before.values())
    values = [
        path
        for path in (document / FOLDER).glob("*.json")
        if _FILE_NAME.fullmatch(path.name) and path.stem not in needed
    ]
    return values + [path for path in stored_files(document) if path.stem not in needed_files]
