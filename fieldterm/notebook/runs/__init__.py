"""Running boxes: the queue of runs, the control of the kernel process, and the saved output."""
