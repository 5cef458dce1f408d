import pytest

from fieldterm.lenses.library import Library
from tests.lenses.documents import KITE, Documents


@pytest.fixture
def documents(archive, tmp_path):
    return Documents(archive, tmp_path / "documents")


@pytest.fixture
def library(archive):
    return Library(archive)


@pytest.fixture
def kites(documents, library):
    documents.write("kites", *KITE)
    return library.open_chat("kites")
