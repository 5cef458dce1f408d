"""The system's keychain, through keyring, which is imported only when a key is kept there."""

from collections.abc import Iterator
from contextlib import contextmanager

from fieldterm.errors import FieldtermError

_SERVICE = "fieldterm"


def read(name: str) -> str:
    """Return an entry's secret, or "" if the person has removed the entry."""
    import keyring

    with _explained_errors(f"read the key for {name} from"):
        return keyring.get_password(_SERVICE, name) or ""


def write(name: str, secret: str) -> None:
    import keyring

    with _explained_errors(f"save the key for {name} in"):
        keyring.set_password(_SERVICE, name, secret)
        was_kept = keyring.get_password(_SERVICE, name) == secret
    if not was_kept:  # keyring's null back end accepts everything and keeps nothing.
        raise FieldtermError(f"The keychain did not keep the key for {name}. Is keyring disabled?")


def remove(name: str) -> None:
    import keyring

    with _explained_errors(f"remove the key for {name} from"):
        if keyring.get_password(_SERVICE, name) is not None:
            keyring.delete_password(_SERVICE, name)


@contextmanager
def _explained_errors(action: str) -> Iterator[None]:
    from keyring.errors import NoKeyringError

    try:
        yield
    except NoKeyringError:
        raise FieldtermError(
            f"Could not {action} the keychain, because this session has none."
            ' With `key_store = "file"`, keys are saved in keys.toml.'
        ) from None
    except Exception as error:  # Back ends let their own libraries' errors through.
        raise FieldtermError(f"Could not {action} the keychain: {error}") from None
