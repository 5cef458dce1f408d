BLUE, AMBER = np.array([0.55, 0.72, 0.95]), np.array([0.9, 0.4, 0.1])

paths = field.paths(260)
along = np.linspace(0, 1, paths.shape[1])
colours = BLUE + along[:, None] ** 2 * (AMBER - BLUE)

compute.draw(
    paths,
    field.sample(1500),
    colours=[colours] * len(paths),
    widths=[0.4 + 1.2 * along] * len(paths),
    point_colours="#a8320a",
    bounds=(-200, -190, 200, 170),
    caption="from noise, in blue, to the shape",
)
