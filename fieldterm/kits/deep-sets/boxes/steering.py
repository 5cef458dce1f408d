from fieldterm.compute import train_equivariant

STEPS = 4000

# train_deep_sets takes the same arguments, but has to learn that no direction is special.
steering = train_equivariant(
    examples,
    radius=RADIUS,
    velocity_scale=2,
    accel_scale=0.2,
    sum_scale=4,
    min_separation=MIN_SEPARATION,
    steps=STEPS,
)
print(f"Relative error on new examples: {steering.error(examples(10**6, 500)):.3f}")
steering
