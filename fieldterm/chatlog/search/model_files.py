"""Finds the embedding model's files, and downloads them once the user has agreed."""

import re
from pathlib import Path
from typing import NamedTuple

from fieldterm.errors import FieldtermError, describe

_TOKENIZER = "tokenizer.json"
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class ModelFiles(NamedTuple):
    tokenizer: Path
    network: Path
    """The weights, as an ONNX file."""


def find_model(name: str) -> ModelFiles | None:
    """Find a model in a folder or in Hugging Face's cache. None means it must be downloaded."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if files := _files_in(folder):
            return files
        raise FieldtermError(
            f"{folder} is not an embedding model: it needs {_TOKENIZER} and one of"
            f" {', '.join(_NETWORKS)}."
        )
    if not is_hub_name(name):
        raise FieldtermError(
            f"The embedding model '{name}' is neither a folder nor a name like owner/model."
        )
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, _TOKENIZER)
    return _files_in(Path(cached).parent) if isinstance(cached, str) else None


def is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and "--" not in name and ".." not in name


def download_model(name: str) -> ModelFiles:
    """Download a model from Hugging Face. The caller has asked the user."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        tokenizer = Path(hf_hub_download(name, _TOKENIZER))
        for network in _NETWORKS:
            try:
                return ModelFiles(tokenizer, Path(hf_hub_download(name, network)))
            except EntryNotFoundError as error:
                if isinstance(error, LocalEntryNotFoundError):  # The hub was not reached.
                    raise
    except Exception as error:  # The client's errors have no common base.
        reason = " ".join(describe(error).split())[:300]
        raise FieldtermError(
            f"Cannot download {name} ({reason})."
            " The setting embedding_model can name a folder instead."
        ) from None
    raise FieldtermError(f"{name} has no ONNX weights ({', '.join(_NETWORKS)}).")


def _files_in(folder: Path) -> ModelFiles | None:
    tokenizer = folder / _TOKENIZER
    if tokenizer.is_file():
        for network in _NETWORKS:
            if (folder / network).is_file():
                return ModelFiles(tokenizer, folder / network)
    return None
