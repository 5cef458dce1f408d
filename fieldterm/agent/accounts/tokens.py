"""Gets, keeps and refreshes the OAuth tokens of a named provider. They are saved as keys are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fieldterm.agent.accounts.named import SignIn
from fieldterm.errors import FieldtermError
from fieldterm.folders import config_folder, make_private
from fieldterm.locks import file_lock
from fieldterm.provider_keys import remove_keys, save_keys, saved_keys

if TYPE_CHECKING:
    from authlib.integrations.httpx_client import OAuth2Client

_TIMEOUT_SECONDS = 30


class SignedOutError(FieldtermError):
    """Only a new sign-in will help."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{reason} Sign in with `fieldterm account login {name}`.")


def access_place(name: str) -> str:
    return f"{name}:access"


def refresh_place(name: str) -> str:
    return f"{name}:refresh"


def access_token(name: str) -> str:
    """Return the saved token, or "" if the person has not signed in."""
    return _saved(access_place(name))


def required_token(name: str) -> str:
    if token := access_token(name):
        return token
    raise SignedOutError(name, f"You are not signed in to {name}.")


def save_tokens(name: str, answer: Mapping[str, Any]) -> str:
    """Save what the token endpoint answered, and return the access token."""
    access, refresh = answer.get("access_token"), answer.get("refresh_token")
    if not (isinstance(access, str) and access and access.isascii() and access.isprintable()):
        raise FieldtermError(f"The sign-in server of {name} sent no access token that can be used.")
    if isinstance(refresh, str) and refresh:
        save_keys({refresh_place(name): refresh, access_place(name): access})
    else:  # An earlier one may belong to another account.
        save_keys({access_place(name): access})
        remove_keys([refresh_place(name)])
    return access


def refreshed_token(name: str, sign_in: SignIn, rejected: str) -> str:
    """Return a token to replace the one that the provider has rejected.

    Many servers take a refresh token only once, so all our processes refresh under one lock.
    """
    with file_lock(make_private(config_folder()) / f"sign-in-{name}.lock"):
        current = access_token(name)
        if current and current != rejected:
            return current
        refresh = _saved(refresh_place(name))
        if not refresh:
            raise SignedOutError(name, f"The sign-in to {name} has expired.")
        with oauth_client(name, sign_in) as client:
            answer = client.refresh_token(sign_in.token_url, refresh_token=refresh)
        return save_tokens(name, {"refresh_token": refresh, **answer})


@contextmanager
def oauth_client(name: str, sign_in: SignIn) -> Iterator["OAuth2Client"]:
    """A client whose failures are worded for a person."""
    import httpx2
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.httpx_client import OAuth2Client

    server = f"The sign-in server of {name}"
    try:
        with OAuth2Client(
            sign_in.client_id,
            token_endpoint_auth_method="none",
            code_challenge_method="S256",
            timeout=_TIMEOUT_SECONDS,
        ) as client:
            yield client
    except AuthlibBaseError as error:
        raise SignedOutError(name, f"{server} refused ({error.error}).") from None
    except httpx2.HTTPStatusError as error:
        raise FieldtermError(f"{server} failed ({error.response.status_code}).") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise FieldtermError(f"{server} could not be reached: {error}") from None
    except ValueError:
        raise FieldtermError(f"{server} answered, but not with a token.") from None


def _saved(place: str) -> str:
    return saved_keys(place).get(place, "")
