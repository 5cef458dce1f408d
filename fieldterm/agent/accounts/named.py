"""Reads a named provider's table in the settings."""

import ipaddress
import re
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings

# With no underscore, dot or colon, a name is never taken for a host or for a numbered key.
_NAME = re.compile("[a-z][a-z0-9-]*")


class SignIn(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An OAuth client that is registered with the provider, and has no secret."""

    authorize_url: str
    token_url: str
    client_id: Annotated[str, Meta(min_length=1)]
    scopes: list[str] = []
    port: Annotated[int, Meta(ge=0, le=65_535)] = 0
    """The port to which the browser returns. 0 takes any that is free."""


class NamedProvider(Struct, forbid_unknown_fields=True):
    api: Annotated[str, Meta(pattern=r"^\w+$")] = "openai"
    """The built-in provider whose protocol it speaks."""
    api_base: str = ""
    key_variable: str = ""
    sign_in: SignIn | None = None


def read_provider(settings: Settings, name: str) -> NamedProvider:
    where = f"providers.{name} in the settings"
    if not _NAME.fullmatch(name):
        raise FieldtermError(f"{where}: a name has only small letters, digits and hyphens.")
    try:
        provider = msgspec.convert(settings.providers[name], NamedProvider)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"{where}: {error}") from None
    if sign_in := provider.sign_in:
        if provider.api != "openai":
            raise FieldtermError(f'{where}: sign_in works only with `api = "openai"`.')
        urls = {
            "api_base": provider.api_base,
            "authorize_url": sign_in.authorize_url,
            "token_url": sign_in.token_url,
        }
        for field, url in urls.items():
            if not is_safe_for_tokens(url):
                raise FieldtermError(f"{where}: {field} must be HTTPS, or on this machine.")
    return provider


def shadowing_problem(name: str) -> str:
    return f"providers.{name} in the settings has a built-in provider's name. Choose another."


def is_safe_for_tokens(url: str) -> bool:
    """Whether what is sent to this address is hidden from the network."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    if parts.scheme == "https":
        return bool(parts.hostname)
    return parts.scheme == "http" and is_loopback(parts.hostname or "")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
