import numpy as np
from fieldterm import compute

COLOURS = ["#d1344b", "#e08e0b", "#1f7fb8"]

a = np.linspace(0, 2 * np.pi, 300)
heart_y = 13 * np.cos(a) - 5 * np.cos(2 * a) - 2 * np.cos(3 * a) - np.cos(4 * a)
heart = np.stack([64 * np.sin(a) ** 3, -4 * heart_y - 8], axis=1)
corners = np.arange(11) * np.pi / 5
star = np.stack([np.sin(corners), -np.cos(corners)], axis=1) * np.resize([70, 32], (11, 1))
drop = np.stack([62 * np.sin(a) * np.sin(a / 2), -62 * np.cos(a)], axis=1)

# A flow cannot cut or join, so each closed stroke gets a circle of its own to start from.
shapes = compute.contour_components([heart - (160, 0), star, drop + np.array([150, 0])], 900)
circles = compute.mixture_source(shapes, shrink=0.3)
morph = compute.flow_match(shapes, circles, coupling="paired", steps=8000, batch=128, rate=5e-3)

outlines, colours = [], []
for circle, colour in zip(circles, COLOURS):
    for time in np.linspace(0, 1, 7):
        outlines.append(morph.transport([*circle, circle[0]], end=time))
        colours.append(colour)
compute.draw(outlines, colours=colours, caption="three circles, at seven times")
