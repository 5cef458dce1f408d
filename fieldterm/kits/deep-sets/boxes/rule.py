import numpy as np

RADIUS, MIN_SEPARATION = 40, 5


def boids(neighbours):
    """Change this rule, and the flock learns the new one. A row is dx, dy, dvx, dvy."""
    if not len(neighbours):
        return np.zeros(2)
    offsets, relative_velocities = neighbours[:, :2], neighbours[:, 2:]
    distances = np.linalg.norm(offsets, axis=1, keepdims=True)
    separation = -(offsets / distances / np.maximum(distances, MIN_SEPARATION)).sum(axis=0)
    alignment = 0.08 * relative_velocities.mean(axis=0)
    cohesion = 0.01 * offsets.mean(axis=0)
    return separation + alignment + cohesion


def examples(step, count=16):
    random = np.random.default_rng(step)
    batch = []
    for crowd in random.integers(0, 16, count):
        places = random.uniform(2, RADIUS, crowd) * np.exp(2j * np.pi * random.random(crowd))
        neighbours = np.column_stack([places.real, places.imag, random.normal(0, 1.5, (crowd, 2))])
        batch.append((random.normal(0, 1.5, 2), neighbours, boids(neighbours)))
    return batch
