from pathlib import Path

import numpy as np


def read_obj(path):
    """Return the parts of a Wavefront OBJ file, as {name: array of triangles × 3 corners × 3}."""
    points, parts, name = [], {}, "mesh"
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        keyword, *fields = line.partition("#")[0].split() or [""]
        try:
            if keyword == "v":
                x, y, z = map(float, fields[:3])
                points.append((x, y, z))
            elif keyword in ("o", "g") and fields:
                name = " ".join(fields)
            elif keyword == "f":
                # Indices count from 1, or backwards from the last point so far.
                indices = [int(field.split("/")[0]) for field in fields]
                first, *others = [points[i - 1 if i > 0 else len(points) + i] for i in indices]
                fan = [(first, others[i], others[i + 1]) for i in range(len(others) - 1)]
                parts.setdefault(name, []).extend(fan)
        except (ValueError, IndexError):
            raise ValueError(f"{path}, line {number}, cannot be read: {line.strip()}") from None
    if not any(parts.values()):
        raise ValueError(f"{path} has no faces.")
    return {name: np.array(faces, "f4") for name, faces in parts.items() if faces}


mesh = read_obj(asset("lighthouse.obj"))  # Or the path of a model of your own, with Y upwards.
[{"part": name, "triangles": len(triangles)} for name, triangles in mesh.items()]
