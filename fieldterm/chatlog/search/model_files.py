"""Finding the embedding model's files, and downloading them once a person has agreed."""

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


def find_model(name: str) -> ModelFiles | None:
    """In a folder, or in Hugging Face's cache. None if it would have to be downloaded."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if files := _in_folder(folder):
            return files
        raise FieldtermError(
            f"{folder} is not an embedding model: it needs {_TOKENIZER} and one of"
            f" {', '.join(_NETWORKS)}."
        )
    if not _HUB_NAME.fullmatch(name) or "--" in name or ".." in name:
        raise FieldtermError(
            f"The embedding model '{name}' is neither a folder nor a name like owner/model."
        )
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, _TOKENIZER)
    return _in_folder(Path(cached).parent) if isinstance(cached, str) else None


def download_model(name: str) -> ModelFiles:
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
        raise FieldtermError(
            f"Cannot download {name} ({' '.join(describe(error).split())[:300]})."
            " The setting embedding_model can name a folder instead."
        ) from None
    raise FieldtermError(f"{name} has no ONNX weights ({', '.join(_NETWORKS)}).")


def _in_folder(folder: Path) -> ModelFiles | None:
    network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    if network and (folder / _TOKENIZER).is_file():
        return ModelFiles(folder / _TOKENIZER, network)
    return None
