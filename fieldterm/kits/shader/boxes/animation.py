# Launch this box with L to keep it drawing, and stop it with x.
from time import monotonic

started = monotonic()


def next_frame():
    display(draw_shader(SOURCE, size=(320, 180), time=monotonic() - started), channel="frame")


next_frame()
timer = every(0.5, next_frame)
