from collections import deque

from fieldterm.compute import animate, draw

FRAMES, BIRDS, SPEED = 90, 80, 2.2
HALF_SIZE = np.array([300, 200])


def fly():
    random = np.random.default_rng(4)
    positions = random.uniform(-0.7, 0.7, (BIRDS, 2)) * HALF_SIZE
    velocities = random.normal(size=(BIRDS, 2))
    trails = deque(maxlen=10)
    for _ in range(FRAMES):
        for _ in range(3):
            velocities += steering.accelerations(positions, velocities)
            velocities -= 0.25 * (positions / HALF_SIZE) ** 5  # Turn back at the edges.
            velocities *= SPEED / np.linalg.norm(velocities, axis=1, keepdims=True)
            positions = positions + velocities
        trails.append(positions)
        headings = np.arctan2(velocities[:, 1], velocities[:, 0])[:, None]
        colours = 0.45 + 0.3 * np.cos(headings + np.array([0, 1.6, 3.2]))
        yield draw(
            np.stack(trails, axis=1),
            colours=colours,
            widths=[np.linspace(0.3, 3, len(trails))] * BIRDS,
            bounds=(*-1.15 * HALF_SIZE, *1.15 * HALF_SIZE),
            caption="a flock, coloured by heading",
        )


await animate(fly(), fps=10)
