import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from coterie.options import Mode
from pipeline.options import parse_options
from pipeline.sources import detect_mode
from tests.loopback import build_isolated_command
from tests.servers import find_tool

dataflow = pytest.importorskip("google.cloud.dataflow_v1beta3")
pytestmark = pytest.mark.integration

DEPLOY = Path(__file__).parents[2] / "deploy"
WORKER = "coterie-worker@example-project.iam.gserviceaccount.com"


@pytest.fixture(scope="module")
def tofu(tmp_path_factory):
    """Runs OpenTofu, with loopback only, on a copy of the module."""
    directory = tmp_path_factory.mktemp("tofu")
    of_a_deployment = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars")
    module = shutil.copytree(DEPLOY, directory / "deploy", ignore=of_a_deployment) / "terraform"
    shutil.copy(Path(__file__).with_name("mock_cloud.tftest.hcl"), module)
    [providers] = find_tool("tofu/plugins").iterdir()
    shutil.copytree(providers, directory / "plugins" / "registry.opentofu.org", copy_function=os.symlink)

    def run(command, *arguments):
        line = build_isolated_command([find_tool("tofu/bin/tofu"), command, "-no-color", *arguments])
        environment = {"PATH": os.environ["PATH"], "HOME": str(directory)}
        return subprocess.run(line, cwd=module, env=environment, capture_output=True, text=True, timeout=300)

    started = run("init", f"-plugin-dir={directory / 'plugins'}")
    assert started.returncode == 0, started.stderr
    return run


@pytest.fixture(scope="module", params=["batch", "streaming"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def resources(tofu, mode):
    """The arguments of everything that an apply creates, by resource type."""
    options = 'options={time_column="sent", timezone="Europe/Berlin", header="false"}'
    done = tofu(
        "test", "-json", "-verbose", f"-var=streaming={json.dumps(mode == 'streaming')}", "-var", options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    [state] = [
        line["test_state"] for line in map(json.loads, done.stdout.splitlines()) if "test_state" in line
    ]
    by_type = {}
    for resource in state["values"]["root_module"]["resources"]:
        by_type.setdefault(resource["type"], []).append(resource["values"])
    return by_type


@pytest.fixture(scope="module")
def launch(resources):
    """The scheduler's request, as Google's client reads it: an unknown field is an error."""
    [job] = resources["google_cloud_scheduler_job"]
    body = base64.b64decode(job["http_target"][0]["body"])
    return dataflow.LaunchFlexTemplateRequest.from_json(body).launch_parameter


def test_the_module_is_valid_and_formatted(tofu):
    for done in [tofu("validate"), tofu("fmt", "-check", "-diff")]:
        assert done.returncode == 0, done.stdout + done.stderr


def test_a_misspelt_option_is_refused_before_anything_is_created(tofu):
    done = tofu("test", "-var", 'options={time_colum="sent"}')
    assert done.returncode != 0
    assert "Every key must be the name of a parameter" in done.stdout + done.stderr


def test_the_scheduler_launches_the_template_with_what_it_requires(resources, launch):
    [stored] = resources["google_storage_bucket_object"]
    template = dataflow.ContainerSpec.from_json(stored["content"])
    assert launch.container_spec_gcs_path == f"gs://{stored['bucket']}/{stored['name']}"
    assert launch.parameters["sdk_container_image"] == template.image
    optional = {parameter.name: parameter.is_optional for parameter in template.metadata.parameters}
    assert {name for name in optional if not optional[name]} <= set(launch.parameters) <= set(optional)


def test_the_launch_is_a_run_of_the_command(launch, mode):
    args = parse_options([f"--{name}={value}" for name, value in launch.parameters.items()]).to_options()
    assert detect_mode(args.inputs) is (Mode.PUBSUB if mode == "streaming" else Mode.FILES)
    assert (args.time_column, args.timezone, args.header) == (["sent"], "Europe/Berlin", False)
    assert args.output == "gs://example-project-coterie-output/coterie"


def test_workers_are_private_and_run_under_their_own_account(resources, launch):
    [subnetwork] = resources["google_compute_subnetwork"]
    assert subnetwork["private_ip_google_access"]
    assert launch.environment.subnetwork.endswith(f"/subnetworks/{subnetwork['name']}")
    assert launch.environment.ip_configuration == dataflow.WorkerIPAddressConfiguration.WORKER_IP_PRIVATE
    assert launch.environment.service_account_email == WORKER
    assert {bucket["public_access_prevention"] for bucket in resources["google_storage_bucket"]} == {
        "enforced"
    }


def test_only_running_jobs_is_granted_on_the_whole_project(resources):
    roles = {grant["role"] for grant in resources["google_project_iam_member"]}
    assert roles == {"roles/dataflow.worker", "roles/dataflow.developer", "roles/bigquery.jobUser"}
