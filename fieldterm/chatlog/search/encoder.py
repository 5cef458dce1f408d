"""Turns text into vectors with the embedding model. The app's own process never imports this."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer

from fieldterm.chatlog.search.model_files import ModelFiles
from fieldterm.errors import FieldtermError
from fieldterm.text import clean_text

Vector = NDArray[np.float32]
_MAX_TOKENS = 256
_MAX_CHARS = 16 * _MAX_TOKENS
_LOG_ONLY_FATAL = 4
_MIN_DIVISOR = 1e-9


class Encoder:
    """A loaded embedding model."""

    def __init__(self, files: ModelFiles) -> None:
        try:
            self._tokenizer = load_tokenizer(files.tokenizer)
            self._session = onnxruntime.InferenceSession(
                str(files.network), session_options(), providers=["CPUExecutionProvider"]
            )
            self._input_names = [model_input.name for model_input in self._session.get_inputs()]
            self.encode("ready")  # A model of the wrong kind fails here, and not in a search.
        except Exception as error:  # Both libraries raise plain exceptions.
            raise FieldtermError(
                f"Cannot load the embedding model in {files.tokenizer.parent}: {error}"
            ) from None
        with files.network.open("rb") as network:
            self.identity = hashlib.file_digest(network, "sha256").hexdigest()
            """A hash of the weights, which tells this model's vectors from another's."""

    def encode(self, text: str) -> Vector:
        """The text's unit vector.

        Texts are not batched, because a quantized model's result would vary with the batch.
        """
        tokens = self._tokenizer.encode(clean_text(text[:_MAX_CHARS]))
        token_ids = np.array([tokens.ids], dtype=np.int64)
        inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": np.zeros_like(token_ids),
        }
        outputs = self._session.run(None, {name: inputs[name] for name in self._input_names})
        vector = outputs[0][0]
        if vector.ndim > 1:  # The model gave a vector for each token.
            vector = vector.mean(axis=0)
        length = max(float(np.linalg.norm(vector)), _MIN_DIVISOR)
        return np.asarray(vector / length, dtype=np.float32)


def pack_vector(vector: Vector) -> bytes:
    """The vector's direction, in one byte for each dimension."""
    scale = 127 / max(float(abs(vector).max()), _MIN_DIVISOR)
    return np.round(vector * scale).astype(np.int8).tobytes()


def cosines(packed: Sequence[bytes], vector: Vector) -> NDArray[np.float32]:
    """The cosine similarity of each packed vector to a unit vector."""
    rows = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1)
    return np.asarray(np.einsum("ij,j->i", rows, vector) / lengths, dtype=np.float32)


def session_options() -> Any:
    """Options that keep onnxruntime quiet, and its threads idle between runs."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ONLY_FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def load_tokenizer(path: Path) -> Any:
    """The settings are changed in the JSON, which is all that tokenizers 0.x and 1.x share."""
    settings = json.loads(path.read_bytes())
    settings["padding"] = None
    settings["truncation"] = {
        "max_length": _MAX_TOKENS,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
