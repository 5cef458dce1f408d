import numpy as np
from fieldterm import compute


def planet(sun=-0.9):
    """A ringed planet in grey. `sun` is the light's angle, from the left at -1.5 to the right."""
    y, x = np.mgrid[-1:1:160j, -1.5:1.5:240j]
    is_globe = np.hypot(x, y) < 0.72
    z = np.sqrt(np.maximum(0.72**2 - x**2 - y**2, 0))
    light = np.clip((x * np.sin(sun) - 0.35 * y + z * np.cos(sun)) / 0.76, 0, 1)

    along, across = 0.95 * x - 0.31 * y, 0.31 * x + 0.95 * y
    ring = np.hypot(along, across / 0.3)
    is_ring = (ring > 1.05) & (ring < 1.42) & ((across > 0) | ~is_globe)
    return np.select([is_ring, is_globe], [0.35, 0.8 * light], 0.99)


# A photograph works too: photo = "~/portrait.jpg"
photo = planet()
compute.picture(photo)
