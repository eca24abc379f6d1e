"""The flags of `coterie run`. This module imports nothing slow, so that `--help` is quick."""

import argparse
import re
from collections.abc import Callable, Collection
from typing import Any

from coterie.options import DECLARATIONS, Options, describe_option, parse_boolean


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def show_flags(message: str, other_names: Collection[str] = ()) -> str:
    """Replace the options that a library's `message` names in backquotes by their flags."""

    def replace_name(match: re.Match[str]) -> str:
        return format_flag(match[1]) if match[1] in {*DECLARATIONS, *other_names} else match[0]

    return re.sub(r"`(\w+)`", replace_name, message)


def add_flags(parser: argparse.ArgumentParser, names: Collection[str] = DECLARATIONS.keys()) -> None:
    """Add an argument for each of the options in `names`. One that is not given is None."""
    titles = dict.fromkeys(DECLARATIONS[name].group for name in names)
    groups = {group: parser.add_argument_group(group) for group in titles}
    for name in names:
        declaration = DECLARATIONS[name]
        keywords: dict[str, Any] = {"help": describe_option(name).replace("%", "%%"), "default": None}
        if declaration.parse is parse_boolean:
            is_switch = getattr(Options, name) is False
            keywords["action"] = "store_true" if is_switch else argparse.BooleanOptionalAction
        else:
            keywords |= {"metavar": declaration.metavar, "choices": declaration.choices}
            keywords["type"] = _report_reason(declaration.parse)
            keywords["action"] = "append" if declaration.is_repeatable and name != "inputs" else "store"
        if name == "inputs":
            groups[declaration.group].add_argument(name, nargs="+", **keywords)
        else:
            groups[declaration.group].add_argument(format_flag(name), required=name == "output", **keywords)


def _report_reason(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """argparse shows the message of an `ArgumentTypeError` only."""

    def parse_argument(text: str) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_argument
