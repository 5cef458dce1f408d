import sys

import moderngl
import numpy as np
from PIL import Image, ImageColor

PALETTE = ["#8d99a6", "#ece5d8", "#c9584a", "#f4c95d", "#4f8a8b", "#a07cb0", "#7fa65a"]
VERTEX_SHADER = """#version 330
uniform mat3 camera;
uniform vec2 scale;
in vec3 position;
out vec3 world, seen;
void main() {
    world = position;
    seen = camera * position;
    gl_Position = vec4(seen.xy * scale, -0.9 * seen.z, 1.0);
}
"""
FRAGMENT_SHADER = """#version 330
uniform vec3 paint;
uniform vec4 cut;
in vec3 world, seen;
out vec4 colour;
void main() {
    vec3 normal = normalize(cross(dFdx(seen), dFdy(seen)));
    if (dot(cut.xyz, world) > cut.w) discard;
    float light = 0.4 + 0.6 * max(dot(normal, normalize(vec3(-0.5, 0.6, 0.7))), 0.0);
    colour = vec4(paint * light, 1.0);
    gl_FragDepth = gl_FragCoord.z;
    // A cut shows the inside of a part. One flat colour there makes the part look solid.
    if (cut.w == 0.0 && !gl_FrontFacing) {
        colour = vec4(paint * 0.6, 1.0);
        gl_FragDepth -= 0.002;
    }
}
"""


def open_context():
    """Return OpenGL without a window. Linux draws through Mesa, in software if it must."""
    options = {"backend": "egl"} if sys.platform == "linux" else {}
    try:
        return moderngl.create_standalone_context(require=330, **options)
    except Exception as error:
        raise RuntimeError(
            f"OpenGL could not start: {error}. On Debian or Ubuntu, run"
            " `sudo apt install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri`."
        ) from None


def camera_axes(azimuth, elevation):
    """Return the directions that are to the right, up, and towards the camera."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([np.cos(turn), 0, -np.sin(turn)])
    towards = np.array([np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    return np.array([right, np.cross(towards, right), towards], "f4")


def middle(triangles):
    points = triangles.reshape(-1, 3)
    return (points.min(axis=0) + points.max(axis=0)) / 2


def fit_in_unit_sphere(mesh, explode):
    centre = middle(np.concatenate(list(mesh.values())))
    moved = {name: part + explode * (middle(part) - centre) for name, part in mesh.items()}
    whole = np.concatenate(list(moved.values()))
    centre = middle(whole)
    radius = np.linalg.norm(whole - centre, axis=2).max() or 1
    return {name: (part - centre) / radius for name, part in moved.items()}


def draw_mesh(
    mesh,
    azimuth=30,
    elevation=20,
    zoom=1,
    hide=(),
    colours=None,
    explode=0,
    cut=None,
    size=(640, 480),
):
    """Return a picture of a mesh, without perspective. The angles are in degrees.

    `hide` and `colours` name parts. `explode` moves the parts away from the middle. `cut` is a
    direction, such as (0, 0, 1), in which all that lies beyond the middle is left out.
    """
    colours = colours or {}
    if unknown := [name for name in [*hide, *colours] if name not in mesh]:
        raise ValueError(f"There is no part {unknown[0]!r}. The parts are {', '.join(mesh)}.")
    doubled = (2 * size[0], 2 * size[1])  # Shrinking it afterwards smooths the edges.
    gl = open_context()
    try:
        gl.enable(moderngl.DEPTH_TEST)
        frame = gl.simple_framebuffer(doubled)
        frame.use()
        frame.clear(0.11, 0.12, 0.15)
        program = gl.program(VERTEX_SHADER, FRAGMENT_SHADER)
        program["camera"].write(camera_axes(azimuth, elevation).T.tobytes())
        program["scale"].value = tuple(zoom * min(size) / side for side in size)
        program["cut"].value = (*cut, 0) if cut else (0, 0, 0, 1)
        for number, (name, part) in enumerate(fit_in_unit_sphere(mesh, explode).items()):
            if name in hide:
                continue
            paint = ImageColor.getrgb(colours.get(name, PALETTE[number % len(PALETTE)]))
            program["paint"].value = tuple(channel / 255 for channel in paint[:3])
            gl.vertex_array(program, gl.buffer(part.astype("f4").tobytes()), "position").render()
        picture = Image.frombytes("RGB", doubled, frame.read())
        return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM).reduce(2)
    finally:
        gl.release()
