"""`fieldterm account`: save providers' keys, sign in to named providers, and list both."""

import argparse
import os
import sys
import threading
from getpass import getpass
from typing import TYPE_CHECKING

from msgspec import Struct

from fieldterm.agent.accounts.tokens import access_place, refresh_place
from fieldterm.agent.providers.models import PROVIDERS, named_provider
from fieldterm.cli.shared.command import add_json_flag, print_json, print_text, warn
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text
from fieldterm.provider_keys import key_stores, remove_keys, save_key
from fieldterm.settings import Settings, is_over_ssh, load_settings

if TYPE_CHECKING:
    from fieldterm.agent.accounts.browser import AcceptAddress

_ACTIONS = {
    "list": "list the accounts and where their keys are, without showing any key",
    "key": "save a key, which is asked for or read from standard input",
    "login": "sign in to a named provider through the browser",
    "logout": "remove a saved key or sign-in",
}
_STORE_LABELS = {"file": "keys.toml", "keychain": "the keychain"}


class Account(Struct):
    """The fields are the keys of `account list --json`."""

    name: str
    api_base: str = ""
    store: str = ""
    variable: str = ""
    """The environment variable that holds its key, if that is set."""
    signed_in: bool = False
    problem: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {
        name: group.add_parser(name, help=purpose, description=purpose)
        for name, purpose in _ACTIONS.items()
    }
    add_json_flag(actions["list"])
    for name in ("key", "logout"):
        actions[name].add_argument("name", metavar="NAME", help="a provider, or a server's host")
    actions["login"].add_argument("name", metavar="NAME", help="a provider in the settings")
    actions["login"].add_argument(
        "--no-browser", action="store_true", help="only print the page's address"
    )


def run(args: argparse.Namespace) -> int:
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    if args.action == "key":
        _save_key(settings, args.name)
    elif args.action == "login":
        _log_in(settings, args.name, opens_browser=not (args.no_browser or is_over_ssh()))
    elif args.action == "logout":
        if not remove_keys([args.name, access_place(args.name), refresh_place(args.name)]):
            raise FieldtermError(f"Nothing is saved for {args.name}.")
        print_text(f"Removed what was saved for {args.name}.")
    elif args.json:
        print_json(_accounts(settings))
    else:
        _print_accounts(_accounts(settings))
    return 0


def _save_key(settings: Settings, name: str) -> None:
    if name in settings.providers and named_provider(settings, name).sign_in:
        raise FieldtermError(f"{name} takes no key. Use `fieldterm account login {name}`.")
    if sys.stdin.isatty():
        try:
            key = getpass(f"The key for {name}, which is not shown: ").strip()
        except EOFError:
            key = ""
    else:
        key = decode_text(sys.stdin.buffer.read(), "standard input").strip()
    if not key:
        raise FieldtermError("No key was given, so nothing was saved.")
    if not (key.isascii() and key.isprintable()):
        raise FieldtermError(f"The key for {name} has a character that no key has.")
    save_key(name, key)
    print_text(f"Saved the key for {name} in {_STORE_LABELS[settings.key_store]}.")


def _log_in(settings: Settings, name: str, opens_browser: bool) -> None:
    import webbrowser

    from fieldterm.agent.accounts.browser import sign_in_with_browser

    sign_in = named_provider(settings, name).sign_in if name in settings.providers else None
    if sign_in is None:
        raise FieldtermError(
            f"The settings have no providers.{name}.sign_in."
            f" To save a key instead, use `fieldterm account key {name}`."
        )

    def show(page: str, accept: "AcceptAddress") -> None:
        warn(f"Sign in to {name} at this address. Ctrl-C cancels.\n\n{page}\n")
        if opens_browser:  # Opening some browsers does not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()
        else:
            warn("If the browser ends on a page that does not load, paste that page's address.")
            threading.Thread(target=_read_pasted_address, args=(accept,), daemon=True).start()

    sign_in_with_browser(name, sign_in, show)
    print_text(f"Signed in to {name}.")


def _read_pasted_address(accept: "AcceptAddress") -> None:
    # Unbuffered, because Python cannot exit while a thread holds a buffered stdin's lock.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            if accept(line.decode(errors="replace")):
                return
            warn("That is not the address of this sign-in. Paste the whole of it.")


def _accounts(settings: Settings) -> list[Account]:
    stores = key_stores()
    accounts = {name: _named_account(settings, name) for name in settings.providers}
    for provider in PROVIDERS:
        if os.environ.get(provider.variable):
            accounts.setdefault(provider.prefix, Account(provider.prefix))
            accounts[provider.prefix].variable = provider.variable
    for place, store in stores.items():
        name = place.removesuffix(access_place("")).removesuffix(refresh_place(""))
        account = accounts.setdefault(name, Account(name))
        account.store = store
        account.signed_in = access_place(name) in stores
    return sorted(accounts.values(), key=lambda account: account.name)


def _named_account(settings: Settings, name: str) -> Account:
    try:
        provider = named_provider(settings, name)
    except FieldtermError as error:
        return Account(name, problem=str(error))
    variable = provider.key_variable if os.environ.get(provider.key_variable) else ""
    return Account(name, provider.api_base, variable=variable)


def _print_accounts(accounts: list[Account]) -> None:
    if not accounts:
        warn("There are no accounts. `fieldterm account key anthropic` saves a key.")
    width = max((len(account.name) for account in accounts), default=0)
    for account in accounts:
        print_text(f"{account.name:<{width}}  {_state(account)}  {account.api_base}".rstrip())


def _state(account: Account) -> str:
    if account.problem:
        return account.problem
    if account.signed_in:
        return f"signed in, with tokens in {_STORE_LABELS[account.store]}"
    if account.variable:
        return f"key in ${account.variable}"
    if account.store:
        return f"key in {_STORE_LABELS[account.store]}"
    return "no key or sign-in"
