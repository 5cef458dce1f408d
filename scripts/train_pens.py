"""Train the pens that ship with fieldterm: `python scripts/train_pens.py [NAME ...]`."""

import argparse
import time
from typing import NamedTuple

import numpy as np

from fieldterm.compute.pen.corpora import pen_corpus
from fieldterm.compute.pen.model import SHIPPED_FOLDER
from fieldterm.compute.pen.sensing import Sensing
from fieldterm.compute.pen.training import train_pen


class Recipe(NamedTuple):
    drawings: int
    steps: int
    cells: int = 64
    sensing: Sensing | None = None


# `rounder` learns from what `hershey` draws, so it comes after it.
RECIPES = {
    "hershey": Recipe(1000, 5000, cells=96),
    "echoes": Recipe(600, 3500, sensing=Sensing()),
    "two_hands": Recipe(300, 1500, cells=48),
    "truchet": Recipe(100, 1000, cells=48),
    "harmonograph": Recipe(60, 1000, cells=48),
    "plant": Recipe(150, 1200),
    "boids": Recipe(60, 600, cells=32),
    "michaux": Recipe(60, 1500, cells=48, sensing=Sensing()),
    "cracks": Recipe(150, 1000, cells=48, sensing=Sensing()),
    "rounder": Recipe(300, 800),
}


def train(name: str) -> None:
    recipe, start = RECIPES[name], time.process_time()
    drawings = pen_corpus(name, recipe.drawings)
    model = train_pen(drawings, steps=recipe.steps, cells=recipe.cells, sensing=recipe.sensing)
    # At half precision the file compresses to little over half, and the pen draws as well.
    for values in model.network.parameters():
        values[:] = values.astype(np.float16)
    model.save(SHIPPED_FOLDER / f"{name}.npz")
    print(f"{name}: {model} in {time.process_time() - start:.0f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RECIPES))
    names = parser.parse_args().names or list(RECIPES)
    if unknown := [name for name in names if name not in RECIPES]:
        parser.error(f"there is no recipe for {unknown[0]}")
    for name in names:
        train(name)


if __name__ == "__main__":
    main()
