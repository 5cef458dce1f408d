import queue
import threading

import numpy as np
import pytest

from fieldterm.compute import Depth, DepthWorker
from tests.compute import stub_models


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.onnx").write_bytes(stub_models.model_bytes(stub_models.DEPTH))
    return tmp_path


def halves(left, right):
    return np.repeat([[left, right]], 7, axis=1).repeat(14, axis=0).astype(np.uint8)


def test_the_window_follows_the_frames_slowly(model):
    depth = Depth(14, 14, adaptation=0.25, model=model)
    assert depth.infer(halves(0, 100))[0, [0, -1]].tolist() == [0, 1]
    first = np.array(depth.raw_range)
    assert depth.window == depth.raw_range
    # The window is now from 10 to 125 of the picture's levels.
    assert depth.infer(halves(40, 200))[0, [0, -1]] == pytest.approx([30 / 115, 1], abs=1e-5)
    assert depth.window == pytest.approx(0.75 * first + 0.25 * np.array(depth.raw_range))
    depth.reset()
    depth.invert = True
    assert depth.infer(halves(40, 200))[0, [0, -1]].tolist() == [1, 0]
    assert (Depth(14, 14, model=model).infer(halves(9, 9)) == 0.5).all()


def test_bad_settings_and_models_are_named(model):
    with pytest.raises(ValueError, match="height must be a multiple of 14, such as 252 or 266"):
        Depth(height=256, model=model)
    with pytest.raises(ValueError, match="adaptation must be from 0 to 1"):
        Depth(adaptation=2, model=model)
    with pytest.raises(ValueError, match="has the wrong hash"):
        Depth(model=model, sha256="0" * 64)
    (model / "other.onnx").write_bytes(stub_models.model_bytes(stub_models.CLIP_VISION))
    with pytest.raises(ValueError, match=r"not a depth model.*gives image_embeds"):
        Depth(model=model / "other.onnx").infer(halves(0, 1))


class SlowDepth:
    """Finishes a frame only when the test says so."""

    def __init__(self):
        self.started, self.may_finish = queue.Queue(), threading.Semaphore(0)

    def infer(self, frame):
        self.thread = threading.current_thread()
        self.started.put(frame[0])
        self.may_finish.acquire(timeout=30)
        if frame[0] < 0:
            raise ValueError("a bad frame")
        return frame


def test_the_worker_drops_frames_that_wait_and_outlives_an_error():
    slow, frame = SlowDepth(), np.zeros(1)
    with DepthWorker(slow) as worker:
        worker.submit(frame - 1)
        assert slow.started.get(timeout=30) == -1
        for frame[0] in (1, 2, 3):
            worker.submit(frame)
        frame[0] = 4  # A camera uses its buffer again.
        assert worker.consume() == (None, False)
        slow.may_finish.release(2)
        newest, is_new = worker.consume(timeout=30)
        assert (newest, is_new) == (3, True)
        newest[0] = 9
        assert worker.consume() == (3, False)
        assert (worker.submitted, worker.inferred, worker.dropped) == (4, 1, 2)
        assert str(worker.last_error) == "a bad frame"
    slow.thread.join(30)
    assert not slow.thread.is_alive()
    with pytest.raises(ValueError, match="closed"):
        worker.submit(frame)
