"""The `coterie` command: choose a subcommand, run it, and turn a user's mistake into one line."""

import argparse
import sys
from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import NoReturn

from coterie.errors import CoterieError
from pipeline.flags import show_flags

# Each name is a module of `pipeline.commands`. Only the chosen one is imported.
COMMANDS = {
    "demo": "simulate a log, find its groups and show how well that went",
    "run": "find the groups in a log, window by window",
    "erase": "remove nodes from an output, and keep them out of it",
    "summary": "say what changed in a window, and list its groups, links and bridges",
    "explain": "say why a node is in its group, or why two nodes are together",
    "report": "draw an output as one HTML page",
    "evaluate": "score an output against the true groups",
    "local": "find who belongs with a node",
    "simulate": "write a simulated log with its true groups",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """A subcommand that sets the default `extra` receives the arguments that it does not know there."""
    parser = _Parser(prog="coterie", description="Find groups in interaction logs.", allow_abbrev=False)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            import_module(f"pipeline.commands.{name}").add_arguments(command)
    args, extra = parser.parse_known_args(argv)
    if args.version:
        print(f"coterie {import_module('importlib.metadata').version('coterie')}")
        parser.exit()
    if hasattr(args, "extra"):
        args.extra = extra
    elif extra:
        commands.choices.get(args.command, parser).error(f"unknown arguments: {' '.join(extra)}")
    if args.command is None:
        parser.print_help(sys.stderr)
        parser.exit(2)
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status."""
    args = parse(sys.argv[1:] if argv is None else argv)
    return report_errors(lambda: import_module(f"pipeline.commands.{args.command}").run(args), vars(args))


def report_errors(function: Callable[[], None], option_names: Collection[str] = ()) -> int:
    """Call `function`, and return the exit status. A user's mistake is one line, which names flags."""
    try:
        function()
    except (CoterieError, OSError) as error:
        print("coterie:", *show_flags(str(error), option_names).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("coterie: interrupted", file=sys.stderr)
        return 130
    return 0
