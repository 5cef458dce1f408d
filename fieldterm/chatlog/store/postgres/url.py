"""Reads a database's URL, and writes it without its secrets."""

from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from fieldterm.errors import FieldtermError

_SECRETS = (
    "password",
    "sslpassword",
    "oauth_client_secret",
    "scram_client_key",
    "scram_server_key",
)
_BAD_URL = (
    "That is not a PostgreSQL URL. It should look like postgresql://USER@HOST/DATABASE."
    " In a password, write @ as %40, / as %2F and % as %25, or put the password in ~/.pgpass."
)


def parameters(url: str) -> dict[str, str]:
    """libpq's parameters, from a URL or from `key=value` pairs."""
    try:
        found = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        raise FieldtermError(_BAD_URL) from None  # libpq's message quotes the URL.
    # libpq takes the rest of a password that has a bare @ or / for the host, port or database.
    hosts = [host for host in found.get("host", "").split(",") if not host.startswith("/")]
    ports = found.get("port", "").replace(",", "")
    if (
        not url.strip()
        or "@" in "".join(hosts) + found.get("dbname", "")
        or (ports and not ports.isdecimal())
    ):
        raise FieldtermError(_BAD_URL)
    return found


def has_password(url: str) -> bool:
    return any(name in _SECRETS for name in parameters(url))


def without_password(url: str) -> str:
    """A URL for the same database, which is safe to store and to show."""
    rest = {name: value for name, value in parameters(url).items() if name not in _SECRETS}
    user = f"{quote(rest.pop('user'), safe='')}@" if "user" in rest else ""
    address = ""
    if "host" in rest and quote(rest["host"], safe="") == rest["host"]:
        address = rest.pop("host")
        if rest.get("port", "").isdecimal():
            address += f":{rest.pop('port')}"
    database = quote(rest.pop("dbname", ""), safe="")
    query = f"?{urlencode(rest, safe='/', quote_via=quote)}" if rest else ""
    return f"postgresql://{user}{address}/{database}{query}"
