"""Removing secrets from text. Archive text that leaves the machine goes through a `Redactor`."""

from fieldterm.chatlog.redaction.known_secrets import KnownSecrets, secrets_in_environment
from fieldterm.chatlog.redaction.redactor import Redactor
from fieldterm.chatlog.redaction.values import REDACTED

__all__ = ["REDACTED", "KnownSecrets", "Redactor", "secrets_in_environment"]
