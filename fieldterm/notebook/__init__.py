"""Documents of Python boxes: how they are stored, edited and run.

- `model.py` has the types that describe a box and its output.
- `documents/` stores the boxes, and records every edit.
- `runs/` decides what to run, controls the kernel process, and keeps the output.
- `kernel/` is that process. It is the only place where box code executes.

Nothing here knows of clients, the agent or studies: the engine joins them.
"""
