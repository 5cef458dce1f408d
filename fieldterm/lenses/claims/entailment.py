"""Runs the entailment model. The app's own process never imports this."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from fieldterm.chatlog.search.encoder import load_tokenizer, session_options
from fieldterm.errors import FieldtermError
from fieldterm.lenses.claims.model_files import CONFIG, TOKENIZER, WEIGHTS
from fieldterm.lenses.claims.network import NetworkConfig, build_network
from fieldterm.text import clean_text


class Judgement(NamedTuple):
    """The probabilities that a passage implies a sentence, and that it rules the sentence out."""

    entailment: float
    contradiction: float


class EntailmentModel:
    def __init__(self, folder: Path) -> None:
        try:
            config = msgspec.json.decode((folder / CONFIG).read_bytes(), type=NetworkConfig)
            indexes = {label.lower(): index for index, label in config.id2label.items()}
            if not indexes.keys() >= set(Judgement._fields):
                raise ValueError("its labels do not include entailment and contradiction")
            self._label_indexes = [indexes[label] for label in Judgement._fields]
            self._tokenizer = load_tokenizer(folder / TOKENIZER)
            self._session = onnxruntime.InferenceSession(
                build_network(config, folder / WEIGHTS),
                session_options(),
                providers=["CPUExecutionProvider"],
            )
        except Exception as error:  # These libraries raise plain exceptions.
            raise FieldtermError(f"Cannot load the entailment model in {folder}: {error}") from None

    def judge(self, passage: str, sentence: str) -> Judgement:
        tokens = self._tokenizer.encode(clean_text(passage), clean_text(sentence))
        inputs = {"input_ids": np.array([tokens.ids], dtype=np.int64)}
        logits = self._session.run(None, inputs)[0][0]
        odds = np.exp(logits - logits.max())
        return Judgement(*(float(odds[index] / odds.sum()) for index in self._label_indexes))
