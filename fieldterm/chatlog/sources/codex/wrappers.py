"""The text that Codex and its apps put around a request or a reply, or send in place of one."""

import re

from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep

QUESTION_REPLY = "<send_user_message_question_reply>"
_NOTICES = (
    "<heartbeat>",
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes ",
    "Warning: Your account was flagged for potentially high-risk ",
    "Another language model started to solve this problem and produced a summary ",
)
_BROWSER, _BROWSER_END = "<in-app-browser-context", "</in-app-browser-context>"
_FILE_LISTS = ("# Files mentioned by the user:", "# Files pasted by the user:")
_OPENINGS = (
    *_FILE_LISTS, _BROWSER, "# Context from my IDE setup:", "## Referenced chats with Codex:",
    "## My request",
)  # fmt: skip
_REQUEST_HEADING = re.compile(r"## My request(?: for Codex)?:")
_CITATION, _CITATION_END = "<oai-mem-citation>", "</oai-mem-citation>"
_DIRECTIVE = re.compile(r"::(?:git-[a-z-]+|inbox-item|archive(?:-thread)?)\{.*\}")


def split_request(text: str) -> tuple[str, str]:
    """Return the typed text and the wrapper around it, either of which may be empty."""
    if text.startswith(_NOTICES):
        return "", text
    if text.startswith(QUESTION_REPLY) and (answers := _answers(text)):
        return answers, text
    if text.startswith(_OPENINGS) and (heading := _REQUEST_HEADING.search(text)):
        return text[heading.end() :].strip(), text[: heading.start()].strip()
    if text.startswith(_BROWSER) and _BROWSER_END in text:
        wrapper, _, typed = text.partition(_BROWSER_END)
        return typed.strip(), wrapper + _BROWSER_END
    if text.startswith(_FILE_LISTS):
        return "", text
    return text, ""


def without_markup(reply: str) -> str:
    """Remove the memory citations and app directives that may end a reply."""
    if reply.endswith(_CITATION_END) and _CITATION in reply:
        reply = reply.rpartition(_CITATION)[0].rstrip()
    if not reply.endswith("}"):
        return reply
    lines = reply.split("\n")
    while lines and (not lines[-1].strip() or _DIRECTIVE.fullmatch(lines[-1].strip())):
        lines.pop()
    return "\n".join(lines)


def _answers(text: str) -> str:
    listed = decode_or_keep(text.removeprefix(QUESTION_REPLY).rpartition("</")[0])
    answers = (as_text(as_dict(item).get("answer")).strip() for item in as_list(listed))
    return "\n".join(filter(None, answers))
