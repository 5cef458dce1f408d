"""Asks for a secret in line mode, without showing it."""

from getpass import getpass

from fieldterm.agent.secret_answer import SecretAnswer
from fieldterm.cli.shared.command import warn
from fieldterm.errors import FieldtermError


def ask_for_secret(name: str) -> SecretAnswer | None:
    """Return None if the person declines."""
    try:
        while value := getpass("Its value, which is not shown, or Enter to decline: "):
            chosen_name = input(f"Its name [{name}]: ").strip() or name
            answer = SecretAnswer(chosen_name, value)
            try:
                answer.check()
            except FieldtermError as error:
                warn(str(error))
                continue
            saves = input("Save it for this repository? [y/N] ")
            answer.save = saves.strip().lower() in ("y", "yes")
            return answer
    except EOFError:
        print()
    return None
