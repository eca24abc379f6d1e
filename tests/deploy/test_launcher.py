import json
from pathlib import Path

import pytest
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions

from coterie import CoterieError
from deploy.describe import build_metadata
from pipeline.options import PARAMETERS, CoterieOptions, parse_options

REQUIRED = ["--input=gs://logs/*.csv", "--output=gs://tables/out"]


def parse_parameters(*flags):
    return parse_options([*REQUIRED, *flags]).to_options()


def test_the_metadata_is_in_step_with_the_command():
    stored = json.loads((Path(__file__).parents[2] / "deploy" / "metadata.json").read_text())
    assert stored == build_metadata(), "run `python -m deploy.describe > deploy/metadata.json`"


def test_every_parameter_has_the_help_that_dataflow_requires():
    assert [each["name"] for each in build_metadata()["parameters"] if not each["helpText"]] == []


def test_no_parameter_has_the_name_of_a_beam_option():
    groups = [group for group in PipelineOptions.__subclasses__() if group is not CoterieOptions]
    names = {name for group in groups for name in group([]).get_all_options(current_only=True)}
    assert "labels" in names
    assert names & set(PARAMETERS.values()) == set()


def test_parameters_become_the_commands_options():
    flags = [*REQUIRED, "--time_column=-sent=at", "--window=1d", "--clusters=3", "--region=europe-west1"]
    options = (pipeline_options := parse_options(flags)).to_options()
    assert (options.inputs, options.output) == (["gs://logs/*.csv"], "gs://tables/out")
    assert (options.time_column, options.window, options.clusters) == (["-sent=at"], "1d", 3)
    assert pipeline_options.view_as(GoogleCloudOptions).region == "europe-west1"


def test_a_json_list_stands_for_a_repeated_parameter():
    assert parse_options([*REQUIRED, '--target_column=["To","Cc"]']).to_options().target_column == [
        "To",
        "Cc",
    ]


def test_an_empty_field_keeps_the_default():
    assert parse_parameters("--window=", "--header=") == parse_parameters()


def test_switches_are_true_or_false():
    assert [parse_parameters(f"--header={value}").header for value in ["true", "false"]] == [True, False]
    assert [parse_parameters(f"--quiet={value}").quiet for value in ["true", "false"]] == [True, False]
    with pytest.raises(CoterieError, match="`header` must be true or false"):
        parse_parameters("--header=perhaps")


def test_the_jobs_labels_are_not_taken_for_known_groups():
    options = parse_options([*REQUIRED, "--labels=team=research", "--labels_file=gs://logs/known.csv"])
    assert options.to_options().labels == "gs://logs/known.csv"
    assert options.view_as(GoogleCloudOptions).labels == ["team=research"]
