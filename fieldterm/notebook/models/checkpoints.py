"""Reads the float32 tensors of a PyTorch checkpoint, so that nobody needs torch.

A checkpoint is a pickle. Only the few names that describe a tensor are allowed in it.
"""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldterm.errors import FieldtermError

_FLOAT = np.dtype("<f4")


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self, storage: bytes) -> NDArray[np.float32]:
        strides = [stride * _FLOAT.itemsize for stride in self.strides]
        offset = self.offset * _FLOAT.itemsize
        return np.ndarray(self.shape, _FLOAT, storage, offset, strides).copy()


_ALLOWED_NAMES = {
    "collections.OrderedDict": OrderedDict,
    "torch.FloatStorage": _FLOAT,
    "torch._utils._rebuild_tensor_v2": lambda *arguments: _Tensor(*arguments[:4]),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED_NAMES:
            raise FieldtermError(f"The checkpoint holds {module}.{name}, not only float32 tensors.")
        return _ALLOWED_NAMES[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Any:
        _, _, storage_key, *_ = pid
        return storage_key


def read_tensors(path: Path, prefix: str) -> dict[str, NDArray[np.float32]]:
    """Return the tensors whose names start with the prefix."""
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            return _read_stream(file, prefix)
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{folder}/data.pkl") as index:
            tensors = _Unpickler(index).load()
        return {
            name: tensor.read(archive.read(f"{folder}/data/{tensor.storage}"))
            for name, tensor in tensors.items()
            if name.startswith(prefix)
        }


def _read_stream(file: IO[bytes], prefix: str) -> dict[str, NDArray[np.float32]]:
    """The format before torch 1.6: five pickles, then each storage after its length."""
    *_header, tensors, keys = (_Unpickler(file).load() for _ in range(5))
    storages = {}
    for key in keys:
        count = int.from_bytes(file.read(8), "little")
        storages[key] = file.read(count * _FLOAT.itemsize)
    return {
        name: tensor.read(storages[tensor.storage])
        for name, tensor in tensors.items()
        if name.startswith(prefix)
    }
