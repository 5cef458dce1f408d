"""`fieldterm completion`: print the script that sets up Tab completion in a shell."""

import argparse

import argcomplete


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell that you use")


def run(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["fieldterm"], use_defaults=False, shell=args.shell))
    return 0
