width, height = model.size
x = np.linspace(0, width, 300)
lines = [np.stack([x, np.full_like(x, y)], axis=1) for y in np.linspace(0, height, 36)[1:-1]]

# The flow moves any points, so straight lines crowd together where the picture is dark.
compute.draw([model.transport(line) for line in lines], widths=1.2, caption="34 lines")
