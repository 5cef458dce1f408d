import numpy as np
from fieldterm import compute


def spiral(arms, turns):
    along = np.linspace(0.12, 1, 200)
    angles = [2 * np.pi * (turns * along + arm / arms) for arm in range(arms)]
    return [100 * along[:, None] * np.stack([np.cos(a), np.sin(a)], axis=1) for a in angles]


def learn(drawing):
    points = compute.flow_samples(drawing, 2000, jitter=1)
    return compute.flow_match(points, steps=8000, batch=192, rate=5e-3)


field = learn(spiral(arms=3, turns=0.6))
compute.Particles(field)
