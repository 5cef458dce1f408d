target = compute.flow_samples(drawing, 600, jitter=1)
# Least-cost pairs give straight paths. Try "independent" to see them bend.
field = compute.flow_match(target, coupling="minibatch_ot", steps=8000, batch=64, rate=6e-3)

before = compute.chamfer(field.source(600), target)
after = compute.chamfer(field.sample(600), target)
print(f"The mean distance to the shape fell from {before:.1f} to {after:.1f}.")
field
