"""Launch the Flex Template as Dataflow does, offline, and examine the job that Dataflow would be given."""

import json

import pandas as pd
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns as urns
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2 as model
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import coterie
from deploy.launcher import launch_template
from pipeline.cli import main, report_errors
from schemas.layout import LEASES
from schemas.tables import TABLES
from tests.servers import cloud_storage
from transforms.io.directory import open_directory
from transforms.io.output import read_table
from transforms.io.store.manifest import load_manifest

pytestmark = [pytest.mark.integration, pytest.mark.loopback]

IMAGE = "images.example/coterie:1"
SUBSCRIPTION = "projects/example-project/subscriptions/events"

# The part of Dataflow's abilities that Coterie keeps to.
PRIMITIVES = {each.urn for each in (urns.primitives.PAR_DO, urns.primitives.FLATTEN, urns.primitives.IMPULSE)}
PRIMITIVES |= {urns.primitives.GROUP_BY_KEY.urn, urns.primitives.ASSIGN_WINDOWS.urn}
STATES = {"bag_spec", "read_modify_write_spec", "combining_spec"}
REQUIREMENTS = {urns.requirements.REQUIRES_STATEFUL_PROCESSING.urn}
MOST_REQUEST_BYTES = 10_000_000


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    with cloud_storage(tmp_path, monkeypatch) as name:
        yield name


def launch_job(bucket, source, *parameters):
    """Returns the launcher's exit status."""
    from_dataflow = [
        "--runner=DataflowRunner",
        "--project=example-project",
        "--region=us-central1",
        "--job_name=coterie",
        "--labels=goog-dataflow-provided-template-type=flex",
        "--no_use_public_ips",
        f"--template_location={bucket}/job_object",
        f"--staging_location={bucket}/staging",
        f"--temp_location={bucket}/temp",
        "--no_auth",
    ]
    ours = [f"--input={source}", f"--output={bucket}/out", f"--sdk_container_image={IMAGE}", *parameters]
    return report_errors(lambda: launch_template([*from_dataflow, *ours]))


def read_launched_job(bucket):
    """The request that creates the job, and the graph that it refers to."""
    request = open_directory(bucket).read("job_object")
    assert len(request) < MOST_REQUEST_BYTES
    job = json.loads(request)
    with FileSystems.open(job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"]) as file:
        return job, model.Pipeline.FromString(file.read())


def execute_graph(graph):
    """Stand in for Dataflow: run the graph that the launcher left, and return Coterie's counters."""
    for environment in graph.components.environments.values():
        environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
    counters = FnApiRunner().run_via_runner_api(graph, PipelineOptions([])).metrics().query()["counters"]
    return {
        each.key.metric.name: each.committed for each in counters if each.key.metric.namespace == "coterie"
    }


def assert_dataflow_can_run(graph, sources=()):
    parts = graph.components
    leaves = [step for step in parts.transforms.values() if not step.subtransforms]
    steps = [step for step in leaves if set(step.outputs.values()) != set(step.inputs.values())]
    others = {step.unique_name: step.spec.urn for step in steps if step.spec.urn not in PRIMITIVES}
    assert list(others.values()) == list(sources), others
    assert set(graph.requirements) <= REQUIREMENTS
    for step in steps:
        if step.spec.urn == urns.primitives.PAR_DO.urn:
            states = model.ParDoPayload.FromString(step.spec.payload).state_specs.values()
            assert {state.WhichOneof("spec") for state in states} <= STATES, step.unique_name
    assert {each.merge_status for each in parts.windowing_strategies.values()} == {
        model.MergeStatus.NON_MERGING
    }
    for environment in parts.environments.values():
        assert model.DockerPayload.FromString(environment.payload).container_image == IMAGE
        # Workers without a route to the internet could install nothing.
        staged = [
            model.ArtifactStagingToRolePayload.FromString(d.role_payload) for d in environment.dependencies
        ]
        assert not [each for each in staged if each.staged_name.endswith(("requirements.txt", ".gz", ".whl"))]


def test_a_batch_job_does_all_its_work_after_the_launcher_has_gone(bucket, tmp_path):
    events, _ = coterie.simulate("steady", nodes=60, groups=3, windows=6)
    half = len(events) // 2
    for name, rows in [("monday.csv", events[:half]), ("later/tuesday.csv", events[half:])]:
        open_directory(bucket).put(f"logs/{name}", rows.to_csv(index=False).encode())
        before = open_directory(f"{bucket}/out").list()
        assert launch_job(bucket, f"{bucket}/logs/**") == 0
        assert open_directory(f"{bucket}/out").list() == before

        job, graph = read_launched_job(bucket)
        assert job["type"] == "JOB_TYPE_BATCH"
        assert_dataflow_can_run(graph)
        counters = execute_graph(graph)
        summary = load_manifest(open_directory(f"{bucket}/out")).last_run
        assert counters["events_read"] == summary.counts.read >= len(rows)
        assert counters["windows_closed"] == summary.windows_closed >= 3
        assert open_directory(f"{bucket}/out").list(LEASES) == {}

    events.to_csv(tmp_path / "all.csv", index=False)
    assert main(["run", str(tmp_path / "all.csv"), "--output", str(tmp_path / "local")]) == 0
    for table in TABLES:
        remote, local = (read_table(output, table) for output in (f"{bucket}/out", tmp_path / "local"))
        pd.testing.assert_frame_equal(remote.to_pandas(), local.to_pandas(), check_exact=True, obj=table)
    assert open_directory(bucket).exists("out/report.html")


def test_a_batch_job_that_fails_on_a_bad_row_does_not_block_the_next(bucket):
    open_directory(bucket).put("log.csv", b"time,source,target\n2024-01-02,a,b\nnever,a,b\n")
    assert launch_job(bucket, f"{bucket}/log.csv") == 0
    with pytest.raises(Exception, match=r"log\.csv, line 3"):
        execute_graph(read_launched_job(bucket)[1])

    assert launch_job(bucket, f"{bucket}/log.csv", "--max_rejected=1") == 0
    assert execute_graph(read_launched_job(bucket)[1])["events_rejected"] == 1


def test_a_streaming_job_keeps_to_what_dataflow_supports(bucket):
    assert launch_job(bucket, SUBSCRIPTION, "--graph_column=site", "--bigquery=example-project.coterie") == 0
    job, graph = read_launched_job(bucket)
    assert job["type"] == "JOB_TYPE_STREAMING"
    assert_dataflow_can_run(graph, sources=[urns.composites.PUBSUB_READ.urn])


def test_a_dry_run_writes_nothing(bucket):
    for source in (f"{bucket}/log.csv", SUBSCRIPTION):
        assert launch_job(bucket, source, "--dry_run=true") == 0
    assert open_directory(bucket).list() == {}
