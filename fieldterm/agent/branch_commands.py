"""The slash commands that move around a chat's tree, and restore its states, boxes and files."""

import time
from collections.abc import Callable, Iterable

from fieldterm.agent.branch_edits import BranchPoint, Restored, current_point, last_rewind_point
from fieldterm.agent.checkout_commands import RESTORE_FILES, CheckoutCommands
from fieldterm.agent.compaction import commands as summaries
from fieldterm.agent.notes import Notes
from fieldterm.agent.providers.models import Models
from fieldterm.agent.session import Session
from fieldterm.agent.states import prunable_files, states_at
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry, LogTree
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError

_MAX_FORK_NAME_CHARS = 60
_NO_LONGER_WAITING = "The chat no longer waits. The builds go on."
_RESTORE_BOXES = "/restore boxes"
_EMPTY_CHAT = "Nothing has been said yet."


class BranchCommands:
    def __init__(
        self,
        session: Session,
        checkout: CheckoutCommands,
        all_trees: Callable[[], Iterable[LogTree]],
    ) -> None:
        self._session = session
        self._host = session.host
        self._log = session.log
        self._tree = session.log.tree
        self._checkout = checkout
        self._all_trees = all_trees

    async def new(self, name: str, argument: str, is_turn_running: bool) -> str:
        """Move the head above every request. The boxes and their states stay as they are."""
        if is_turn_running:
            raise FieldtermError(f"A turn is running. Stop it before {name}.")
        if argument:
            raise FieldtermError(f"Write {name} alone, and then send your message.")
        tree = self._tree
        if not tree.entries:
            return _EMPTY_CHAT
        lines = ["This is a new chat. /branches has the earlier ones."]
        if tree.awaited:
            lines.append(_NO_LONGER_WAITING)
        self._session.states.notes = Notes()
        self._session.approvals.saved_decisions.clear()
        empty_notes = await self._session.states.capture(lines.append, only=())
        self._log.append(r.Head(None, time.time(), empty_notes), sync=True)
        return "\n".join(lines)

    async def rewind(self, number: str) -> TurnResult:
        tree = self._tree
        requests = tree.requests(tree.head)
        if not requests:
            raise FieldtermError("There is no request to rewind.")
        by_number = {str(index): request for index, request in enumerate(requests, 1)}
        number = number or str(len(requests))
        if number not in by_number:
            raise FieldtermError(f"/rewind takes the number of a request: 1 to {len(requests)}.")
        request = by_number[number]
        entry = tree.entries[request.id]
        states = states_at(tree, entry.node.parent) | entry.states_before

        lines = [f"Rewound to before request {number}. /branches has what came after."]
        lines += await self._move_head(entry.node.parent, states, rewound=True)
        restored = await self._restore_point(current_point(tree), apply=False)
        files = await self._checkout.restore(current_point(tree), apply=False)
        choices = []
        if names := ", ".join(restored.changed + files.changed):
            lines.append(f"Those turns edited {names}. /undo-edits undoes that.")
            choices.append("/undo-edits")
        lines += _describe_skipped(restored.skipped) + files.notes
        lines += self._checkout.rewound_commands()
        lines += summaries.offer_branch_summary(tree)
        return TurnResult(tree.info().id, "\n".join(lines), choices=choices, draft=request.text)

    async def undo_edits(self, argument: str) -> str:
        point = last_rewind_point(self._tree)
        files = await self._checkout.restore(point, apply=True)
        restored = await self._restore_point(point, apply=True)
        summary = "There is no edit to undo."
        if names := ", ".join(restored.changed + files.changed):
            summary = f"Undid the edits to {names}."
        elif (await self._checkout.restore(current_point(self._tree), apply=False)).changed:
            summary += f" {RESTORE_FILES} brings the files to this branch."
        elif (await self._restore_point(current_point(self._tree), apply=False)).changed:
            summary += f" {_RESTORE_BOXES} brings the boxes to this branch."
        return "\n".join([summary, *_describe_skipped(restored.skipped), *files.notes])

    async def _restore_files(self, force: bool) -> str:
        files = await self._checkout.restore(current_point(self._tree), apply=True, force=force)
        lines = files.notes
        if files.changed:
            lines = [f"Brought to this point of the chat: {', '.join(files.changed)}.", *lines]
        return "\n".join(lines) or "The files are already at this point of the chat."

    async def _restore_boxes(self, force: bool) -> str:
        restored = await self._restore_point(current_point(self._tree), apply=True, force=force)
        lines = []
        if restored.changed:
            lines.append(f"Brought to this point of the chat: {', '.join(restored.changed)}.")
        if force and restored.skipped:
            names = ", ".join(restored.skipped)
            lines.append(f"Left alone because of another box or an unreadable file: {names}.")
        else:
            lines += _describe_skipped(restored.skipped)
        return "\n".join(lines) or "The boxes are already at this point of the chat."

    async def _restore_point(
        self, point: BranchPoint | None, *, apply: bool, force: bool = False
    ) -> Restored:
        if point is None:
            return Restored([], [])
        return await self._host.restore(point, apply=apply, force=force)

    def _abandoned_entries(self) -> list[LogEntry]:
        """Return the entries that the latest rewinds left behind."""
        tree = self._tree
        return tree.path_to(tree.rewound_from)[len(tree.path_to(tree.head)) :]

    def _forks(self) -> list[LogEntry]:
        return [entry for entry in self._tree.entries.values() if entry.node.label]

    async def branches(self, argument: str) -> str:
        tree = self._tree
        names = {fork.branch: fork.node.label for fork in self._forks()}
        lines = []
        for index, tip in enumerate(tree.tips):
            requests = tree.requests(tip)
            marker = "*" if tip == tree.head else " "
            name = f"{names[index]}: " if index in names else ""
            count = format_count(len(requests), "request")
            last_request = one_line(requests[-1].text, 50) if requests else ""
            lines.append(f"{marker} {index + 1}. {name}{count}, {last_request}")
        if lines and tree.head is None and not tree.rewound_from:
            lines.append("* A new chat.")
        elif lines and tree.head not in tree.tips:
            lines.append(f"* Rewound to before request {len(tree.requests(tree.head)) + 1}.")
        return "\n".join(lines) or _EMPTY_CHAT

    async def branch(self, name: str) -> TurnResult:
        tree = self._tree
        indexes = {fork.node.label: fork.branch for fork in self._forks()}
        indexes |= {str(index + 1): index for index in range(len(tree.tips))}
        if name not in indexes:
            raise FieldtermError(f"/branch takes one of: {', '.join(indexes) or 'nothing yet'}.")
        tip = tree.tips[indexes[name]]
        count = format_count(len(tree.requests(tip)), "request")
        lines = [f"On branch {indexes[name] + 1}, after {count}."]
        lines += await self._move_head(tip, states_at(tree, tip))
        restored = await self._restore_point(current_point(tree), apply=False)
        files = await self._checkout.restore(current_point(tree), apply=False)
        changed = {"boxes": restored.changed, "files": files.changed}
        choices = []
        if kinds := [kind for kind in changed if changed[kind]]:
            names = ", ".join(restored.changed + files.changed)
            command = f"/restore {' '.join(kinds)}"
            what = " and ".join(kinds)
            lines.append(f"Different on this branch: {names}. {command} changes the {what}.")
            choices.append(command)
        lines += _describe_skipped(restored.skipped) + files.notes
        lines += summaries.offer_branch_summary(tree)
        return TurnResult(tree.info().id, "\n".join(lines), choices=choices)

    async def fork(self, name: str) -> str:
        if not name or name.isdigit() or len(name) > _MAX_FORK_NAME_CHARS or not name.isprintable():
            raise FieldtermError(
                f"/fork takes a name of up to {_MAX_FORK_NAME_CHARS} characters, which is not a"
                " number."
            )
        if any(fork.node.label == name for fork in self._forks()):
            raise FieldtermError(f"There is already a fork named '{name}'.")
        note = r.Note(*self._log.next_node(), "status", f"Fork: {name}", fork=name)
        self._log.append(note, sync=True)
        return f"On branch {len(self._tree.tips)}, named '{name}'."

    async def continue_chat(self, argument: str, models: Models) -> TurnResult:
        name, _, address = argument.strip().rpartition(" ")
        if not name:
            raise FieldtermError("Write it as: /continue CHAT ADDRESS")
        chat_id, text = await self._host.seed(name.strip(), address, models)
        node, _, now = self._log.next_node()
        self._log.append(r.Seed(node, None, now, chat_id, address, text), sync=True)
        self._session.states.notes = Notes()
        heading = f"On branch {len(self._tree.tips)}, which continues {name} from {address}."
        offer, choices = self._checkout.offer(await self._host.checkout_of(chat_id))
        return TurnResult(self._tree.info().id, "\n".join([heading, *offer]), choices=choices)

    async def _move_head(
        self, node: str | None, states: r.States, rewound: bool = False, force: bool = False
    ) -> list[str]:
        """Move the head and restore its states. Returns what the person should be told."""
        notices: list[str] = []
        if self._tree.awaited and node != self._tree.head:
            notices.append(_NO_LONGER_WAITING)
        restored, set_aside = await self._session.states.restore(states, notices.append, force)
        self._log.append(r.Head(node, time.time(), restored, set_aside, rewound), sync=True)
        return list(dict.fromkeys(notices))

    async def stop_waiting(self, argument: str) -> str:
        if not self._tree.awaited:
            raise FieldtermError("This chat is not waiting for any build.")
        self._log.append(r.Await(), sync=True)
        return _NO_LONGER_WAITING

    async def restore(self, prefix: str) -> str:
        words = prefix.split()
        restorers = {"boxes": self._restore_boxes, "files": self._restore_files}
        kinds = [word for word in words if word != "all"]
        if kinds and all(kind in restorers for kind in kinds):
            return "\n".join([await restorers[kind]("all" in words) for kind in kinds])
        tree = self._tree
        if prefix:
            states = {key: digest for key, digest in tree.kept if digest.startswith(prefix)}
            if not states:
                raise FieldtermError(f"No state was set aside as '{prefix}'. /states lists them.")
        else:
            states = states_at(tree, tree.head)
            if abandoned := self._abandoned_entries():
                states |= abandoned[0].states_before
        if not tree.entries:
            raise FieldtermError(_EMPTY_CHAT)
        rewound = bool(tree.rewound_from)
        notices = await self._move_head(tree.head, states, rewound=rewound, force=True)
        return "\n".join(notices) or "The states already have those values."

    async def states(self, argument: str) -> str:
        names = self._session.states.names()
        following = ", ".join(["scratchpad", "checklist", *names.values()])
        lines = [f"Following the branch: {following}."]
        for key, digest in self._tree.kept:
            lines.append(f"Set aside: {digest[:8]}, of {names.get(key, key)}")
        return "\n".join(lines)

    async def prune(self, argument: str) -> str:
        if argument not in ("", "apply"):
            raise FieldtermError("Write /prune to look, or /prune apply to remove.")
        files = prunable_files(self._host.folder, self._all_trees())
        size = sum(file.stat().st_size for file in files)
        amount = f"{format_count(len(files), 'state')} ({size:,} bytes)"
        if argument == "apply":
            for file in files:
                file.unlink()
            return f"Pruned {amount}."
        hint = "; /prune apply does." if files else ""
        return f"{amount} can be pruned. Nothing was removed{hint}"


def _describe_skipped(names: list[str]) -> list[str]:
    if not names:
        return []
    return [
        f"Changed since then, so left alone: {', '.join(names)}.",
        f"{_RESTORE_BOXES} all replaces those changes too, in a step that you can undo.",
    ]
