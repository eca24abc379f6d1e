"""The driver of every run, batch or stream: check the options, lock the output, submit the graph, wait."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from apache_beam.options.pipeline_options import TestOptions, TypeOptions

from coterie.errors import CoterieError
from coterie.options import DISTRIBUTED_PAIR_SHARDS, Mode, Options
from coterie.readers.fingerprints import REPLACED_MESSAGE
from pipeline.graph import build_batch_graph, build_stream_graph
from pipeline.launch import create_pipeline, is_dataflow, is_local, submit_job, wait_for_job, wait_for_stream
from pipeline.options import CoterieOptions
from pipeline.progress import show_progress
from pipeline.settings import build_run
from pipeline.sources import configure_source, detect_mode, parse_lateness
from pipeline.summary import format_summary
from transforms.io.store.journal import Journal
from transforms.streaming.close_on_watermark import Watermark
from transforms.streaming.live_windows import LiveWindows
from transforms.streaming.local_subscription import subscribe
from transforms.write_sinks import WriteSinks

_ATTEMPTS = 3  # at a batch run whose input is rotated while it reads


def run_job(pipeline_options: CoterieOptions, erase: Sequence[str] = ()) -> None:
    """Run the job, or only submit it if it is detached.

    Args:
        pipeline_options: Coterie's and Beam's.
        erase: Nodes to remove from the output. Such a job has no input, and prints no summary.

    Raises:
        CoterieError: If an option or the input is invalid, the output is locked, or the job fails.
    """
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return _run_once(pipeline_options, erase)
        except CoterieError as error:
            if REPLACED_MESSAGE not in str(error) or attempt == _ATTEMPTS:
                raise


def _run_once(pipeline_options: CoterieOptions, erase: Sequence[str]) -> None:
    options = pipeline_options.to_options(needs_input=not erase)
    mode = Mode.FILES if erase else detect_mode(options.inputs)
    options.check_mode(mode)
    run = build_run(options, detached=not erase and (options.no_wait or is_dataflow(pipeline_options)))
    run = replace(run, erase=tuple(erase))

    def print_message(message: str) -> None:
        if not options.quiet:
            print(message, flush=True)

    with ExitStack() as stack:
        if mode is Mode.FILES:
            pair_shards = _configure_batch(options, pipeline_options)
            pipeline = create_pipeline(pipeline_options)
            stack.enter_context(run.locked())
            published = build_batch_graph(pipeline, options, run, pair_shards)
            if not (options.quiet or run.detached):
                stack.enter_context(show_progress())
        else:
            windows = LiveWindows(Journal(run), options.inputs[0], parse_lateness(options.allowed_lateness))
            source = configure_source(options, pipeline_options)
            pipeline = create_pipeline(pipeline_options)
            if not pipeline_options.view_as(TestOptions).dry_run:
                stack.enter_context(windows.journal.begin())
                windows.check_gap()
                if source.watermark is Watermark.WALL_CLOCK:
                    stack.enter_context(subscribe(windows.stream))
            published = build_stream_graph(pipeline, options, windows, source)
        if run.sinks:
            published | WriteSinks(run.directory.root, run.sinks, streaming=mode is not Mode.FILES)

        result = submit_job(pipeline)
        if run.detached:
            if getattr(result, "has_job", False):
                print_message(f"Submitted job {result.job_id()}, which will publish to {options.output}.")
        elif mode is Mode.FILES:
            wait_for_job(result)
        else:
            print_message(f"Reading {windows.stream} and publishing to {options.output}. Stop with Ctrl-C.")
            wait_for_stream(result, windows.stream if source.watermark is Watermark.WALL_CLOCK else None)
    if mode is Mode.FILES and not (run.detached or options.quiet or erase):
        print(format_summary(options.output, run.settings, report=not options.no_report))


def _configure_batch(options: Options, pipeline_options: CoterieOptions) -> int:
    """Set the defaults of a batch run, and return its number of pair shards."""
    # The graph is always the same, and checking its types takes as long as running it on a small log.
    pipeline_options.view_as(TypeOptions).pipeline_type_check = False
    if options.pair_shards is not None and options.pair_shards < 1:
        raise CoterieError(f"`pair_shards` must be at least 1; got {options.pair_shards}")
    return options.pair_shards or (1 if is_local(pipeline_options) else DISTRIBUTED_PAIR_SHARDS)
