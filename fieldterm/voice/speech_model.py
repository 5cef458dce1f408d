"""Choosing, finding, downloading and running a Whisper model. The app never imports this."""

import ctypes
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldterm.errors import FieldtermError, describe
from fieldterm.logs import logger
from fieldterm.settings import Settings
from fieldterm.voice.clip import Draft
from fieldterm.voice.messages import SAMPLE_RATE

_NEEDED_FILES = ("model.bin", "config.json", "tokenizer.json")
_VAD_PARAMETERS = {"min_silence_duration_ms": 1000, "min_speech_duration_ms": 150}
# A draft's window. With less silence after the speech, the model tends to repeat itself.
_MIN_WINDOW_SECONDS = 10
_WINDOW_MARGIN_SECONDS = 3
_MAX_TOKENS_PER_SECOND = 10
_MIN_SURE_LOG_PROBABILITY = -0.5
_MAX_SURE_COMPRESSION = 1.6
_CUBLAS = "libcublas.so.12"


def device_of(settings: Settings) -> str:
    """Return the device to try first."""
    if settings.voice_device != "auto":
        return settings.voice_device
    import ctranslate2

    return "cuda" if ctranslate2.get_cuda_device_count() else "cpu"


def model_name(settings: Settings) -> str:
    if settings.voice_model:
        return settings.voice_model
    if device_of(settings) == "cuda" and (settings.voice_device == "cuda" or _has_cublas()):
        return "large-v3-turbo"
    return "small.en" if settings.voice_language == "en" else "small"


def _has_cublas() -> bool:
    """Whether cuBLAS is installed. A GPU's driver comes without it, and Whisper needs both."""
    try:
        ctypes.CDLL(_CUBLAS)
    except OSError:
        return False
    return True


def find_model(name: str) -> Path | None:
    """Find the model in a folder or in Hugging Face's cache. Returns None if it is in neither."""
    from faster_whisper import available_models, download_model

    folder = Path(name).expanduser()
    if folder.is_dir():
        if missing := _missing_file(folder):
            raise FieldtermError(f"{folder} is not a faster-whisper model: it has no {missing}.")
        return folder
    is_repository_name = name.count("/") == 1 and not name.startswith(("/", ".", "~"))
    if name not in available_models() and not is_repository_name:
        raise FieldtermError(
            f"The speech model '{name}' is neither a folder nor a name such as small.en."
            " Correct voice_model in the settings, or FIELDTERM_VOICE_MODEL."
        )
    try:
        folder = Path(download_model(name, local_files_only=True))
    except (OSError, ValueError):
        return None
    return None if _missing_file(folder) else folder


def download(name: str, on_megabytes: Callable[[int], None]) -> Path:
    from faster_whisper import download_model
    from huggingface_hub.constants import HF_HUB_CACHE

    done = threading.Event()
    size_before = _folder_size(HF_HUB_CACHE)

    def watch() -> None:  # faster-whisper switches the hub's own progress off.
        while not done.wait(0.3):
            on_megabytes(max(0, _folder_size(HF_HUB_CACHE) - size_before) // 10**6)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        folder = Path(download_model(name))
    except Exception as error:  # The client's errors have no common base.
        raise FieldtermError(
            f"Cannot download {name} ({' '.join(describe(error).split())[:200]})."
            " The setting voice_model can name a folder instead."
        ) from None
    finally:
        done.set()
        watcher.join()
    if missing := _missing_file(folder):
        raise FieldtermError(f"{name} is not a faster-whisper model: it has no {missing}.")
    return folder


def _missing_file(folder: Path) -> str:
    return next((name for name in _NEEDED_FILES if not (folder / name).is_file()), "")


def _folder_size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def _hotwords(hints: list[str]) -> str | None:
    # Whisper copies its prompt's style: after a bare list it drops capitals and stops.
    return f"Names: {', '.join(hints)}." if hints else None


class Whisper:
    """A loaded speech model."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._device = device_of(settings)
        self._language = None if settings.voice_language == "auto" else settings.voice_language
        try:
            self._model = self._load(folder, may_use_cpu=settings.voice_device == "auto")
        except Exception as error:  # The native libraries raise errors of many types.
            raise self._error(f"The speech model in {folder} cannot be loaded", error) from None
        if self._language and self._language not in self._model.supported_languages:
            known = " ".join(self._model.supported_languages[:8])
            raise FieldtermError(
                f"voice_language: this model has no '{self._language}' ({known}…)."
            )

    def _load(self, folder: Path, may_use_cpu: bool) -> Any:
        import numpy
        from faster_whisper import WhisperModel

        if self._device == "cuda":
            try:
                model = WhisperModel(str(folder), "cuda", compute_type="auto")
                # CUDA's libraries are loaded, and its memory is taken, only by the first clip.
                silence = numpy.zeros(SAMPLE_RATE, "float32")
                segments, _ = model.transcribe(silence, "en", beam_size=1, temperature=0.0)
                next(iter(segments), None)
                return model
            except (RuntimeError, ValueError):
                if not may_use_cpu:
                    raise
                logger().exception("The speech model failed on the GPU, so it uses the CPU")
                self._device = "cpu"
        return WhisperModel(str(folder), "cpu", compute_type="int8")

    def draft(self, audio: Any, hints: list[str]) -> Draft:
        """Transcribe speech quickly, and say whether the result can stand.

        `transcribe` pads all audio to 30 s, and spends most of its time on the padding.
        """
        import numpy
        from faster_whisper.tokenizer import Tokenizer
        from faster_whisper.transcribe import get_compression_ratio

        model = self._model
        seconds = math.ceil(len(audio) / SAMPLE_RATE)
        window = max(_MIN_WINDOW_SECONDS, seconds + _WINDOW_MARGIN_SECONDS)
        is_long = window >= model.feature_extractor.chunk_length
        if is_long or self._device == "cuda" or not self._language:
            return Draft(self.transcribe(audio, hints), is_sure=True)

        padded = numpy.pad(audio, (0, window * SAMPLE_RATE - len(audio)))
        features = model.feature_extractor(padded)[:, : window * model.frames_per_second]
        is_multilingual = model.model.is_multilingual
        tokenizer = Tokenizer(model.hf_tokenizer, is_multilingual, "transcribe", self._language)
        prompt = model.get_prompt(tokenizer, [], without_timestamps=True, hotwords=_hotwords(hints))
        # CTranslate2 writes at most half of `max_length`, and no more than the prompt leaves.
        max_tokens = _MAX_TOKENS_PER_SECOND * (seconds + 1)
        max_length = min(model.max_length, max(2 * max_tokens, len(prompt) + max_tokens))
        try:
            (result,) = model.model.generate(
                model.encode(features),
                [prompt],
                beam_size=1,
                max_length=max_length,
                return_scores=True,
            )
        except RuntimeError as error:
            raise self._error("Transcribing failed", error) from None
        tokens = result.sequences_ids[0]
        text = " ".join(tokenizer.decode(tokens).split())
        repeats = len(tokens) >= max_tokens or get_compression_ratio(text) > _MAX_SURE_COMPRESSION
        if repeats or not any(character.isalnum() for character in text):
            return Draft("", is_sure=False)
        return Draft(text, is_sure=result.scores[0] >= _MIN_SURE_LOG_PROBABILITY)

    def transcribe(self, audio: Any, hints: list[str]) -> str:
        """Transcribe 16 kHz floats. Silence is cut out, or the model would invent words for it."""
        try:
            segments, _ = self._model.transcribe(
                audio,
                self._language,
                beam_size=1,
                temperature=(0.0, 0.4),
                condition_on_previous_text=False,
                without_timestamps=len(audio) <= self._model.feature_extractor.n_samples,
                vad_filter=True,
                vad_parameters=_VAD_PARAMETERS,
                hotwords=_hotwords(hints),
            )
            return " ".join("".join(segment.text for segment in segments).split())
        except RuntimeError as error:
            raise self._error("Transcribing failed", error) from None

    def _error(self, summary: str, cause: Exception) -> FieldtermError:
        message = f"{summary}: {str(cause)[:200]}."
        if self._device == "cuda":
            message += ' Set voice_device = "cpu" to do without the GPU.'
        return FieldtermError(message)
