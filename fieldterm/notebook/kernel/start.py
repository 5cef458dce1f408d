"""The kernel's entry point: `python start.py SOCKET_FD STDOUT_FD STDERR_FD`.

It is run by path, because this Python may not have fieldterm. It imports its own folder as a
package named `_kernel`.
"""

import importlib
import importlib.util
import os
import sys


def _main() -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("boxes need Python 3.9 or newer")

    # Box code must not be able to import the kernel's modules by their bare names.
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [
        folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(here)
    ]
    spec = importlib.util.spec_from_file_location("_kernel", os.path.join(here, "__init__.py"))
    assert spec
    sys.modules["_kernel"] = importlib.util.module_from_spec(spec)
    main = importlib.import_module("_kernel.main")

    descriptors = [int(argument) for argument in sys.argv[1:]]
    sys.argv = [""]
    sys.path.append(os.getcwd())  # Last, so that a stray json.py cannot break the kernel.
    main.Kernel(*descriptors).serve()


if __name__ == "__main__":
    _main()
