"""Finds a named model's file on this machine, and downloads it once the user has agreed."""

import hashlib
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fieldterm.chatlog.search.model_files import is_hub_name
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import write_atomically
from fieldterm.folders import make_private
from fieldterm.locks import file_lock
from fieldterm.notebook.locations import models_folder

_LPIPS = "lpips:alex"
_LPIPS_FOLDER = "lpips-alex-1"  # The number is the version of our graphs.
_LPIPS_FILES = ("distance.onnx", "gradient.onnx")
_TIMEOUT_SECONDS = 30


class Checkpoint(NamedTuple):
    url: str
    sha256: str
    prefix: str
    """What the names of the tensors that we use start with."""


LPIPS_CHECKPOINTS = (
    Checkpoint(
        "https://github.com/richzhang/PerceptualSimilarity/raw/master/lpips/weights/v0.1/alex.pth",
        "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0",
        "lin",
    ),
    Checkpoint(
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",
        "features.",
    ),
)


def model_file(model: str, file: str, download: bool) -> str | None:
    """Return the file's path. None means that it must be downloaded."""
    if model == _LPIPS:
        return _lpips_file(file, download)
    if not is_hub_name(model):
        raise FieldtermError(
            f"The model '{model}' is neither a folder nor a name like owner/model."
        )
    inside = PurePosixPath(file)
    if not inside.parts or inside.is_absolute() or ".." in inside.parts:
        raise FieldtermError(f"'{file}' is not a path inside a model, such as onnx/model.onnx.")
    return _hub_file(model, file, download)


def _hub_file(model: str, file: str, download: bool) -> str | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(model, file)
    if isinstance(cached, str):
        return cached
    if not download:
        return None
    try:
        return hf_hub_download(model, file)
    except Exception as error:  # The client's errors have no common base.
        raise _download_error(f"{file} of {model}", error) from None


def _lpips_file(file: str, download: bool) -> str | None:
    if file not in _LPIPS_FILES:
        raise FieldtermError(f"{_LPIPS} has only {' and '.join(_LPIPS_FILES)}, not {file}.")
    folder = models_folder() / _LPIPS_FOLDER
    path = folder / file
    if download:
        with file_lock(make_private(folder) / "build.lock"):
            if not path.is_file():
                _build_lpips(folder)
    return str(path) if path.is_file() else None


def _build_lpips(folder: Path) -> None:
    """The checkpoints are not kept, since most of AlexNet's 244 MB is a classifier."""
    from fieldterm.notebook.models.checkpoints import read_tensors
    from fieldterm.notebook.models.lpips_graphs import build_graph

    weights = {}
    for checkpoint in LPIPS_CHECKPOINTS:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "checkpoint.pth")
            _download(checkpoint, path)
            weights.update(read_tensors(path, checkpoint.prefix))
    write_atomically(folder / "distance.onnx", build_graph(weights, with_gradient=False))
    write_atomically(folder / "gradient.onnx", build_graph(weights, with_gradient=True))


def _download(checkpoint: Checkpoint, path: Path) -> None:
    import httpx

    digest = hashlib.sha256()
    request = httpx.stream("GET", checkpoint.url, follow_redirects=True, timeout=_TIMEOUT_SECONDS)
    try:
        with request as response, path.open("wb") as file:
            for chunk in response.raise_for_status().iter_bytes():
                digest.update(chunk)
                file.write(chunk)
    except httpx.HTTPError as error:
        raise _download_error(checkpoint.url, error) from None
    if digest.hexdigest() != checkpoint.sha256:
        raise FieldtermError(
            f"{checkpoint.url} has the wrong hash: its SHA-256 is {digest.hexdigest()},"
            f" not {checkpoint.sha256}. It was not used."
        )


def _download_error(what: str, error: Exception) -> FieldtermError:
    reason = " ".join(describe(error.__cause__ or error).split())[:300]
    return FieldtermError(f"Cannot download {what} ({reason}). The model can be a folder instead.")
