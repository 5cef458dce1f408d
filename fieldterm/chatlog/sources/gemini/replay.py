"""Replaying a log's changes into a tree. The CLI keeps a list, and forgets what leaves it."""

from bisect import bisect_left, bisect_right
from itertools import pairwise, takewhile

from fieldterm.chatlog.sources.gemini.message import Json, Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text

_ACKNOWLEDGEMENT = "Got it."


class Replay:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.header: Json = {}
        self.messages: dict[str, Message] = {}
        self.parents: dict[str, str | None] = {}
        self.branch: list[str] = []
        """The current one. Unlike the CLI's list, it keeps the turns before a compression."""
        self._originals: dict[str, str] = {}
        """By the new id that a snapshot gave to a message that we already have."""
        self._summaries: dict[str, str] = {}
        """Ids by text."""

    def apply(self, record: Json) -> None:
        if "$rewindTo" in record:
            self._rewind(self._known_id(record["$rewindTo"]))
        elif "$patch" in record:
            self._patch(as_dict(record["$patch"]))
        elif as_text(record.get("id")):
            self._write(Message.of(record))
        elif "$set" in record or "sessionId" in record:
            fields = as_dict(record.get("$set", record))
            self.header |= {key: value for key, value in fields.items() if key != "messages"}
            if isinstance(listed := fields.get("messages"), list):
                self._snapshot(self._messages_in(listed))
        elif "content" in record:
            self._write(self._without_id(record))
        else:
            self._reading.unknown[f"record {next(iter(record), 'without keys')[:40]}"] += 1

    def _messages_in(self, listed: list[object]) -> list[Message]:
        messages = []
        for number, record in enumerate(listed, 1):
            if not isinstance(record, dict):
                self._reading.skipped.append(f"message {number}: not an object")
            else:
                has_id = as_text(record.get("id"))
                messages.append(Message.of(record) if has_id else self._without_id(record))
        return messages

    @staticmethod
    def _without_id(record: Json) -> Message:
        message = Message.of(record)
        message.id = f"{message.time}:{message.likeness}"
        return message

    def _known_id(self, given: object) -> str:
        """Empty if it names no message."""
        message_id = self._originals.get(as_text(given), as_text(given))
        return message_id if message_id in self.messages else ""

    def _write(self, message: Message) -> None:
        tip = self.branch[-1] if self.branch else None
        if message.id in self._originals:
            self.messages[self._originals[message.id]].fill_from(message)
            return
        if earlier := self.messages.get(message.id):
            message.tokens = message.tokens or earlier.tokens
            message.is_summary = earlier.is_summary
        elif message.looks_like_summary:
            message.is_summary, self._summaries[message.text] = True, message.id
        self.messages[message.id] = message
        if self.parents.setdefault(message.id, tip) == tip:
            self.branch.append(message.id)

    def _rewind(self, message_id: str) -> None:
        self.branch = self._path_to(self.parents[message_id]) if message_id else []

    def _patch(self, patch: Json) -> None:
        for edit in map(as_dict, [patch, *as_list(patch.get("updates"))]):
            if as_text(edit.get("id")) in self.messages:
                self.messages[edit["id"]].patch(edit)
        removed = {self._known_id(given) for given in as_list(patch.get("removeIds"))}
        ordered = dict.fromkeys(self._known_id(given) for given in as_list(patch.get("orderIds")))
        if removed or ordered:
            left = dict.fromkeys(each for each in self.branch if each not in removed)
            stay = [each for each in left if each not in ordered]
            self._follow(stay + [each for each in ordered if each in left])

    def _snapshot(self, listed: list[Message]) -> None:
        at = self._find_summary(listed)
        self._recognise_copies(listed, from_the_end=at is not None)
        ids, new = [], set()
        for message in listed:
            if message.id in self.messages:
                self.messages[message.id].fill_from(message)
            elif message.id not in self._originals:
                self.messages[message.id] = message
                new.add(message.id)
            ids.append(self._known_id(message.id))
        if at is not None and ids[at] in new:  # A compression undoes nothing.
            self._follow(self.branch + [each for each in ids if each in new])
            return
        old = [each for each in ids[at or 0 :] if each not in new]
        if at is not None and old[-1] == ids[at] and ids[at] not in self.branch:
            branch = self.branch  # Rewound to before the turns that the compression kept.
        else:
            branch = self._branch_ending_at(old[-1] if old else None)
        self._follow(_with_new(branch, ids, new))

    def _find_summary(self, listed: list[Message]) -> int | None:
        """Its position, if the list has one. The fixed reply to it counts as part of it."""
        for at, message in enumerate(listed[:3]):
            if message.looks_like_summary:
                message.is_summary = True
                first = self._summaries.setdefault(message.text, message.id)
                copies = [message] + [
                    reply
                    for reply in listed[at + 1 : at + 2]
                    if reply.text.startswith(_ACKNOWLEDGEMENT) and not reply.tokens
                ]
                for copy in copies:
                    if copy.id != first and copy.id not in self.messages:
                        self._originals[copy.id] = first
                return at
        return None

    def _recognise_copies(self, listed: list[Message], from_the_end: bool) -> None:
        """Pair unknown ids with like messages of the branch, keeping to the order of both."""
        present = {self._known_id(message.id) for message in listed}
        if "" not in present:
            return
        places: dict[tuple[str, ...], list[int]] = {}
        positions = {}
        for at, message_id in enumerate(self.branch):
            if not self.messages[message_id].is_summary:
                positions[message_id] = at
                if message_id not in present:
                    places.setdefault(self.messages[message_id].likeness, []).append(at)
        at = len(self.branch) if from_the_end else -1
        for message in reversed(listed) if from_the_end else listed:
            if known := self._known_id(message.id):
                at = positions.get(known, at)
                continue
            alike = places.get(message.likeness, [])
            nearest = bisect_left(alike, at) - 1 if from_the_end else bisect_right(alike, at)
            if 0 <= nearest < len(alike) and message.id not in self._originals:
                at = alike[nearest]
                self._originals[message.id] = self.branch[at]

    def _branch_ending_at(self, last: str | None) -> list[str]:
        if last is not None and last not in self.branch:
            return self._path_to(last)
        end = 0 if last is None else self.branch.index(last) + 1
        asides = takewhile(lambda each: self.messages[each].is_aside, self.branch[end:])
        return [*self.branch[:end], *asides]

    def _path_to(self, message_id: str | None) -> list[str]:
        path = []
        while message_id is not None:
            path.append(message_id)
            message_id = self.parents[message_id]
        return path[::-1]

    def _follow(self, branch: list[str]) -> None:
        self.branch = list(dict.fromkeys(branch))
        for parent, child in pairwise([None, *self.branch]):
            self.parents[child or ""] = parent


def _with_new(branch: list[str], listed: list[str], new: set[str]) -> list[str]:
    """Each new message goes before the next listed one that the branch has, or else at the end."""
    on_branch = set(branch)
    before: dict[str, list[str]] = {}
    waiting: list[str] = []
    for message_id in listed:
        if message_id in new:
            waiting.append(message_id)
        elif waiting and message_id in on_branch:
            before.setdefault(message_id, []).extend(waiting)
            waiting = []
    return [each for old in branch for each in (*before.get(old, ()), old)] + waiting
