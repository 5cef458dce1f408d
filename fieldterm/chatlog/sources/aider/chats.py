"""Each run in an Aider history as a chat."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.aider.edits import ReplyEdits, failed_edit
from fieldterm.chatlog.sources.aider.passages import Passage, passages_of, split_runs
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.node_list import NodeList
from fieldterm.chatlog.tool_text import add_result, call_block

_MODEL = re.compile(r"(?:Main model|Models?): (\S+) with \S+ edit format")
_THINKING = re.compile(r"<(thinking-content-[0-9a-f]+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_TOKENS = re.compile(r"(\d[\d,.]{0,15})([kM]?) (sent|received|cache write|cache hit)")
_MULTIPLIERS = {"": 1, "k": 1000, "M": 1_000_000}
_COST = re.compile(r"Cost: \$([\d.]+) (?:message|request)")
_COMMIT = re.compile(r"Commit ([0-9a-f]{7,40}) (.*)")
_MISMATCH = re.compile(r"## SearchReplaceNoExactMatch: (.* lines in (.+))")
_OTHERS_APPLIED = re.compile(r"# The other \d+ SEARCH/REPLACE blocks? were applied")
_SHELL_COMMAND = re.compile(r"(?:!|/run |/test |/(?=git ))(.+)", re.DOTALL)
_QUESTION_COMMAND = re.compile(r"/(?:ask|code|architect|context|help)\s(.+)", re.DOTALL)
_MAX_LINES_AFTER_CONSENT = 20
_PROMPTS_BY_AIDER = ("# Fix any errors below, if possible.", "I ran this command:\n")


def read_history(reading: Reading) -> Iterator[Part]:
    folder = str(reading.path.absolute().parent)
    project = project_of(folder, "aider")
    uses: Counter[str] = Counter()
    for started, lines in split_runs(_lines(reading)):
        passages = passages_of(lines)
        opening = _opening(passages)
        if opening is None:
            continue
        # The folder is left out, so that a moved or cloned project has the same chats.
        key = f"{started}:{opening}"
        uses[key] += 1
        run_id = chat_id("aider", f"{key}:{uses[key]}")
        run = _Run(run_id, _local_time(started))
        for passage in passages:
            run.add(passage)
        info = ChatInfo(
            id=run_id,
            source="aider",
            source_id=run_id,
            name=f"{project}/{run_id[:8]}",
            title=_title_without_prompt(passages),
            project=project,
            folder=folder,
        )
        yield from run.nodes.as_chat(info)


def _lines(reading: Reading) -> Iterator[str]:
    """Yield the lines, but for a last one that is still being written."""
    with reading.path.open("rb") as file:
        for number, line in enumerate(io.TextIOWrapper(open_as_utf8(file), "utf-8", "replace")):
            is_mode_line = number == 0 and line.startswith("-*-")  # It is for an editor.
            if line.endswith(("\n", "  ")) and not is_mode_line:
                yield line.removesuffix("\n")


def _opening(passages: list[Passage]) -> str | None:
    """Return the first line that is particular to a run, or None if nothing happened in it."""
    for author, lines in passages:
        for line in lines:
            if _COMMIT.match(line) or (author != "aider" and line.strip() != "<blank>"):
                return line.strip()
    return None


def _title_without_prompt(passages: list[Passage]) -> str:
    """A run of `aider --commit` has no request from which to take a title."""
    if any(author != "aider" for author, _ in passages):
        return ""
    commits = (_COMMIT.match(line) for _, lines in passages for line in lines)
    return next((commit[2] for commit in commits if commit), "")


def _local_time(started: str) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return max(0.0, datetime.fromisoformat(started).timestamp())
    return 0.0


class _Run:
    def __init__(self, run_id: str, time: float) -> None:
        self.nodes = NodeList(run_id)
        self._time = time
        self._turn = 0
        self._model = ""
        self._prompt = ""
        self._reply: Node | None = None
        self._edits = ReplyEdits("")
        self._new_files: set[str] = set()
        self._open_block: Block | None = None
        """The note or command to which Aider's next lines belong."""
        self._open_lines: list[str] = []

    def add(self, passage: Passage) -> None:
        if passage.author == "aider":
            for index in range(len(passage.lines)):
                self._add_note(passage.lines, index)
            self._close_block()
            return
        self._close_block()
        text = "\n".join(passage.lines).strip("\n")
        if passage.author == "person":
            self._add_prompt(text)
        else:
            self._add_reply(text)

    def _add_node(self, *blocks: Block) -> Node:
        self._close_block()
        is_by_model = any(block.kind in ("reply", "thinking") for block in blocks)
        key = f"{self._turn}:{'reply' if is_by_model else blocks[0].kind}"
        return self.nodes.add(key, list(blocks), self._time, self._model if is_by_model else "")

    def _add_prompt(self, text: str) -> None:
        question = _QUESTION_COMMAND.match(self._prompt)
        is_echo = question is not None and question[1].strip() == text.strip()
        self._prompt = text
        if is_echo or text.strip() in ("", "<blank>"):
            return
        self._turn += 1
        self._add_node(Block("context" if text.startswith(_PROMPTS_BY_AIDER) else "user", text))
        if command := _SHELL_COMMAND.match(text):
            self._start_command(command[1].strip())

    def _add_reply(self, text: str) -> None:
        blocks = [Block("thinking", found[2].strip()) for found in _THINKING.finditer(text)]
        reply = _THINKING.sub("", text).strip()
        if blocks := [block for block in (*blocks, Block("reply", reply)) if block.body]:
            self._reply = self._add_node(*blocks)
        self._edits = ReplyEdits(reply)
        self._new_files = set()
        self._prompt = ""

    def _add_note(self, lines: list[str], index: int) -> None:
        line = lines[index]
        if line.startswith(("Tokens: ", "Cost: $")) and self._reply:
            self._add_usage(self._reply, line)
        elif line.startswith("Applied edit to "):
            path = line.removeprefix("Applied edit to ").strip()
            self._add_node(self._edits.applied_to(path, path in self._new_files))
        elif commit := _COMMIT.match(line):
            block = call_block("aider_commit", "builds", {"subject": commit[2], "hash": commit[1]})
            add_result(block, line)
            self._add_node(block)
        elif mismatch := _MISMATCH.match(line):
            self._add_node(failed_edit(mismatch[2], mismatch[1]))
        elif _OTHERS_APPLIED.match(line):
            for block in self._edits.applied_despite("\n".join(lines[:index])):
                self._add_node(block)
        elif line.startswith("Running ") and _is_suggested_command(lines, index):
            self._start_command(line.removeprefix("Running "))
        elif line.startswith("^C "):
            self._add_node(Block("status", f"Interrupted: {line}"))
        elif not line.startswith("You can use /undo"):
            if model := _MODEL.match(line):
                self._model = model[1]
            if line.startswith("Create new file?"):
                self._new_files.add(lines[index - 1])
            self._add_line(line)

    def _add_line(self, line: str) -> None:
        if self._open_block is None:
            if not line.strip():
                return
            self._open_block = self._add_node(Block("context")).blocks[0]
        self._open_lines.append(line)

    def _start_command(self, command: str) -> None:
        block = call_block("aider_run", "builds", {"command": command})
        self._add_node(block)
        self._open_block = block

    def _close_block(self) -> None:
        block, text = self._open_block, "\n".join(self._open_lines).rstrip()
        if block and block.tool:
            add_result(block, text)
        elif block:
            block.body = text
        self._open_block, self._open_lines = None, []

    def _add_usage(self, reply: Node, line: str) -> None:
        usage = reply.usage = reply.usage or Usage(reply.id)
        counts = {
            name: as_count(round(as_amount(number.replace(",", "")) * _MULTIPLIERS[unit]))
            for number, unit, name in _TOKENS.findall(line)
        }
        if counts:
            usage.output = counts.get("received", 0)
            usage.cache_read = counts.get("cache hit", 0)
            usage.cache_write = counts.get("cache write", 0)
            usage.input = max(0, counts.get("sent", 0) - usage.cache_write)
        if cost := _COST.search(line):
            usage.cost = as_amount(cost[1])


def _is_suggested_command(lines: list[str], index: int) -> bool:
    above = lines[max(0, index - _MAX_LINES_AFTER_CONSENT) : index]
    return any(line.startswith("Run shell command") for line in above)
