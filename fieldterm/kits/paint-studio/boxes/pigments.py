"""Paint that mixes as pigments do, by Kubelka and Munk's model: yellow and blue make green.

A paint is four numbers: how much red, green and blue light it absorbs, and how much light it
scatters. A mixture is the weighted mean of its paints.
"""

import re

import numpy as np

TUBES = {
    "titanium white": "#faf8f2",
    "naples yellow": "#f7dc94",
    "cadmium yellow": "#fcd21c",
    "yellow ochre": "#c9952f",
    "cadmium orange": "#f28522",
    "cadmium red": "#dc2f20",
    "alizarin crimson": "#8f1c38",
    "cobalt violet": "#7c4a9e",
    "ultramarine": "#22389c",
    "cerulean": "#2a86c4",
    "prussian blue": "#12294a",
    "viridian": "#1a7563",
    "sap green": "#4a7026",
    "burnt sienna": "#96482a",
    "burnt umber": "#4a3024",
    "ivory black": "#1c1b1d",
}
GAMMA = 2.2
LEAST_REFLECTANCE = 0.002  # At zero, a paint would absorb without limit.


def paint_of(color):
    """Return the paint for `#rrggbb`, a tube's name, or a mixture: `3 cerulean + sap green`."""
    paints, shares = [], []
    for part in color.split("+"):
        share, name = re.fullmatch(r"\s*([1-9]\d{0,2}\s)?(.*)", part, re.DOTALL).groups()
        paints.append(unmixed_paint(name.strip()))
        shares.append(int(share or 1))
    return np.average(paints, axis=0, weights=shares)


def unmixed_paint(name):
    code = TUBES.get(re.sub(r"[\s_-]+", " ", name.lower()), name)
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", code):
        raise ValueError(f"{name!r} is not #rrggbb or a tube. The tubes are {', '.join(TUBES)}.")
    reflectance = (np.array(list(bytes.fromhex(code[1:]))) / 255) ** GAMMA
    reflectance = reflectance.clip(LEAST_REFLECTANCE, 0.995)
    # A colour gives only the ratio of the two. Pale paints are taken to scatter most.
    scattering = 0.02 + reflectance @ [0.3, 0.55, 0.15]
    absorption = scattering * (1 - reflectance) ** 2 / (2 * reflectance)
    return np.append(absorption, scattering)


def rgb_of(paint):
    """Return the colour of a thick layer of each paint, from 0 to 1."""
    ratio = paint[..., :3] / paint[..., 3:]
    reflectance = 1 / (1 + ratio + np.sqrt(ratio * (ratio + 2)))
    return reflectance ** (1 / GAMMA)
