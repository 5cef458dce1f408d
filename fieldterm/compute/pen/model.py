"""A trained pen's weights, and the file that holds them."""

from __future__ import annotations

import os
import zipfile
import zlib
from dataclasses import astuple, dataclass, field, fields
from pathlib import Path

import numpy as np

from ..checks import Array
from ..views import View, draw
from .batch import Controls, run_futures
from .encoding import MOVE_FEATURES, encode_trail
from .lstm import Lstm
from .mixture import output_size
from .sensing import Sensing
from .trail import Trail

FORMAT_VERSION = 1
SHIPPED_FOLDER = Path(__file__).with_name("pens")


def input_size(sensing: Sensing | None) -> int:
    return MOVE_FEATURES + (sensing.size if sensing else 0)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED_FOLDER.glob("*.npz"))


@dataclass(eq=False, repr=False)
class PenModel:
    network: Lstm
    sensing: Sensing | None = None
    losses: list[float] = field(default_factory=list)
    """The negative log-likelihood of a point, at each step of training."""
    held_out_loss: float | None = None

    def __repr__(self) -> str:
        kind = "sensing pen" if self.sensing else "pen"
        score = "" if self.held_out_loss is None else f", held-out loss {self.held_out_loss:.2f}"
        return f"<{kind} of {self.network.size} cells, {len(self.losses)} steps{score}>"

    def _fieldterm_view_(self) -> View:
        """A sample of what it draws."""
        network, sensing, no_ink = self.network, self.sensing, np.zeros(0)
        start = Trail.from_strokes([np.zeros(1, complex)], lift=False)
        memory = network.step(encode_trail(start, sensing, no_ink), network.blank_memory(1))
        controls, rng = Controls(0.65, 0.65, 0, 0), np.random.default_rng(1)
        (sample,) = run_futures(network, sensing, memory, start, no_ink, controls, rng, 1, 300)
        return draw(sample.drawing(), caption=repr(self)[1:-1])

    def save(self, path: str | os.PathLike[str]) -> None:
        # Given a name, numpy would add a suffix to it.
        with Path(path).expanduser().open("wb") as file:
            np.savez_compressed(
                file,
                version=FORMAT_VERSION,
                sensing=astuple(self.sensing) if self.sensing else (),
                losses=np.array(self.losses, np.float32),
                held_out_loss=() if self.held_out_loss is None else (self.held_out_loss,),
                **vars(self.network),
            )

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> PenModel:
        """Read a shipped pen by its name, or a saved one by its path."""
        names = shipped_names()
        path = SHIPPED_FOLDER / f"{source}.npz" if source in names else Path(source).expanduser()
        if not path.is_file():
            raise FileNotFoundError(
                f"there is no pen or file called {source}; the shipped pens are {', '.join(names)}"
            )
        try:
            with path.open("rb") as file:
                return cls._from_arrays(dict(np.lib.npyio.NpzFile(file)))
        except KeyError as error:
            raise ValueError(f"{path} cannot be read as a pen: it has no {error}") from None
        except (ValueError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} cannot be read as a pen: {error}") from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> PenModel:
        if arrays["version"] != FORMAT_VERSION:
            raise ValueError(f"its format is version {arrays['version']}, not {FORMAT_VERSION}")
        sensing = None
        if len(arrays["sensing"]):
            sectors, radius, recent, centre_scale = arrays["sensing"].tolist()
            sensing = Sensing(int(sectors), radius, int(recent), centre_scale)
        network = Lstm(*(arrays[part.name].astype(np.float32) for part in fields(Lstm)))
        size, outputs = network.size, output_size(max(1, network.head_biases.size // 6))
        gates = 4 * size
        shapes = [
            (input_size(sensing), gates),
            (size, gates),
            (gates,),
            (size, outputs),
            (outputs,),
        ]
        for (name, array), shape in zip(vars(network).items(), shapes):
            if array.shape != shape:
                raise ValueError(f"its {name} have the shape {array.shape}, not {shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"its {name} hold NaN or infinity")
        held_out_loss = next(iter(arrays["held_out_loss"].tolist()), None)
        return cls(network, sensing, arrays["losses"].tolist(), held_out_loss)
