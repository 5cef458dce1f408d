"""A document of Python boxes: its files, its runs and the kernel that runs its code."""
