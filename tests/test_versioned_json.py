import pytest
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.versioned_json import CAN_BE_DELETED, read_versioned


class Tides(Struct):
    version: int
    ports: list[str]


def read(folder, data):
    path = folder / "tides.json"
    path.write_bytes(data)
    return read_versioned(path, Tides, 2, CAN_BE_DELETED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_an_editor_saved_it(tmp_path, encoding):
    text = '{"version": 1,\r\n"ports": ["Sète"]}'
    assert read(tmp_path, text.encode(encoding)) == Tides(1, ["Sète"])


def test_a_later_version_of_another_shape_is_not_called_damaged(tmp_path):
    with pytest.raises(FieldtermError, match="newer fieldterm: it has version 3") as refusal:
        read(tmp_path, b'{"version": 3, "ports": {"Brest": 6}}')
    assert CAN_BE_DELETED not in str(refusal.value)


@pytest.mark.parametrize("data", [b"", b"[]", b'{"version": 2}', b'{"a":' * 100_000], ids=len)
def test_a_damaged_file_is_named_with_the_advice(tmp_path, data):
    with pytest.raises(FieldtermError, match=r"tides\.json is damaged .* Delete it"):
        read(tmp_path, data)
