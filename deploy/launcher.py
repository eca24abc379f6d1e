"""The Flex Template's entry point. Dataflow passes each parameter as `--name=value`, among Beam's options."""

import sys
from collections.abc import Sequence

from pipeline.cli import report_errors
from pipeline.job import run_job
from pipeline.log import configure_logging
from pipeline.options import parse_options


def launch_template(flags: Sequence[str]) -> None:
    pipeline_options = parse_options([*flags, "--sdk_location=container"])
    options = pipeline_options.to_options()
    configure_logging(options.verbose, options.quiet)
    run_job(pipeline_options)


if __name__ == "__main__":
    sys.exit(report_errors(lambda: launch_template(sys.argv[1:])))
