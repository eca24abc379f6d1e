"""Beam's view of a run's options, and the check of Beam's own flags."""

import argparse
import difflib
import json
import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from coterie.errors import CoterieError
from coterie.options import DECLARATIONS, Options, describe_option
from coterie.threads import THREADS
from pipeline.flags import format_flag
from pipeline.launch import LOCAL_RUNNER

# The name of each option in Beam and in the Flex Template. `labels` is one of Beam's own.
PARAMETERS = {name: {"inputs": "input", "labels": "labels_file"}.get(name, name) for name in DECLARATIONS}


class CoterieOptions(PipelineOptions):
    """The options of `coterie.options.Options` in Beam's spelling, such as `--time_column=sent`."""

    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        # Beam applies every subclass to every command line, so values are only converted in `to_options`.
        for name, parameter in PARAMETERS.items():
            action = "append" if DECLARATIONS[name].is_repeatable else "store"
            help_text = describe_option(name)
            parser.add_argument(
                f"--{parameter}", action=action, nargs="?", const="true", help=help_text.replace("%", "%%")
            )

    def to_options(self, needs_input: bool = True) -> Options:
        """Convert the values. An empty one, as from a blank field of the console's form, keeps the default.

        Raises:
            CoterieError: If a value is malformed, or the input or the output is missing.
        """
        values: dict[str, Any] = {}
        for name, parameter in PARAMETERS.items():
            declaration = DECLARATIONS[name]
            if (value := getattr(self, parameter)) not in (None, "", [""]):
                try:
                    values[name] = (
                        _expand_lists(value) if declaration.is_repeatable else declaration.parse(str(value))
                    )
                except ValueError as error:
                    raise CoterieError(f"`{name}` {error}") from None
        if "output" not in values or (needs_input and "inputs" not in values):
            raise CoterieError("a run needs an input and an output")
        return Options(**values)


def _expand_lists(values: str | Sequence[str]) -> list[str]:
    """A template takes each parameter once, so `["To","Cc"]` stands for a repeated one."""
    texts = [values] if isinstance(values, str) else map(str, values)
    return [each for text in texts for each in (json.loads(text) if text.startswith('["') else [text])]


def parse_options(flags: Sequence[str], **values: Any) -> CoterieOptions:
    """Parse `flags` strictly: Beam itself ignores an option that it does not know.

    Args:
        flags: In Beam's spelling.
        **values: Coterie's options by name, from the command's own flags. If any are given, `flags` may
            hold only Beam's options.

    Raises:
        CoterieError: If a flag is malformed or unknown. One that a job server may know is only logged.
    """
    parsers: list[argparse.ArgumentParser] = []
    names = PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append).keys()
    [parser] = parsers
    parser.exit_on_error = False
    try:
        known, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise CoterieError(str(error)) from None
    for name, parameter in PARAMETERS.items():
        if values and getattr(known, parameter) is not None:
            hint = "see coterie run --help" if name == "inputs" else f"did you mean {format_flag(name)}?"
            raise CoterieError(f"unknown option --{parameter}; {hint}")
    _check_unknown_flags(unknown, [f"--{name}" for name in names - {*PARAMETERS.values()}], known.runner)
    given = {PARAMETERS[name]: value for name, value in values.items() if value is not None}
    # Beam's default is one local worker. A later flag overrides this one.
    workers = [f"--direct_num_workers={THREADS}"] if known.runner in (None, LOCAL_RUNNER) else []
    options = CoterieOptions([*workers, *flags], **given)
    FileSystems.set_options(options)  # files are opened before there is a pipeline to do this
    return options


def _check_unknown_flags(unknown: Sequence[str], beam_flags: Sequence[str], runner: str | None) -> None:
    has_job_server = bool(re.search("dataflow|flink|portable|spark", runner or "", re.IGNORECASE))
    own_flags, cutoff = [*map(format_flag, DECLARATIONS)], 0.9 if has_job_server else 0.8
    for previous, argument in pairwise(["", *unknown]):
        flag = argument.partition("=")[0]
        if not flag.startswith("-"):
            if not re.fullmatch(r"--\w+", previous):
                raise CoterieError(f"unexpected argument {argument!r}: put the inputs side by side")
            continue
        similar = difflib.get_close_matches(format_flag(flag.lstrip("-")), own_flags, 1, cutoff)
        if similar := similar or difflib.get_close_matches(flag, beam_flags, 1, cutoff):
            raise CoterieError(f"unknown option {flag}; did you mean {similar[0]}?")
        if not (has_job_server and re.fullmatch(r"--\w+_\w+", flag)):
            raise CoterieError(f"unknown option {flag} (see coterie run --help)")
        logging.getLogger(__name__).warning("%s is not Coterie's or Beam's: it is left to the runner", flag)
