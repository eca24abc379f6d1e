import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import coterie
from tests import servers
from tests.image import build_image_environment


@pytest.fixture
def logs(tmp_path):
    """Two files of three graphs each. The second adds two weeks, and revises the third."""
    events, _ = coterie.simulate("steady", nodes=60, groups=3, windows=6, graphs=3)
    week = (events["time"] - events["time"].min().floor("D")).dt.days // 7
    later = (week >= 4) | ((week == 2) & (events.index % 2 == 0))
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    events[~later].to_csv(paths[0], index=False)
    events[later].to_csv(paths[1], index=False)
    return paths


@pytest.fixture
def start_command(tmp_path):
    """Starts `coterie run` as the built wheel has it."""
    environment = build_image_environment()

    def start(inputs, output, *options):
        arguments = [*inputs, "--output", output, "--graph-column=graph", *options]
        return subprocess.Popen(
            ["python", "-m", "pipeline", "run", *arguments],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return start


@pytest.fixture
def command(start_command):
    """Runs `coterie run` to its end."""

    def run(*arguments):
        with start_command(*arguments) as process:
            try:
                stdout, stderr = process.communicate(timeout=600)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    return run


@pytest.fixture
def kill_orders(tmp_path):
    """The directory in which a test tells workers where to die: see killer/sitecustomize.py."""
    (tmp_path / "kill-orders").mkdir()
    return tmp_path / "kill-orders"


@pytest.fixture
def runner(request, tmp_path, kill_orders):
    """Beam's options for a runner whose workers are processes of their own, with only the built wheel."""
    if request.param == "local":
        yield ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
        return
    environment = build_image_environment()
    environment["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).with_name('killer')}"
    environment["KILL_ORDERS"] = str(kill_orders)
    port = servers.find_free_port()
    pool = ["python", "-m", "apache_beam.runners.worker.worker_pool_main", f"--service_port={port}"]
    with ExitStack() as stack:
        stack.enter_context(servers.serve(pool, port, tmp_path / "workers.log", env=environment, cwd="/"))
        if request.param == "prism":
            options = stack.enter_context(servers.prism(tmp_path))
        else:
            restarts = {"flink": 0, "restarting-flink": 6}[request.param]
            options = stack.enter_context(servers.flink(tmp_path, restarts=restarts))
            options += ["--parallelism=2", "--sdk_worker_parallelism=2"]
        yield [*options, "--environment_type=EXTERNAL", f"--environment_config=localhost:{port}"]
