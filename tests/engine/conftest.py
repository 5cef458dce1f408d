import pytest

from tests.engine.helpers import BoxDriver


@pytest.fixture
def boxes(document):
    connected = BoxDriver(document)
    yield connected
    connected.client.close()
