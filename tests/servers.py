"""Servers for integration tests, from the tools that the scripts in .ci/install/ fetch."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.loopback import is_isolated

TOOLS = Path(os.environ.get("COTERIE_TOOLS", Path.home() / ".cache" / "coterie-tools"))
START_TIMEOUT_SECONDS = 180

# Flink's serialisers reflect on these packages, which Java closes by default.
_OPENED = ["java.lang", "java.net", "java.nio", "java.util", "java.util.concurrent.atomic", "sun.nio.ch"]


def find_tool(relative_path):
    path = TOOLS / relative_path
    assert path.exists(), f"{path} is missing: run the scripts in .ci/install/"
    return path


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serve(command, port, log, **popen_options):
    """Run `command` for the length of the block, which starts once `port` answers."""
    with open(log, "w") as output:
        server = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **popen_options
        )
    try:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not _is_listening(port):
            assert server.poll() is None and time.monotonic() < deadline, Path(log).read_text()
            time.sleep(0.1)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def prism(directory):
    """Prism's job server. Yields the Beam options that send a job to it."""
    port = find_free_port()
    command = [find_tool("bin/prism"), f"--job_port={port}", "--serve_http=false"]
    with _start_job_server(command, port, directory / "prism.log") as options:
        yield options


@contextmanager
def flink(directory, class_path=(), restarts=0):
    """Beam's job server on an embedded Flink cluster. Yields the Beam options that send a job to it."""
    port = find_free_port()
    # A batch job takes its retries from the cluster: it ignores Beam's --number_of_execution_retries.
    strategy = f"restart-strategy.type: fixed-delay\nrestart-strategy.fixed-delay.attempts: {restarts}\n"
    (directory / "config.yaml").write_text(strategy if restarts else "")
    command = [
        "java",
        "-Xmx2g",
        "-XX:TieredStopAtLevel=1",
        f"-Djava.io.tmpdir={directory}",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
        "-cp",
        os.pathsep.join(map(str, [find_tool("flink") / "*", *class_path])),
        "org.apache.beam.runners.flink.FlinkJobServerDriver",
        "--job-host=localhost",
        f"--job-port={port}",
        "--artifact-port=0",
        "--expansion-port=0",
        f"--flink-conf-dir={directory}",
    ]
    with _start_job_server(command, port, directory / "flink.log") as options:
        yield options


@contextmanager
def cloud_storage(directory, monkeypatch):
    """An emulator of Cloud Storage, used by this process within the block. Yields an empty bucket."""
    assert is_isolated(), "Google's client probes the metadata address: mark the test `loopback`"
    from google.cloud.storage import batch

    class NumberedRequest(batch.MIMEApplicationHTTP):
        """The emulator ignores a part of a batch that has no id. The real service asks for none."""

        def __init__(self, *request):
            super().__init__(*request)
            self["Content-ID"] = f"<{id(self)}>"

    port = find_free_port()
    (directory / "buckets" / "bucket").mkdir(parents=True)
    command = [find_tool("bin/fake-gcs-server"), "-scheme=http", "-host=127.0.0.1", f"-port={port}"]
    command += ["-backend=memory", f"-data={directory / 'buckets'}", f"-external-url=http://127.0.0.1:{port}"]
    with serve(command, port, directory / "storage.log"), monkeypatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        patch.setattr("apache_beam.internal.gcp.auth.get_service_credentials", lambda options: None)
        patch.setattr(batch, "MIMEApplicationHTTP", NumberedRequest)
        yield "gs://bucket"


@contextmanager
def _start_job_server(command, port, log):
    assert is_isolated(), "job servers may use any interface: mark the test `loopback`"
    with serve(command, port, log):
        yield ["--runner=PortableRunner", f"--job_endpoint=localhost:{port}"]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
