"""The `fieldterm` command. Only the module of the command that runs is imported."""

import gc
import sys


def start() -> None:
    """The entry point of the installed command."""
    gc.set_threshold(20_000)  # Collecting garbage during imports is a tenth of a search's time.
    code = main()
    gc.freeze()  # This skips the collection at exit.
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    try:
        from fieldterm.cli.shared.dispatch import run_command
    except KeyboardInterrupt:  # Ctrl-C came during the imports.
        return 130
    return run_command(sys.argv[1:] if argv is None else argv)
