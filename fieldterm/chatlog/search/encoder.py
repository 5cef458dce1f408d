"""Turning text into vectors. The app's own process never imports this."""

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

_TOKENS = 256
_MOST_CHARS = 16 * _TOKENS


class Encoder:
    def __init__(self, files: ModelFiles) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._tokenizer = _load_tokenizer(files.tokenizer)
            self._session = onnxruntime.InferenceSession(
                str(files.network), options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [given.name for given in self._session.get_inputs()]
            self.encode("ready")
        except Exception as error:  # Both libraries raise plain exceptions.
            raise FieldtermError(
                f"Cannot load the embedding model in {files.tokenizer.parent}: {error}"
            ) from None
        with files.network.open("rb") as network:
            self.identity = hashlib.file_digest(network, "sha256").hexdigest()

    def encode(self, text: str) -> NDArray[np.float32]:
        """Of length one. A text goes alone: in a batch, quantized vectors vary with the others."""
        safe = text[:_MOST_CHARS].encode("utf-8", "replace").decode()
        ids = np.array([self._tokenizer.encode(safe).ids], dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        vector = states.mean(axis=0) if states.ndim > 1 else states
        return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-9), dtype=np.float32)


def _load_tokenizer(path: Path) -> Any:
    """For tokenizers before and after 1.0, which share the file format and little else."""
    cut = {"max_length": _TOKENS, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
    described = json.loads(path.read_bytes()) | {"padding": None, "truncation": cut}
    tokenizer = Tokenizer.from_str(json.dumps(described))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def pack(vector: NDArray[np.float32]) -> bytes:
    """A byte for each dimension. Only the direction is kept."""
    return np.round(vector * (127 / max(float(abs(vector).max()), 1e-9))).astype(np.int8).tobytes()


def cosines(packed: Sequence[bytes], vector: NDArray[np.float32]) -> NDArray[np.float32]:
    rows = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1)
    return np.asarray(np.einsum("ij,j->i", rows, vector) / lengths, dtype=np.float32)
