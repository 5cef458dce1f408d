import pytest

from tests.engine.driving import Boxes


@pytest.fixture
def boxes(document):
    connected = Boxes(document)
    yield connected
    connected.client.close()
