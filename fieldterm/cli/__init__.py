"""The `fieldterm` command. Only the module of the command that runs is imported."""

import gc
import sys


def start() -> None:
    """The entry point of the installed command."""
    # A search makes fewer objects than this, so it never pays for a collection.
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()  # This skips the collection at exit.
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    try:
        _import_msgspec_alone()
        from fieldterm.cli.shared.dispatch import run_command
    except KeyboardInterrupt:  # Ctrl-C came during the imports.
        return 130
    return run_command(sys.argv[1:] if argv is None else argv)


def _import_msgspec_alone() -> None:
    """Import msgspec as if typing_extensions were not installed, which spares a tenth of a search.

    It would use that only for backports of what `typing` has had since Python 3.11.
    """
    if "typing_extensions" in sys.modules:
        return
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]
    try:
        import msgspec  # noqa: F401
    finally:
        del sys.modules["typing_extensions"]
