"""Failures that a person can act on."""


class FieldtermError(Exception):
    """A failure or refusal whose message names the cause and is shown as it is."""


class NotFoundError(FieldtermError):
    """No chat, lens or block goes by that name."""


class AmbiguousNameError(FieldtermError):
    """Several things go by that name; the message lists them."""


def describe(error: BaseException) -> str:
    """One line for a person, whatever was raised."""
    if isinstance(error, FieldtermError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
