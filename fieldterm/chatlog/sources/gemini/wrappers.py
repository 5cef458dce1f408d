"""The text that Gemini CLI puts around what a person typed, or writes for either side."""

import re

_NOTICES = (
    "System: Please continue.",
    "System: Potential loop detected.",
    "This is the Gemini CLI. We are setting up the context for our chat.",
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
    "Background execution update:\n<background_output>",
    "User has manually exited Plan Mode.",
    "- **Workspace Directories:**",
    "<loaded_context>",
)
FIXED_REPLIES = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_SHELL = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\n"
    r"This produced the following result:\n```\n(.*)",
    re.DOTALL,
)
_STEERING = re.compile(
    r"(User (?:steering update|hints):)\n<user_input>\n(.*?)\n</user_input>(.*)", re.DOTALL
)
_ESCAPE = re.compile(r"\\(?=\])|(?<=<)\\(?=/)")


def split_steering(text: str) -> tuple[str, str] | None:
    """Return the typed text and its wrapper, if this is a message typed during a turn."""
    if match := _STEERING.match(text):
        return _ESCAPE.sub("", match[2]), f"{match[1]}{match[3]}".strip()
    return None


def split_request(text: str) -> tuple[str, str]:
    """Return the typed text and the wrapper around it, either of which may be empty."""
    if text.startswith(_NOTICES):
        return "", text
    if command := _SHELL.match(text):
        return f"!{command[1]}", command[2].removesuffix("```").strip()
    return split_steering(text) or (text, "")
