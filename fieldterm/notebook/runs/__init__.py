"""Running boxes, from the engine's side of the kernel, and keeping their output."""
