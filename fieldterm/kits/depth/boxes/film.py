from fieldterm.compute import DepthWorker, animate

FRAMES = 48


def film(worker):
    """The scene never waits for the model, which skips the frames that it has no time for."""
    for index in range(FRAMES):
        frame = render(0.5 + index * 0.06)
        worker.submit(frame)
        newest, _ = worker.consume(timeout=10 if index == 0 else 0)
        if newest is not None:
            yield beside(frame, picture(newest).image)


depth.reset()
with DepthWorker(depth) as worker:
    await animate(film(worker), fps=6)
worker
