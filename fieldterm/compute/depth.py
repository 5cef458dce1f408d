"""Depth from one picture, by Depth Anything V2, scaled so that a film's frames do not flicker."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .checks import Array, as_image, check_count, check_number
from .model_files import find_file
from .model_inputs import normalised_batch
from .onnx_sessions import run_model, sessions
from .views import View, box_function

_PATCH = 14
_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)
# From far to near. Each is lighter than the last, so that the order survives in grey.
_COLOURS = ((12, 10, 40), (84, 36, 124), (196, 68, 106), (248, 152, 74), (253, 244, 196))


class Depth:
    """`model` is an ONNX file, a folder or a Hugging Face name.

    The model's output is scaled to 0..1 by `window`, which starts as the first frame's `raw_range`
    and moves towards each later one by the share `adaptation`.
    """

    def __init__(
        self,
        width: int = 266,
        height: int = 266,
        adaptation: float = 0.1,
        invert: bool = False,
        *,
        model: Any = "onnx-community/depth-anything-v2-small",
        download: bool = False,
        sha256: str | None = None,
        provider: str = "auto",
        threads: int = 0,
    ) -> None:
        for name, side in (("width", width), ("height", height)):
            check_count(side, name, minimum=_PATCH)
            if side % _PATCH:
                below = side - side % _PATCH
                raise ValueError(
                    f"{name} must be a multiple of {_PATCH}, such as {below} or {below + _PATCH},"
                    f" not {side}"
                )
        check_number(adaptation, "adaptation", 0, 1)
        self.width, self.height = width, height
        self.adaptation, self.invert = adaptation, invert
        self.raw_range: tuple[float, float] | None = None
        self.window: tuple[float, float] | None = None
        self._last_map: Array | None = None
        self._last_size = (width, height)

        path = Path(model).expanduser()
        if not (path.is_file() or path.suffix == ".onnx"):
            path = find_file(model, "onnx/model.onnx", download)
        self._session = sessions.open(path, sha256=sha256, provider=provider, threads=threads)

    def __repr__(self) -> str:
        return f"<Depth at {self.width} × {self.height}, window {self.window}>"

    def infer(self, picture: Any) -> Array:
        """Return a map of shape (height, width) in 0..1. 1 is nearest, unless `invert` is set."""
        image = as_image(picture)
        raw = self._predict(image)
        low, high = self.raw_range = float(raw.min()), float(raw.max())
        if window := self.window:
            low = window[0] + self.adaptation * (low - window[0])
            high = window[1] + self.adaptation * (high - window[1])
        self.window = low, high
        scaled = np.full_like(raw, 0.5)
        if high > low:
            scaled = np.clip((raw - low) / (high - low), 0, 1)
        depth: Array = 1 - scaled if self.invert else scaled
        self._last_map, self._last_size = depth.copy(), image.size
        return depth

    def reset(self) -> None:
        """Forget the window, as after a cut to another scene."""
        self.window = self.raw_range = None

    def view(self) -> View:
        """Show the last map in colour, light where it is 1, in the shape of its picture."""
        if self._last_map is None:
            raise ValueError("there is no map to show until infer has been called")
        stops = np.linspace(0, 1, len(_COLOURS))
        channels = [np.interp(self._last_map, stops, levels) for levels in zip(*_COLOURS)]
        image = Image.fromarray(np.rint(np.dstack(channels)).astype(np.uint8))
        scale = max(self.width, self.height) / max(self._last_size)
        width, height = (max(1, round(side * scale)) for side in self._last_size)
        return View(image.resize((width, height)), "depth")

    def _predict(self, image: Image.Image) -> Array:
        resized = image.resize((self.width, self.height), Image.Resampling.BICUBIC)
        inputs = {"pixel_values": normalised_batch(resized, _MEAN, _DEVIATION)}
        raw: Array = run_model(self._session, "predicted_depth", inputs, "a depth model")[0]
        return raw


class DepthWorker:
    """Runs a `Depth` on a thread, always on the newest frame. It is closed with its box."""

    def __init__(self, depth: Depth | None = None) -> None:
        self.depth = Depth() if depth is None else depth
        self.submitted = self.inferred = self.dropped = 0
        self.last_error: Exception | None = None
        self._changed = threading.Condition()
        self._waiting: Any = None
        self._newest: Array | None = None
        self._is_fresh = self._is_closed = False
        if on_stop := box_function("on_stop"):
            on_stop(self.close)
        threading.Thread(target=self._work, name="depth", daemon=True).start()

    def __repr__(self) -> str:
        counts = f"{self.submitted} submitted, {self.inferred} inferred, {self.dropped} dropped"
        error = f", last error: {self.last_error}" if self.last_error else ""
        return f"<DepthWorker: {counts}{error}>"

    def __enter__(self) -> DepthWorker:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def submit(self, frame: Any) -> None:
        """Return at once. The frame is copied, and replaces any that is still waiting."""
        frame = getattr(frame, "image", frame)
        if frame is None:
            raise ValueError("frame must be a picture, not None")
        if isinstance(frame, (np.ndarray, Image.Image)):
            frame = frame.copy()
        with self._changed:
            if self._is_closed:
                raise ValueError("this DepthWorker is closed")
            self.submitted += 1
            self._replace_waiting(frame)

    def consume(self, timeout: float = 0) -> tuple[Array | None, bool]:
        """Return a copy of the newest map, or None, and whether it is new since the last call.

        This waits up to `timeout` seconds for a new one.
        """
        check_number(timeout, "timeout", low=0)
        with self._changed:
            self._changed.wait_for(lambda: self._is_fresh or self._is_closed, timeout)
            is_fresh, self._is_fresh = self._is_fresh, False
            return None if self._newest is None else self._newest.copy(), is_fresh

    def close(self) -> None:
        """Drop any frame that waits. The thread ends after the frame that it is working on."""
        with self._changed:
            self._is_closed = True
            self._replace_waiting(None)

    def _replace_waiting(self, frame: Any) -> None:
        if self._waiting is not None:
            self.dropped += 1
        self._waiting = frame
        self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting is not None or self._is_closed)
                if self._is_closed:
                    return
                frame, self._waiting = self._waiting, None
            try:
                depth = self.depth.infer(frame)
            except Exception as error:  # One bad frame must not end the film.
                self.last_error = error
                continue
            with self._changed:
                self._newest, self._is_fresh = depth, True
                self.inferred += 1
                self._changed.notify_all()
