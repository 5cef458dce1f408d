"""The system's keychain, through keyring, which is imported only when a key is kept there."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial

from fieldterm.errors import FieldtermError
from fieldterm.threads import in_daemon_thread

_SERVICE = "fieldterm"


class Readings:
    """A keychain may ask the person at each read, so each saving of a key is read only once."""

    def __init__(self) -> None:
        self.max_wait_seconds: float | None = None
        """If set, a read is awaited only once, and only this long. A later answer still counts."""
        self._readings: dict[tuple[str, str], Future[str]] = {}
        self._lock = threading.Lock()

    def key(self, name: str, revision: str, retry: bool) -> str:
        """Without `retry`, a refusal is raised again, and the person is not asked again."""
        with self._lock:
            reading = self._readings.get((name, revision))
            is_new = reading is None or (retry and reading.done() and bool(reading.exception()))
            if reading is None or is_new:
                reading = self._readings[name, revision] = in_daemon_thread(partial(read, name))
        if is_new or self.max_wait_seconds is None:
            wait([reading], self.max_wait_seconds)
        if not reading.done():
            raise FieldtermError(f"The keychain has not given the key for {name}. Unlock it.")
        return reading.result()


READINGS = Readings()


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
