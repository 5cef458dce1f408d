import hashlib

import pytest

from fieldterm.compute.onnx_sessions import SessionCache
from tests.compute import stub_models


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.onnx").write_bytes(stub_models.model_bytes(stub_models.DEPTH))
    return tmp_path / "a.onnx"


def test_sessions_are_kept_by_file_provider_and_threads(path):
    sessions = SessionCache()
    first = sessions.open(path)
    assert sessions.open(str(path), provider="cpu") is first
    options = sessions.open(path, threads=2, inter_threads=1).get_session_options()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (2, 1)
    rows = [(row["provider"], row["threads"]) for row in sessions.loaded()]
    assert rows == [("CPUExecutionProvider", 0), ("CPUExecutionProvider", 2)]

    assert sessions.evict(path.with_name("b.onnx")) == 0
    assert sessions.evict(path) == 2
    assert sessions.open(path) is not first
    path.write_bytes(stub_models.model_bytes(stub_models.CLIP_VISION))
    assert sessions.open(path).get_outputs()[0].name == "image_embeds"
    assert sessions.evict() == 1

    for count in (*range(8), 0, 8):
        sessions.open(path, threads=1, inter_threads=count)
    assert [row["inter_threads"] for row in sessions.loaded()] == [2, 3, 4, 5, 6, 7, 0, 8]


def test_a_wrong_hash_or_provider_is_refused_even_for_a_loaded_file(path):
    sessions, right = SessionCache(), hashlib.sha256(path.read_bytes()).hexdigest()
    assert sessions.open(path, sha256=right.upper()) is sessions.open(path)
    with pytest.raises(ValueError, match=f"wrong hash: its SHA-256 is {right}, not 0000"):
        sessions.open(path, sha256="0" * 64)
    with pytest.raises(ValueError, match="64 hexadecimal digits"):
        sessions.open(path, sha256="")
    with pytest.raises(ValueError, match=r"no provider 'abacus'.*cpu"):
        sessions.open(path, provider="abacus")
