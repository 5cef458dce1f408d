import pytest
import tomlkit

from fieldterm.files import write_atomically
from fieldterm.settings import settings_path


@pytest.fixture
def configure():
    return lambda **settings: write_atomically(settings_path(), tomlkit.dumps(settings))
