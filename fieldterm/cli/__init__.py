"""The `fieldterm` command. Only the module of the command that runs is imported."""

import gc
import sys


def start() -> None:
    """The installed command. Collecting garbage among the imports is a tenth of a search's time."""
    gc.set_threshold(20_000)
    code = main()
    gc.freeze()  # Nor is any collected on the way out.
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    try:
        from fieldterm.cli.shared.dispatch import run_command
    except KeyboardInterrupt:
        return 130
    return run_command(sys.argv[1:] if argv is None else argv)
