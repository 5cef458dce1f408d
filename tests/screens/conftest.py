import pytest

from fieldterm.demo import install_demo


@pytest.fixture
def demo(archive):
    install_demo(archive)
    return archive
