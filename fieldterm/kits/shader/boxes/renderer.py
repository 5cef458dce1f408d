import re
import sys
from array import array

import moderngl
from PIL import Image

VERTEX_SHADER = """#version 330
in vec2 corner;
void main() { gl_Position = vec4(corner, 0.0, 1.0); }
"""
# `#line 1` makes the compiler count from the first line of your source.
FRAGMENT_HEADER = """#version 330
uniform vec2 resolution;
uniform float time;
out vec4 colour;
#line 1
"""


class ShaderError(Exception):
    pass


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


def errors_by_line(log, source):
    """Put each of the compiler's messages above the line that it is about."""
    lines = source.split("\n")
    report = []
    for number, message in re.findall(r"\b0[:(](\d+)(?:\)|\(\d+\))? ?: *(.+)", log):
        report.append(f"line {number} of the shader: {message}")
        report += [f"    {line.strip()}" for line in lines[int(number) - 1 : int(number)]]
    return "\n".join(report) or log.strip()


def draw_shader(source, size=(640, 360), time=0.0, **uniforms):
    """Return a picture of a fragment shader, which has `resolution`, `time` and `colour`."""
    gl = open_context()
    try:
        try:
            program = gl.program(VERTEX_SHADER, FRAGMENT_HEADER + source)
        except moderngl.Error as error:
            raise ShaderError(errors_by_line(str(error), source)) from None
        for name, value in {"resolution": size, "time": time, **uniforms}.items():
            if name in program:  # The compiler drops a uniform that is never used.
                program[name].value = value
        # One triangle that covers the whole picture.
        corners = gl.buffer(array("f", [-1, -1, 3, -1, -1, 3]))
        frame = gl.simple_framebuffer(size)
        frame.use()
        gl.vertex_array(program, corners, "corner").render()
        picture = Image.frombytes("RGB", size, frame.read())
        return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    finally:
        gl.release()
