# Both networks start from one seed, which keeps the weights between them meaningful.
other = learn(spiral(arms=3, turns=-0.6))
particles = compute.Particles(field, frames=60, rest=1)


def frames(count):
    for t in np.linspace(0, 1.4, count):
        particles.weights = field.weights.blend(other.weights, min(t, 1))
        particles.step(5)
        yield particles


await compute.animate(frames(96), fps=12)
