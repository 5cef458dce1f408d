"""The text that Gemini CLI puts around what a person typed, or sends in the name of either side."""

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


def steering(text: str) -> tuple[str, str] | None:
    """`(typed, wrapper)`, if the text carries a message that was typed during a turn."""
    if found := _STEERING.match(text):
        return _ESCAPE.sub("", found[2]), f"{found[1]}{found[3]}".strip()
    return None


def split_request(text: str) -> tuple[str, str]:
    """`(typed, wrapper)`; either may be empty."""
    if text.startswith(_NOTICES):
        return "", text
    if ran := _SHELL.match(text):
        return f"!{ran[1]}", ran[2].removesuffix("```").strip()
    return steering(text) or (text, "")
