"""Submit a graph and wait for it, so that a user's mistake inside it is still one line."""

import re
import signal
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.runner import PipelineResult, PipelineState, create_runner

from coterie.errors import CoterieError

LOCAL_RUNNER = "FnApiRunner"  # `DirectRunner` would first try to download another

# A runner in another process reports an error as the text of its traceback.
_USER_ERROR = re.compile(
    r"(?:CoterieError: |(?:OS|Permission|FileNotFound)Error: (?=\[Errno))(.*?)(?: \[while running |\\n|$)",
    re.MULTILINE,
)


def is_dataflow(options: PipelineOptions) -> bool:
    return "dataflow" in (options.view_as(StandardOptions).runner or "").lower()


def is_local(options: PipelineOptions) -> bool:
    return options.view_as(StandardOptions).runner in (None, LOCAL_RUNNER)


def create_pipeline(options: PipelineOptions) -> beam.Pipeline:
    """Raises `CoterieError` if the runner is unknown, or refuses `options`."""
    name = options.view_as(StandardOptions).runner or LOCAL_RUNNER
    try:
        runner = create_runner(name)
    except ValueError:
        raise CoterieError(
            f"--runner {name} is not one of Beam's, such as DataflowRunner or FlinkRunner"
        ) from None
    try:
        return beam.Pipeline(runner, options)
    except ValueError as error:
        raise CoterieError(" ".join(str(error).split())) from None


def submit_job(pipeline: beam.Pipeline) -> PipelineResult:
    """Start the job. The local batch runner returns only when it has ended."""
    with _extract_user_errors():
        return pipeline.run()


def wait_for_job(result: PipelineResult) -> None:
    """Wait until the job is done, and cancel it on Ctrl-C. Raises `CoterieError` if it fails."""
    try:
        _wait_until_done(result)
    except KeyboardInterrupt:
        result.cancel()  # or the job would go on writing without the lock
        raise


def wait_for_stream(result: PipelineResult, local_subscription: str | None) -> None:
    """Wait until the job fails, or stop it on Ctrl-C or SIGTERM: it must not outlive the output's lock.

    Args:
        result: The running job.
        local_subscription: The Pub/Sub subscription, if the local runner reads one.
    """
    client_errors: tuple[type[Exception], ...] = ()
    if local_subscription:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError

        client_errors = GoogleAPIError, GoogleAuthError
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _wait_until_done(result)
    except KeyboardInterrupt:
        result.cancel()
    except client_errors as error:
        cause = str(error).splitlines()[0].partition(" [while running ")[0]
        raise CoterieError(f"{local_subscription}: {cause}") from None
    finally:
        signal.signal(signal.SIGTERM, previous)


def _wait_until_done(result: PipelineResult) -> None:
    try:
        with _extract_user_errors():
            state = result.wait_until_finish()
    except RuntimeError as error:
        cause = textwrap.shorten(str(error).strip().rpartition("\n")[2], 300)
        raise CoterieError(f"the job failed: {cause} (`verbose` shows Beam's log)") from error
    if state != PipelineState.DONE:
        raise CoterieError(f"the job ended in state {state}")


@contextmanager
def _extract_user_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if found := _USER_ERROR.search(f"{type(error).__name__}: {error}"):
            raise CoterieError(found[1]) from error
        raise
