import numpy as np
from fieldterm import compute

along = np.linspace(0, 1, 100)
sun = np.stack([215 + 14 * np.cos(6.2 * along), 22 + 14 * np.sin(6.2 * along)], axis=1)
hills = [
    np.stack([300 * along, top + 14 * np.sin(waves * along + phase)], axis=1)
    for top, waves, phase in [(88, 7, 2.2), (140, 9, 0.5), (205, 6, 3.5)]
]
outlines = [sun, *hills]
echoes = compute.hatch(outlines, passes=5, gap=4)
compute.draw(
    outlines + echoes,
    colours=["#e1461e"] * len(outlines) + ["#28466e"] * len(echoes),
    widths=[2.5] * len(outlines) + [1.2] * len(echoes),
    caption="hatching",
)
