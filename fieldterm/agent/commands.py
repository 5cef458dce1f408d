"""Slash commands: moving about the session tree, and looking at what the model is sent."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from fieldterm.agent.notes import Notes
from fieldterm.agent.providers import ledger
from fieldterm.agent.providers.history import sent_turns
from fieldterm.agent.providers.models import NO_MODEL, Models
from fieldterm.agent.states import prunable, states_at
from fieldterm.agent.types import COMMANDS, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.conversation import Conversation

_BETWEEN_TURNS = (
    "/rewind",
    "/edit",
    "/branch",
    "/fork",
    "/continue",
    "/undo-edits",
    "/restore",
    "/prune",
)
_NO_LONGER_WAITING = "The chat no longer waits. The builds go on."


class Commands:
    def __init__(self, chat: "Conversation", every_tree: Callable[[], Iterable[LogTree]]) -> None:
        self._chat, self._every_tree = chat, every_tree
        self._host, self._log, self._tree = chat.host, chat.log, chat.log.tree

    def listing(self) -> dict[str, str]:
        """What each command does. A box's cannot take the place of one of ours."""
        added = (hook for hook in self._host.hooks("command") if hook.name not in COMMANDS)
        return COMMANDS | {hook.name: hook.help for hook in added}

    async def run(self, name: str, rest: str, models: Models) -> TurnResult | tuple[str, Models]:
        """Its report, or a message to send and the models for it."""
        if name in _BETWEEN_TURNS and self._chat.is_busy:
            raise FieldtermError(f"A turn is running. Stop it before {name}.")
        if name == "/fast":
            if not (models.fast and rest):
                raise FieldtermError("/fast needs a message, and `fast_model` in the settings.")
            return rest, replace(models, main=models.fast)
        if name == "/edit":
            number, *text = rest.split(None, 1) or [""]
            if not (text and models.label):
                raise FieldtermError(NO_MODEL if text else "Write it as: /edit N TEXT")
            if said := (await self._rewind(number)).reply.partition("\n")[2]:
                self._log.append(r.Note(*self._log.destination(), "status", said))
            return text[0], models
        if name == "/continue":
            done: TurnResult | str = await self._continue(rest, models)
        elif name in COMMANDS:
            done = await getattr(self, f"_{name[1:].replace('-', '_')}")(rest)
        elif hook := next((h for h in self._host.hooks("command") if h.name == name), None):
            done = self._host.secrets.hide(str(await hook.call(rest) or f"{name} is done."))
        else:
            raise FieldtermError(f"There is no command {name}. /help lists them.")
        return done if isinstance(done, TurnResult) else TurnResult(self._tree.info().id, done)

    async def _help(self, rest: str) -> str:
        return "\n".join(f"{name} {words}" for name, words in self.listing().items())

    async def _rewind(self, rest: str) -> TurnResult:
        tree = self._tree
        if not (requests := tree.requests(tree.head)):
            raise FieldtermError("There is no request to rewind.")
        numbered = {str(number): request for number, request in enumerate(requests, 1)}
        if (request := numbered.get(number := rest or str(len(requests)))) is None:
            raise FieldtermError(f"/rewind takes the number of a request: 1 to {len(requests)}.")
        entry = tree.entries[request.id]
        target = states_at(tree, entry.node.parent) | entry.states_before
        lines = [f"Rewound to before request {number}. /branches has what came after."]
        lines += await self._move(entry.node.parent, target, rewound=True)
        undone, spared = await self._host.undo_edits(self._abandoned_edits(), apply=False)
        if undone:
            lines.append(f"Those turns edited {', '.join(undone)}. /undo-edits undoes that.")
        lines += _sparing(spared)
        choices = ["/undo-edits"] * bool(undone)
        return TurnResult(tree.info().id, "\n".join(lines), choices=choices, draft=request.text)

    async def _undo_edits(self, rest: str) -> str:
        undone, spared = await self._host.undo_edits(self._abandoned_edits(), apply=True)
        said = f"Undid the edits to {', '.join(undone)}." if undone else "There is no edit to undo."
        return "\n".join([said, *_sparing(spared)])

    def _abandoned_edits(self) -> list[int]:
        tree = self._tree
        abandoned = tree.path_to(tree.rewound_from)[len(tree.path_to(tree.head)) :]
        return [n for entry in abandoned for result in entry.results.values() for n in result.edits]

    async def _branches(self, rest: str) -> str:
        tree, lines = self._tree, []
        names = {
            entry.branch: entry.node.label for entry in tree.entries.values() if entry.node.label
        }
        for index, tip in enumerate(tree.tips):
            requests = tree.requests(tip)
            name = f"{names[index]}: " if index in names else ""
            last = one_line(requests[-1].text, 50) if requests else ""
            mark = "*" if tip == tree.head else " "
            lines.append(
                f"{mark} {index + 1}. {name}{format_count(len(requests), 'request')}, {last}"
            )
        if lines and tree.head not in tree.tips:
            lines.append(f"* Rewound to before request {len(tree.requests(tree.head)) + 1}.")
        return "\n".join(lines) or "Nothing has been said yet."

    async def _branch(self, rest: str) -> str:
        tree = self._tree
        known = {
            entry.node.label: entry.branch for entry in tree.entries.values() if entry.node.label
        }
        known |= {str(index + 1): index for index in range(len(tree.tips))}
        if rest not in known:
            raise FieldtermError(f"/branch takes one of: {', '.join(known) or 'nothing yet'}.")
        tip = tree.tips[known[rest]]
        said = f"On branch {known[rest] + 1}, after {format_count(len(tree.requests(tip)), 'request')}."
        return "\n".join([said, *await self._move(tip, states_at(tree, tip))])

    async def _fork(self, rest: str) -> str:
        if not rest or rest.isdigit() or len(rest) > 60 or not rest.isprintable():
            raise FieldtermError(
                "/fork takes a name of up to 60 characters, which is not a number."
            )
        if any(entry.node.label == rest for entry in self._tree.entries.values()):
            raise FieldtermError(f"There is already a fork named '{rest}'.")
        self._log.append(
            r.Note(*self._log.destination(), "status", f"Fork: {rest}", fork=rest), sync=True
        )
        return f"On branch {len(self._tree.tips)}, named '{rest}'."

    async def _continue(self, rest: str, models: Models) -> str:
        name, _, address = rest.strip().rpartition(" ")
        if not name:
            raise FieldtermError("Write it as: /continue CHAT ADDRESS")
        chat, text = await self._host.seed(name.strip(), address, models)
        node, _, now = self._log.destination()
        self._log.append(r.Seed(node, None, now, chat, address, text), sync=True)
        self._chat.states.notes = Notes()
        return f"On branch {len(self._tree.tips)}, which continues {name} from {address}."

    async def _move(
        self, node: str | None, target: r.States, rewound: bool = False, insist: bool = False
    ) -> list[str]:
        lines: list[str] = []
        if self._tree.awaited and node != self._tree.head:
            lines.append(_NO_LONGER_WAITING)
        restored, outside = await self._chat.states.move(target, lines.append, insist)
        self._log.append(r.Head(node, time.time(), restored, outside, rewound), sync=True)
        return list(dict.fromkeys(lines))

    async def _stop_waiting(self, rest: str) -> str:
        if not self._tree.awaited:
            raise FieldtermError("This chat is not waiting for any build.")
        self._log.append(r.Await(), sync=True)
        return _NO_LONGER_WAITING

    async def _restore(self, rest: str) -> str:
        tree = self._tree
        target = states_at(tree, tree.head)
        if after := tree.path_to(tree.rewound_from)[len(tree.path_to(tree.head)) :]:
            target |= after[0].states_before
        if rest and not (target := {k: d for k, d in tree.kept if d.startswith(rest)}):
            raise FieldtermError(f"No state was set aside as '{rest}'. /states lists them.")
        if not tree.entries:
            raise FieldtermError("Nothing has been said yet.")
        lines = await self._move(tree.head, target, bool(tree.rewound_from), insist=True)
        return "\n".join(lines) or "The states are already so."

    async def _states(self, rest: str) -> str:
        names = self._chat.states.names()
        lines = [
            f"Following the branch: {', '.join(['scratchpad', 'checklist', *names.values()])}."
        ]
        lines += [f"Set aside: {d[:8]}, of {names.get(key, key)}" for key, d in self._tree.kept]
        return "\n".join(lines)

    async def _prune(self, rest: str) -> str:
        if rest not in ("", "apply"):
            raise FieldtermError("Write /prune to look, or /prune apply to remove.")
        files = prunable(self._host.folder, self._every_tree())
        found = (
            f"{format_count(len(files), 'state')} ({sum(f.stat().st_size for f in files):,} bytes)"
        )
        if not rest:
            return f"{found} can be pruned. Nothing was removed" + "; /prune apply does." * bool(
                files
            )
        for file in files:
            file.unlink()
        return f"Pruned {found}."

    async def _context(self, rest: str) -> str:
        chat, problems = self._chat, list[str]()
        parts = await chat.parts(problems.append)
        turns = sent_turns(self._tree.path_to(self._tree.head))
        tools = chat.offered_tools()
        sizes = [(p.name, "stable" if p.stable else "by turn", len(p.text)) for p in parts]
        sizes.append(("tools", "stable", len(msgspec.json.encode([t.declaration for t in tools]))))
        said = sum(len(b.body) for turn in turns for entry in turn for b in entry.node.blocks)
        sizes.append((f"history, {format_count(len(turns), 'turn')}", "", said))
        lines = [
            f"{one_line(name, 28):<29}{kind:<8}{size:>8,} characters  ~{size // 4:,} tokens"
            for name, kind, size in sizes
        ]
        lines.append(f"Tools sent: {', '.join(tool.name for tool in tools)}")
        if others := [tool.name for tool in chat.tools().values() if tool not in tools]:
            lines.append(f"On demand or for programs: {', '.join(others)}")
        return "\n".join([*lines, *problems])

    async def _notes(self, rest: str) -> str:
        notes = self._chat.states.notes.as_text()
        return "\n".join(f"{name.title()}:\n{text or '(empty)'}" for name, text in notes.items())

    async def _usage(self, rest: str) -> str:
        return ledger.summary(self._host.folder)

    async def _approvals(self, rest: str) -> str:
        status = self._chat.approvals.status
        if rest not in ("", "reset"):
            raise FieldtermError("Write /approvals to look, or /approvals reset to be asked again.")
        if rest:
            status.clear()
        lines = [f"This chat may {'' if may else 'never '}{deed}." for deed, may in status.items()]
        return "\n".join(lines) or "No answer stands for this chat: you are asked each time."


def _sparing(names: list[str]) -> list[str]:
    return [f"Spared, having been touched since: {', '.join(names)}."] if names else []
