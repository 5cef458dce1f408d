"""CLIP (Radford et al. 2021): pictures and text as unit vectors in one space."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .checks import Array, as_array, as_image, check_positive
from .clip_tokenizer import ClipTokenizer
from .model_files import file_version, find_file
from .model_inputs import normalised_batch
from .onnx_sessions import run_model, sessions

_SIDE = 224
_MEAN = (0.48145466, 0.4578275, 0.40821073)
_DEVIATION = (0.26862954, 0.26130258, 0.27577711)


class Clip:
    """`model` is a folder or a Hugging Face name. Each half is loaded when it is first used."""

    def __init__(
        self,
        model: Any = "Xenova/clip-vit-base-patch32",
        *,
        download: bool = False,
        provider: str = "auto",
        threads: int = 0,
    ) -> None:
        self._model = model
        self._download = download
        self._provider, self._threads = provider, threads

    def __repr__(self) -> str:
        return f"Clip({str(self._model)!r})"

    def text(self, text: str) -> Array:
        """Return the unit vector of a text's first 75 tokens."""
        if not isinstance(text, str):
            raise ValueError(f"text must be a string, not {type(text).__name__}")
        ids = np.array([self._tokenizer.encode(text)], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        vectors = run_model(self._open(self._text_file), "text_embeds", inputs, "CLIP's text model")
        return _unit(vectors[0], "the text's vector")

    def image(self, picture: Any) -> Array:
        """Return the unit vector of the largest square in the middle of a picture."""
        square = _centre_square(as_image(picture))
        inputs = {"pixel_values": normalised_batch(square, _MEAN, _DEVIATION)}
        session = self._open(self._vision_file)
        vectors = run_model(session, "image_embeds", inputs, "CLIP's vision model")
        return _unit(vectors[0], "the picture's vector")

    def axis(self, a: Any, b: Any) -> Array:
        """Return the unit vector from a towards b, which are texts or vectors."""
        start = self._vector(a, "a")
        end = self._vector(b, "b", len(start))
        return _unit(end - start, "the difference of a and b")

    def classify(self, vector: Any, labels: Any, scale: float = 100) -> dict[Any, float]:
        """Return each label's probability, best first.

        `labels` is `{label: vector or text}`, or a list of texts.
        """
        check_positive(scale, "scale")
        if isinstance(labels, str):
            raise ValueError("labels must be a list of texts or a dict, not one string")
        named = labels if isinstance(labels, Mapping) else {label: label for label in labels}
        if not named:
            raise ValueError("labels is empty")
        subject = _unit(self._vector(vector, "vector"), "vector")
        cosines = []
        for label, value in named.items():
            name = f"the vector of {label!r}"
            cosines.append(subject @ _unit(self._vector(value, name, len(subject)), name))
        weights = np.exp(scale * (np.array(cosines, np.float64) - max(cosines)))
        ranked = sorted(zip(named, (weights / weights.sum()).tolist()), key=lambda item: -item[1])
        return dict(ranked)

    def _vector(self, value: Any, name: str, length: int | None = None) -> Array:
        vector = self.text(value) if isinstance(value, str) else as_array(value, name, np.float32)
        if vector.ndim != 1 or length not in (None, len(vector)):
            raise ValueError(f"{name} must have the shape ({length or 'n'},), not {vector.shape}")
        return vector

    def _open(self, path: Path) -> Any:
        return sessions.open(path, provider=self._provider, threads=self._threads)

    @cached_property
    def _text_file(self) -> Path:
        return find_file(self._model, "onnx/text_model.onnx", self._download)

    @cached_property
    def _vision_file(self) -> Path:
        return find_file(self._model, "onnx/vision_model.onnx", self._download)

    @cached_property
    def _tokenizer(self) -> ClipTokenizer:
        path = find_file(self._model, "tokenizer.json", self._download)
        return _load_tokenizer(path, file_version(path))


clip = Clip()


@lru_cache(maxsize=2)
def _load_tokenizer(path: Path, version: tuple[int, int]) -> ClipTokenizer:
    return ClipTokenizer(path)


def _centre_square(image: Image.Image) -> Image.Image:
    width, height = (_SIDE * side // min(image.size) for side in image.size)
    left, top = (width - _SIDE) // 2, (height - _SIDE) // 2
    resized = image.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + _SIDE, top + _SIDE))


def _unit(vector: Array, name: str) -> Array:
    length = np.linalg.norm(vector)
    if not length:
        raise ValueError(f"{name} is zero, so it has no direction")
    unit: Array = vector / length
    return unit
