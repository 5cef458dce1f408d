import numpy as np
from PIL import Image

BALLS = [(0.85, 0.3, 0.22), (0.95, 0.72, 0.25), (0.2, 0.55, 0.6), (0.5, 0.4, 0.75)]
SKY = np.array([0.8, 0.87, 0.94])
SUN = np.array([-0.48, 0.8, -0.36])


def distance_to_ball(origins, rays, centre):
    """Along each ray to a ball of radius 1, or infinity."""
    along = ((centre - origins) * rays).sum(-1)
    inside = 1 + along**2 - ((centre - origins) ** 2).sum(-1)
    return np.where((inside > 0) & (along > 0), along - np.sqrt(abs(inside)), np.inf)


def render(angle, side=266):
    """Trace four balls that circle on a tiled floor."""
    x, y = np.meshgrid(np.linspace(-0.45, 0.45, side), np.linspace(0.45, -0.45, side))
    rays = np.dstack([x, 0.96 * y - 0.28, 0.96 + 0.28 * y])  # The camera looks a little down.
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    eye = np.array([0, 3.8, -8.5])
    turns = angle + np.arange(len(BALLS)) * 2 * np.pi / len(BALLS)
    centres = [np.array([2.5 * np.cos(turn), 1, 2.5 * np.sin(turn)]) for turn in turns]

    nearest = eye[1] / np.maximum(-rays[..., 1], 0.02)
    floor = eye + rays * nearest[..., None]
    lit = np.all([np.isinf(distance_to_ball(floor, SUN, centre)) for centre in centres], axis=0)
    tiles = (np.floor(floor[..., 0] / 1.5) + np.floor(floor[..., 2] / 1.5)) % 2
    colours = ((0.62 + 0.3 * tiles) * (0.55 + 0.45 * lit))[..., None] * (1, 0.96, 0.88)
    for centre, paint in zip(centres, BALLS):
        distance = distance_to_ball(eye, rays, centre)
        hit = distance < nearest
        nearest[hit] = distance[hit]
        light = ((eye + rays[hit] * distance[hit, None] - centre) @ SUN).clip(0)[:, None]
        colours[hit] = (0.35 + 0.65 * light) * paint + 0.5 * light**40
    haze = 1 - np.exp(-((nearest[..., None] / 30) ** 2))
    return Image.fromarray((255 * (colours + (SKY - colours) * haze).clip(0, 1)).astype(np.uint8))


photo = render(0.5, side=798).reduce(2)  # Or Image.open("a photo of your own.jpg").
photo
