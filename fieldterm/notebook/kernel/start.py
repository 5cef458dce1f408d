"""Run by path, with the numbers of the engine's socket and of the two output pipes."""

import importlib
import importlib.util
import os
import sys


def _main() -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("boxes need Python 3.9 or newer")
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [
        folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(here)
    ]
    spec = importlib.util.spec_from_file_location("_kernel", os.path.join(here, "__init__.py"))
    assert spec
    sys.modules["_kernel"] = importlib.util.module_from_spec(spec)
    main = importlib.import_module("_kernel.main")
    handles, sys.argv = [int(number) for number in sys.argv[1:]], [""]
    sys.path.append(os.getcwd())  # Last, so that a stray json.py cannot break the kernel.
    main.Kernel(*handles).serve()


if __name__ == "__main__":
    _main()
