"""The results of a task's calls, which are only in what was sent to the model next."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.cline.common import Json, stream_records
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.work.details import record_reported_status
from fieldterm.chatlog.tool_text import add_result

_HEADING = re.compile(r"^\[([a-z]+_[a-z_]+(?: (?s:.){0,4000}?)?)\] Result:\s*", re.MULTILINE)
_END_OF_RESULTS = re.compile(r"^<environment_details>", re.MULTILINE)
_REFUSALS = ("The user denied this operation", '{"status":"denied"')
_ERROR = re.compile(
    r'The tool execution failed|\{"status":"error"|Unable to apply diff|Error \w+ing '
    r"|No changes needed|<error_details>"
)
_EXIT_STATUS = re.compile(r"exit code:? (\d{1,5})", re.IGNORECASE)


class Result(NamedTuple):
    heading: str
    """The tool and its main argument, or "" if the log does not give them."""
    text: str


@dataclass
class OpenCall:
    """A call whose result has not been seen yet."""

    block: Block
    time: float
    subject: str
    """Its path or command, by which its result can be told from others."""
    may_not_have_run: bool = False
    output: list[str] = field(default_factory=list)

    def finish(self, result: str | None) -> None:
        """Give the block its result. What the person saw is preferred to what the model saw."""
        tool = self.block.tool
        assert tool
        if self.output or result is not None:
            add_result(self.block, "\n".join(self.output) or result or "")
        if not result:
            return
        status = _EXIT_STATUS.search(result[:500].partition("Output:")[0])
        if result.startswith(_REFUSALS):
            tool.failed, tool.cancelled = True, "refused"
        elif _ERROR.match(result):
            tool.failed = True
        elif status and tool.name == "execute_command":
            record_reported_status(tool, int(status[1]))
            tool.failed = int(status[1]) != 0


def finish_calls(calls: list[OpenCall], results: list[Result]) -> None:
    """Pair the calls of one response with the results in the request that followed it."""
    for index, call in enumerate(calls):
        named = [result for result in results if call.subject and call.subject in result.heading]
        if len(results) == len(calls):
            call.finish(results[index].text)
        elif named:
            call.finish(named[0].text)
        elif len(calls) == 1 and results:
            call.finish(results[0].text)
        else:
            call.finish(None if call.may_not_have_run else "")


def results_in(request: str) -> list[Result]:
    parts = _HEADING.split(_END_OF_RESULTS.split(request, maxsplit=1)[0])
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return [Result(heading, text.strip()) for heading, text in pairs]


class ModelHistory:
    """`api_conversation_history.json`, for versions that do not repeat requests on screen."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def request_after(self, time: float) -> tuple[str, list[Result]]:
        """Return the text and the results of the first request at or after a time."""
        index = bisect_left(self._requests, time, key=lambda request: request[0])
        if index == len(self._requests):
            return "", []
        parts = self._requests[index][1]
        text = _text_of(parts)
        results = [
            Result("", _HEADING.sub("", _text_of(part.get("content")), count=1))
            for part in parts
            if part.get("type") == "tool_result"
        ]
        return text, results or results_in(text)

    @cached_property
    def _requests(self) -> list[tuple[float, list[Json]]]:
        path = self._reading.path.with_name("api_conversation_history.json")
        self._reading.companions.append(path)
        if not path.is_file():
            return []
        with path.open("rb") as file:
            requests = [
                (as_time(item.get("ts")), [as_dict(part) for part in as_list(item.get("content"))])
                for item in stream_records(open_as_utf8(file), "role", self._reading)
                if item["role"] == "user" and not item.get("isSummary")
            ]
        return sorted(requests, key=lambda request: request[0])


def _text_of(content: object) -> str:
    texts = (as_text(as_dict(part).get("text")) for part in as_list(content))
    return as_text(content) or "\n".join(filter(None, texts))
