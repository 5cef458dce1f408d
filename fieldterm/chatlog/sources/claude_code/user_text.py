"""Separating what a person typed from what Claude Code added to their messages."""

import re

_INJECTED_OPENINGS = (
    "<local-command-stdout>", "<local-command-stderr>", "<local-command-caveat>", "Caveat:",
    "<bash-stdout>", "<bash-stderr>", "<task-notification>", "<system-reminder>",
    "<ide_opened_file>", "<ide_selection>", "<teammate-message", "[Request interrupted by user",
    "Base directory for",
)  # fmt: skip
# Messages from the program that look like requests, since they have no flag and no wrapper.
_PROGRAM_MESSAGE = re.compile(
    r"<(?:(?:agent|bash)-notification|[a-z-]+-hook|cross-session-message|channel source=)"
    r"|Operation stopped by hook:|\w+ hook feedback:|\w+ operation blocked by hook:"
    r"|Unknown (?:skill|slash command): "
    r"|This session is being continued from a previous conversation"
)
_PLAN_HANDOVER = "Implement the following plan:"
_LEADING_WRAPPER = re.compile(r"<(ide_opened_file|ide_selection|system-reminder)>.*?</\1>\s*", re.S)
_COMMAND_PART = re.compile(
    r"<command-(name|message|args)>((?:(?!<command-\1>).)*?)</command-\1>", re.S
)
_SHELL_INPUT = re.compile(r"<bash-input>(.*)</bash-input>", re.S)
_OUTPUT_TAG = re.compile(r"</?(?:local-command-(?:stdout|stderr|caveat)|bash-std(?:out|err))>")


def split_user_text(text: str) -> tuple[str, str]:
    """Return the injected text and the typed text, either of which may be empty."""
    text = text.strip()
    typed_start = 0
    while wrapper := _LEADING_WRAPPER.match(text, typed_start):
        typed_start = wrapper.end()
    injected, typed = text[:typed_start], text[typed_start:]
    if typed.startswith(_INJECTED_OPENINGS):
        return without_output_tags(text), ""
    if typed.endswith("</system-reminder>"):
        reminder_start = typed.find("\n<system-reminder>")
        if reminder_start > 0:
            injected += typed[reminder_start:]
            typed = typed[:reminder_start].rstrip()
    return injected.strip(), _as_typed(typed)


def typed_text(text: str) -> str:
    """Return only what the person typed, or "" if the program wrote it all."""
    _, typed = split_user_text(text)
    return "" if is_program_message(typed) else typed


def is_program_message(text: str) -> bool:
    return bool(_PROGRAM_MESSAGE.match(text))


def is_command(text: str) -> bool:
    return text.startswith(("/", "!"))


def is_plan_handover(text: str) -> bool:
    """Whether this is the request made by accepting a plan with a cleared context."""
    return text.startswith(_PLAN_HANDOVER)


def without_output_tags(text: str) -> str:
    return _OUTPUT_TAG.sub("", text).strip()


def _as_typed(text: str) -> str:
    """Turn the tags that record a slash command or a shell command back into that command."""
    if text.startswith("<command-") and (parts := dict(_COMMAND_PART.findall(text))):
        name = (parts.get("name") or parts.get("message", "")).strip().removeprefix("/")
        return f"/{name} {parts.get('args', '').strip()}".strip()
    if shell := _SHELL_INPUT.fullmatch(text):
        return f"!{shell[1]}"
    return text
