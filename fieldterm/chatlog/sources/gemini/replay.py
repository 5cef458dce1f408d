"""Replaying a log's changes into a tree.

The CLI keeps only a list of messages, and forgets those that leave it. We keep them as branches.
"""

from bisect import bisect_left, bisect_right
from itertools import pairwise, takewhile

from fieldterm.chatlog.sources.gemini.message import Json, Message
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text

_ACKNOWLEDGEMENT = "Got it."


class Replay:
    """The messages of a chat, and their tree, after the records applied so far."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.header: Json = {}
        self.messages: dict[str, Message] = {}
        self.parents: dict[str, str | None] = {}
        self.branch: list[str] = []
        """The current branch. Unlike the CLI's list, it keeps the turns before a compression."""
        self._originals: dict[str, str] = {}
        """For each message that a snapshot copied under a new id, the id of the original."""
        self._summary_ids: dict[str, str] = {}
        """The id of each summary, by its text."""

    def apply(self, record: Json) -> None:
        if "$rewindTo" in record:
            self._rewind(self._original_id(record["$rewindTo"]))
        elif "$patch" in record:
            self._apply_patch(as_dict(record["$patch"]))
        elif as_text(record.get("id")):
            self._add_message(Message.from_record(record))
        elif "$set" in record or "sessionId" in record:
            fields = as_dict(record.get("$set", record))
            self.header |= {key: value for key, value in fields.items() if key != "messages"}
            if isinstance(listed := fields.get("messages"), list):
                self._apply_snapshot(self._messages_in(listed))
        elif "content" in record:
            self._add_message(self._without_id(record))
        else:
            self._reading.unknown[f"record {next(iter(record), 'without keys')[:40]}"] += 1

    def _messages_in(self, listed: list[object]) -> list[Message]:
        messages = []
        for number, record in enumerate(listed, 1):
            if not isinstance(record, dict):
                self._reading.skipped.append(f"message {number}: not an object")
            else:
                has_id = as_text(record.get("id"))
                messages.append(Message.from_record(record) if has_id else self._without_id(record))
        return messages

    @staticmethod
    def _without_id(record: Json) -> Message:
        message = Message.from_record(record)
        message.id = f"{message.time}:{message.content_key}"
        return message

    def _original_id(self, raw_id: object) -> str:
        """Return the id under which we hold a message, or "" if we do not have it."""
        message_id = self._originals.get(as_text(raw_id), as_text(raw_id))
        return message_id if message_id in self.messages else ""

    def _add_message(self, message: Message) -> None:
        tip = self.branch[-1] if self.branch else None
        if message.id in self._originals:
            self.messages[self._originals[message.id]].fill_from(message)
            return
        if earlier := self.messages.get(message.id):
            message.tokens = message.tokens or earlier.tokens
            message.is_summary = earlier.is_summary
        elif message.looks_like_summary:
            message.is_summary = True
            self._summary_ids[message.text] = message.id
        self.messages[message.id] = message
        if self.parents.setdefault(message.id, tip) == tip:
            self.branch.append(message.id)

    def _rewind(self, message_id: str) -> None:
        self.branch = self._path_to(self.parents[message_id]) if message_id else []

    def _apply_patch(self, patch: Json) -> None:
        for edit in map(as_dict, [patch, *as_list(patch.get("updates"))]):
            if as_text(edit.get("id")) in self.messages:
                self.messages[edit["id"]].patch(edit)
        removed = {self._original_id(raw_id) for raw_id in as_list(patch.get("removeIds"))}
        ordered = dict.fromkeys(
            self._original_id(raw_id) for raw_id in as_list(patch.get("orderIds"))
        )
        if removed or ordered:
            remaining = dict.fromkeys(
                message_id for message_id in self.branch if message_id not in removed
            )
            unordered = [message_id for message_id in remaining if message_id not in ordered]
            self._set_branch(
                unordered + [message_id for message_id in ordered if message_id in remaining]
            )

    def _apply_snapshot(self, listed: list[Message]) -> None:
        """Apply a record that states the CLI's whole list, as after a rewind or a compression."""
        summary_index = self._find_summary(listed)
        self._recognise_copies(listed, from_the_end=summary_index is not None)
        ids = []
        new_ids = set()
        for message in listed:
            if message.id in self.messages:
                self.messages[message.id].fill_from(message)
            elif message.id not in self._originals:
                self.messages[message.id] = message
                new_ids.add(message.id)
            ids.append(self._original_id(message.id))

        summary = None if summary_index is None else ids[summary_index]
        if summary in new_ids:  # A compression undoes nothing.
            self._set_branch(self.branch + [listed_id for listed_id in ids if listed_id in new_ids])
            return
        old_ids = [listed_id for listed_id in ids[summary_index:] if listed_id not in new_ids]
        if summary is not None and old_ids[-1] == summary and summary not in self.branch:
            branch = self.branch  # It was rewound to before the turns that the compression kept.
        else:
            branch = self._branch_ending_at(old_ids[-1] if old_ids else None)
        self._set_branch(_insert_new(branch, ids, new_ids))

    def _find_summary(self, listed: list[Message]) -> int | None:
        """Return the index of the list's summary, if any. Its fixed reply counts as part of it."""
        for index, message in enumerate(listed[:3]):
            if not message.looks_like_summary:
                continue
            message.is_summary = True
            original = self._summary_ids.setdefault(message.text, message.id)
            copies = [message]
            if index + 1 < len(listed):
                reply = listed[index + 1]
                if reply.text.startswith(_ACKNOWLEDGEMENT) and not reply.tokens:
                    copies.append(reply)
            for copy in copies:
                if copy.id != original and copy.id not in self.messages:
                    self._originals[copy.id] = original
            return index
        return None

    def _recognise_copies(self, listed: list[Message], from_the_end: bool) -> None:
        """Pair each unknown id with a branch message of the same content, keeping both orders."""
        present = {self._original_id(message.id) for message in listed}
        if "" not in present:  # Every id is known.
            return
        indexes_by_content: dict[tuple[str, ...], list[int]] = {}
        index_by_id = {}
        for index, message_id in enumerate(self.branch):
            if not self.messages[message_id].is_summary:
                index_by_id[message_id] = index
                if message_id not in present:
                    indexes_by_content.setdefault(self.messages[message_id].content_key, []).append(
                        index
                    )
        index = len(self.branch) if from_the_end else -1
        for message in reversed(listed) if from_the_end else listed:
            if known := self._original_id(message.id):
                index = index_by_id.get(known, index)
                continue
            candidates = indexes_by_content.get(message.content_key, [])
            if from_the_end:
                nearest = bisect_left(candidates, index) - 1
            else:
                nearest = bisect_right(candidates, index)
            if 0 <= nearest < len(candidates) and message.id not in self._originals:
                index = candidates[nearest]
                self._originals[message.id] = self.branch[index]

    def _branch_ending_at(self, last: str | None) -> list[str]:
        """Return the branch up to a message, with any after it that a snapshot may omit."""
        if last is not None and last not in self.branch:
            return self._path_to(last)
        end = 0 if last is None else self.branch.index(last) + 1
        omitted = takewhile(
            lambda message_id: self.messages[message_id].may_be_omitted, self.branch[end:]
        )
        return [*self.branch[:end], *omitted]

    def _path_to(self, message_id: str | None) -> list[str]:
        path = []
        while message_id is not None:
            path.append(message_id)
            message_id = self.parents[message_id]
        return path[::-1]

    def _set_branch(self, branch: list[str]) -> None:
        self.branch = list(dict.fromkeys(branch))
        for parent, child in pairwise([None, *self.branch]):
            self.parents[child or ""] = parent


def _insert_new(branch: list[str], listed: list[str], new_ids: set[str]) -> list[str]:
    """Put each new message before the next listed one that the branch has, or else at the end."""
    on_branch = set(branch)
    before: dict[str, list[str]] = {}
    waiting: list[str] = []
    for message_id in listed:
        if message_id in new_ids:
            waiting.append(message_id)
        elif waiting and message_id in on_branch:
            before.setdefault(message_id, []).extend(waiting)
            waiting = []
    merged = []
    for message_id in branch:
        merged += [*before.get(message_id, ()), message_id]
    return merged + waiting
