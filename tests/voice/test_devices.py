"""Choosing between a GPU and the CPU. The GPU is faked; on the CPU, the model is real."""

import pytest

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings
from fieldterm.voice import speech_model
from tests.voice.support import speak

NO_CUBLAS = "Library libcublas.so.12 is not found or cannot be loaded"


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr("ctranslate2.get_cuda_device_count", lambda: 1)


@pytest.fixture
def gpu(driver, whisper, monkeypatch):
    """Call it with the step at which the GPU fails. It returns the devices that get loaded."""
    from faster_whisper import WhisperModel

    def failing_at(step):
        devices = []

        class Model(WhisperModel):
            def __init__(self, folder, device, compute_type):
                devices.append(device)
                self.on_gpu = device == "cuda"
                if self.on_gpu and step == "loading":
                    raise RuntimeError("CUDA failed with error out of memory")
                super().__init__(folder, "cpu", compute_type="int8")

            def encode(self, features):
                if self.on_gpu and step == "encoding":
                    raise RuntimeError(NO_CUBLAS)
                return super().encode(features)

        monkeypatch.setattr("faster_whisper.WhisperModel", Model)
        return devices

    return failing_at


@pytest.mark.parametrize(
    ("step", "devices"),
    [("loading", ["cuda", "cpu"]), ("encoding", ["cuda", "cpu"]), ("none", ["cuda"])],
)
def test_the_cpu_takes_over_only_if_the_gpu_fails(run, gpu, tmp_path, step, devices):
    loaded = gpu(step)
    assert "latest messages" in run("transcribe", speak(tmp_path / "speech.wav")).out
    assert loaded == devices


def test_a_gpu_that_was_asked_for_fails_before_anyone_speaks(gpu, whisper):
    gpu("encoding")
    with pytest.raises(FieldtermError, match=r'libcublas.*voice_device = "cpu"'):
        speech_model.Whisper(whisper, Settings(voice_device="cuda"))


def test_the_large_model_is_chosen_only_with_cublas(driver, monkeypatch):
    def missing(name):
        raise OSError(f"{name}: cannot open shared object file")

    monkeypatch.setattr("ctypes.CDLL", missing)
    assert speech_model.model_name(Settings()) == "small.en"
    monkeypatch.setattr("ctypes.CDLL", lambda name: object())
    assert speech_model.model_name(Settings()) == "large-v3-turbo"
