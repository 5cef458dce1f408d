"""Sorting a log, in which all chats are mixed and the newest record is first, into chats."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.gemini_web import html_log
from fieldterm.chatlog.sources.gemini_web.activity import Activity, from_json
from fieldterm.chatlog.sources.gemini_web.replies import convert_reply
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments, attachment_note
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.exports import conversations_in
from fieldterm.chatlog.sources.shared.input_files import READ_ERRORS, InputFile, describe_read_error
from fieldterm.chatlog.sources.shared.message_tree import Message, chat_of, web_chat_info
from fieldterm.chatlog.titles import TitleFinder

_PROMPT_LABEL = re.compile(
    r"\s*(?:Prompted|Branched|Asked|Said|Wysłano zapytanie:|送信したメッセージ:|Sorulan istem:"
    r"|Eingegebener Prompt:)(?:\s|\Z)"
)
_OTHER_LABEL = re.compile(r"\s*(?:Created|Selected|Cleared|Used|Gave|Provided)\s")


def read_log(log: InputFile, attachments: Attachments, reading: Reading) -> Iterator[Part]:
    # No chat is whole until the log ends, so the records wait on disk and not in memory.
    with tempfile.TemporaryFile() as waiting:
        spans: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for activity in _activities(log, reading):
            if "Gemini" not in activity.product and "Bard" not in activity.product:
                reading.unknown["activity in another product"] += 1
            elif not _is_turn(activity):
                reading.unknown["activity that is not a prompt"] += 1
            else:
                start = waiting.tell()
                length = waiting.write(msgspec.msgpack.encode(activity))
                spans[activity.chat or _id_without_link(activity)].append((start, length))
        for source_id, chat_spans in spans.items():
            turns = []
            for start, length in reversed(chat_spans):
                waiting.seek(start)
                turns.append(msgspec.msgpack.decode(waiting.read(length), type=Activity))
            messages = _messages(source_id, turns, log, attachments, reading)
            info = web_chat_info("gemini-web", source_id, _title(messages))
            yield from chat_of(info, messages, reading)


def _title(messages: list[Message]) -> str:
    """The archive would use the first turn that it stored, which in a cut log is a late one."""
    finder = TitleFinder()
    for message in messages:
        for block in message.blocks:
            finder.add(block)
    return finder.title


def _activities(log: InputFile, reading: Reading) -> Iterator[Activity]:
    def report(problem: str) -> None:
        reading.skipped.append(f"{log.name}: {problem}" if log.zip_entry else problem)

    if not log.head().lstrip().startswith(b"<"):
        for _, record in conversations_in([log], "title", reading):
            yield from_json(record)
        return
    try:
        with log.open() as stream:
            for activity in html_log.activities_in(open_as_utf8(stream), report):
                reading.report_bytes(reading.path.stat().st_size * stream.tell() // log.size)
                yield activity
    except READ_ERRORS as error:
        report(describe_read_error(error))


def _is_turn(activity: Activity) -> bool:
    if _PROMPT_LABEL.match(activity.title):
        return True
    if _OTHER_LABEL.match(activity.title):
        return False
    # The label is in a language that we do not know.
    return bool(activity.chat or convert_reply(activity.reply_html)[0])


def _moment(activity: Activity) -> str:
    """Return the time in whole seconds, which is the same in the HTML and the JSON."""
    return str(int(activity.time)) if activity.time else activity.time_text


def _id_without_link(activity: Activity) -> str:
    return short_id(f"{_moment(activity)}:{''.join(activity.title.split())}")


def _messages(
    source_id: str, turns: list[Activity], log: InputFile, files: Attachments, reading: Reading
) -> list[Message]:
    if all(turn.time for turn in turns):
        turns.sort(key=lambda turn: int(turn.time))
    messages = []
    ties: Counter[str] = Counter()
    parent = ""
    for turn in turns:
        if not turn.time:
            reading.unknown["time that cannot be read"] += 1
        label = _PROMPT_LABEL.match(turn.title)
        if not label:
            reading.unknown["label left in a prompt"] += 1
        prompt = Block("user", turn.title[label.end() if label else 0 :].strip())
        blocks = [prompt]
        text, reply_paths = convert_reply(turn.reply_html)
        for name in dict.fromkeys(turn.files):
            if name in reply_paths:
                continue
            if picture := files.picture(log, name, name):
                prompt.images += (picture,)
            else:
                blocks.append(attachment_note(name))
        pictures = tuple(filter(None, (files.picture(log, path, path) for path in reply_paths)))
        if text or pictures:
            blocks.append(Block("reply", text, images=pictures))
        key = f"{source_id}:{_moment(turn)}:{ties[_moment(turn)]}"
        ties[_moment(turn)] += 1
        messages.append(Message(key, parent, blocks, turn.time // 1))
        parent = key
    return messages
