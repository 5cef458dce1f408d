"""Examples of boids, and both deep-set networks written again for autograd and for torch."""

import numpy as np

SCALES = {"radius": 40, "velocity_scale": 2, "accel_scale": 0.2, "sum_scale": 4}
SCALES["min_separation"] = 5


def boids_rule(neighbours):
    if not len(neighbours):
        return np.zeros(2)
    offsets, relative = neighbours[:, :2], neighbours[:, 2:]
    distances = np.linalg.norm(offsets, axis=1, keepdims=True)
    separation = -(offsets / distances / np.maximum(distances, SCALES["min_separation"])).sum(0)
    return separation + 0.05 * relative.mean(axis=0) + 0.004 * offsets.mean(axis=0)


def boids_batch(seed, size=16):
    random = np.random.default_rng(seed)
    batch = []
    for count in random.integers(0, 13, size):
        angles, distances = random.uniform(0, 2 * np.pi, count), random.uniform(2, 39.9, count)
        offsets = np.stack([np.cos(angles), np.sin(angles)], axis=1) * distances[:, None]
        neighbours = np.hstack([offsets, random.normal(0, 1.5, (count, 2))])
        batch.append((random.normal(0, 1.5, 2), neighbours, boids_rule(neighbours)))
    return batch


def reference_loss(xp, psi, phi, batch, is_equivariant, convert=lambda array: array):
    """`xp` is autograd.numpy or torch, and `psi` and `phi` are functions of rows."""
    velocities, groups, targets = zip(*batch, strict=True)
    counts = np.array([len(group) for group in groups])
    members = np.repeat(np.eye(len(batch)), counts, axis=1)
    sums = convert(members / SCALES["sum_scale"])
    means = convert(members / np.maximum(counts, 1)[:, None])
    own = convert(np.array(velocities) / SCALES["velocity_scale"])
    rows = np.concatenate(groups)
    offset, dv = rows[:, :2], rows[:, 2:] / SCALES["velocity_scale"]
    r = np.linalg.norm(offset, axis=1, keepdims=True)
    u, p = offset / r, np.minimum(SCALES["min_separation"] / r, 1)
    if is_equivariant:
        speed, parting = np.linalg.norm(dv, axis=1)[:, None], (u * dv).sum(axis=1)[:, None]
        factors = psi(convert(np.hstack([r / SCALES["radius"], p, p * p, speed, parting])))
        u, dv = convert(u), convert(dv)
        parts = []
        for axis in (slice(0, 1), slice(1, 2)):
            channels = factors[:, 0::2] * u[:, axis] + factors[:, 1::2] * dv[:, axis]
            parts.append(xp.concatenate([sums @ channels, means @ channels, own[:, axis]], 1))
        weights = phi(xp.sqrt(parts[0] ** 2 + parts[1] ** 2 + 1e-6))
        outputs = xp.stack([xp.sum(weights * part, 1) for part in parts], 1)
    else:
        messages = psi(convert(np.hstack([offset / SCALES["radius"], dv, u * p, u * p * p])))
        outputs = phi(xp.concatenate([own, sums @ messages, means @ messages], 1))
    return xp.mean((outputs - convert(np.array(targets) / SCALES["accel_scale"])) ** 2)
