from fieldterm import compute

# Try another seed, more noise, or a pen such as "two_hands" or "rounder".
line = compute.PenLine(compute.Pen("hershey", noise=0.4, seed=2))
frames = (compute.draw(line.grow(5).strokes, bounds=(-10, -45, 250, 45)) for _ in range(36))
await compute.animate(frames)
