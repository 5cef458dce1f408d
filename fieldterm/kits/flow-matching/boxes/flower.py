import numpy as np
from fieldterm import compute

PETALS = 5

# A drawing is a list of strokes. Put any other here, and run the boxes below.
angles = np.linspace(0, 2 * np.pi, 400)
radii = 100 + 35 * np.cos(PETALS * angles)
drawing = [np.stack([radii * np.sin(angles), -radii * np.cos(angles)], axis=1)]

compute.draw(drawing, caption="the shape to learn")
