import io
import sys

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked, PasswordDeleteError


class MemoryKeychain(KeyringBackend):
    priority = 0

    def __init__(self):
        super().__init__()
        self.entries, self.is_locked, self.reads = {}, False, 0

    def _unlocked_entries(self):
        if self.is_locked:
            raise KeyringLocked("it is locked")
        return self.entries

    def get_password(self, service, username):
        self.reads += 1
        return self._unlocked_entries().get((service, username))

    def set_password(self, service, username, password):
        self._unlocked_entries()[service, username] = password

    def delete_password(self, service, username):
        if self._unlocked_entries().pop((service, username), None) is None:
            raise PasswordDeleteError("no such entry")


@pytest.fixture(autouse=True)
def keychain(monkeypatch):
    """Takes the place of the system's, which keyring then never looks for."""
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := MemoryKeychain())
    return backend


@pytest.fixture
def save(run, monkeypatch):
    """Runs `fieldterm account key NAME` with these bytes piped in."""

    def save(name, piped):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        return run("account", "key", name)

    return save
