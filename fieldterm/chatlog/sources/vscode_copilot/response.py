"""A response as VS Code showed it, which has the text but little of each call."""

import re
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.copilot_cli.tools import record_status, tool_block
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.sources.shared.vscode import path_of_uri
from fieldterm.chatlog.tool_text import add_result

_DISPLAY_ONLY = {
    "codeblockUri", "undoStop", "prepareToolInvocation", "progressTaskSerialized", "progressTask",
    "progressMessage", "mcpServersStarting", "command", "treeData", "extensions", "hook",
    "elicitation", "elicitationSerialized", "autoModeResolution", "multiDiffData", "workspaceEdit",
    "notebookEditGroup", "clearToPreviousToolInvocation", "pullRequest",
}  # fmt: skip
_INTERNAL_TOOLS = ("vscode_editFile_internal", "vscode_fetchWebPage_internal")
_DENIED, _SKIPPED = 0, 5
_EMPTY_FENCE = re.compile(r"^(`{3,})\w*\n\s*\1$", re.MULTILINE)
_OPEN_FENCE = re.compile(r"^`{3,}\w*\s*\Z", re.MULTILINE)
_FIRST_FENCE = re.compile(r"\A\s*`{3,}$", re.MULTILINE)
_BARE_LINK = re.compile(r"\[\]\(([^)\s]+)\)")


class Shown(NamedTuple):
    role: Literal["text", "thinking", "call", "sub-agent call", "edit", "note", "answer"]
    block: Block


def shown_items(response: object, reading: Reading) -> list[Shown]:
    """Return the response's items in order. Neighbouring pieces of text make one reply."""
    items: list[Shown] = []
    text = ""
    is_in_edit_fence = False
    for part in as_list(response) or [response]:
        fields = as_dict(part)
        kind = as_text(fields.get("kind"))
        if kind == "inlineReference":
            text += _reference(fields)
        elif kind in ("", "markdownContent", "markdownVuln"):
            piece = _markdown(fields.get("content") or part)
            if is_in_edit_fence and piece.strip():
                piece, is_in_edit_fence = _FIRST_FENCE.sub("", piece), False
            text += piece
        elif kind == "codeblockUri" and fields.get("isEdit"):  # Its fence has no code in it.
            text, is_in_edit_fence = _OPEN_FENCE.sub("", text), True
        elif item := _item(kind, fields, reading):
            items += [*_reply(text), item]
            text = ""
    return items + _reply(text)


def _reply(text: str) -> list[Shown]:
    text = _EMPTY_FENCE.sub("", text).strip()
    return [Shown("text", Block("reply", text))] if text.strip("`\n") else []


def _markdown(value: object) -> str:
    return as_text(value) or as_text(as_dict(value).get("value"))


def _reference(part: dict[str, Any]) -> str:
    target = as_dict(part.get("inlineReference"))
    name = as_text(part.get("name") or target.get("name"))
    name = name or PurePosixPath(path_of_uri(target.get("uri") or target)).name
    return f"`{name}`" if name else ""


def _item(kind: str, part: dict[str, Any], reading: Reading) -> Shown | None:
    if kind == "thinking":
        text = thinking_text(part.get("value"))
        return Shown("thinking", Block("thinking", text)) if text else None
    if kind in ("toolInvocationSerialized", "toolInvocation"):
        if part.get("toolId") in _INTERNAL_TOOLS:
            return None
        return Shown("sub-agent call" if part.get("subAgentInvocationId") else "call", _call(part))
    if kind == "textEditGroup":
        return _edit(part)
    if kind == "questionCarousel":
        return _answers(part)
    if kind in ("warning", "info", "confirmation"):
        text = _markdown(part.get("content") or part.get("title")).strip()
        return Shown("note", Block("status", text)) if text else None
    if kind not in _DISPLAY_ONLY:
        reading.unknown[f"response part {kind}"] += 1
    return None


def thinking_text(value: object) -> str:
    return "".join(map(as_text, as_list(value) or [value])).strip()


def _call(part: dict[str, Any]) -> Block:
    specific, details = as_dict(part.get("toolSpecificData")), as_dict(part.get("resultDetails"))
    if specific.get("kind") == "terminal":
        line = as_dict(specific.get("commandLine"))
        command = line.get("userEdited") or line.get("original") or specific.get("command")
        block = tool_block("run_in_terminal", {"command": as_text(command)})
        result = as_text(as_dict(specific.get("terminalCommandOutput")).get("text"))
        record_status(block, as_dict(specific.get("terminalCommandState")).get("exitCode"))
    else:
        message = _markdown(part.get("pastTenseMessage") or part.get("invocationMessage"))
        message = _BARE_LINK.sub(lambda link: path_of_uri(link[1]), message)
        arguments = json_object(as_text(details.get("input"))) or as_dict(specific.get("rawInput"))
        block = tool_block(as_text(part.get("toolId")), arguments or message)
        outputs = map(as_dict, as_list(details.get("output")))
        texts = [as_text(output.get("value")) for output in outputs if output.get("isText", True)]
        result = "\n".join(texts) or as_text(specific.get("result"))
    assert block.tool
    confirmation = part.get("isConfirmed")
    if confirmation is False or as_dict(confirmation).get("type") in (_DENIED, _SKIPPED):
        block.tool.failed, block.tool.cancelled = True, "refused"
    elif details.get("isError"):
        block.tool.failed = True
    if result or part.get("isComplete"):
        add_result(block, result)
    return block


def _edit(part: dict[str, Any]) -> Shown | None:
    """The part has the text that was put into a file, but not the text that it replaced."""
    edits = [as_dict(edit) for group in as_list(part.get("edits")) for edit in as_list(group)]
    path = path_of_uri(part.get("uri"))
    if not (edits and path):
        return None
    pieces = [as_text(edit.get("text")).strip("\r\n") for edit in edits]
    block = tool_block("textEditGroup", {"filePath": path, "code": "\n".join(filter(None, pieces))})
    if part.get("done") is not False:
        add_result(block, "")
    return Shown("edit", block)


def _answers(part: dict[str, Any]) -> Shown | None:
    if part.get("autoReply"):
        return None
    texts = []
    for answer in as_dict(part.get("data")).values():
        fields = as_dict(answer)
        texts += [answer, fields.get("selectedValue"), *as_list(fields.get("selectedValues"))]
        texts.append(fields.get("freeformValue"))
    text = "\n".join(filter(None, map(as_text, texts)))
    return Shown("answer", Block("user", text)) if text else None
