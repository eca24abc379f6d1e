"""The stages in a pipeline without a `Run` or a store, against their twins."""

import apache_beam as beam
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to
from sklearn.metrics import adjusted_rand_score

import coterie
from coterie.events.aggregate import build_snapshots
from coterie.model.pair_transitions import count_transitions
from coterie.model.supervised import compute_weights, estimate_model
from tests.pipeline.runs import select_weeks, simulate_log
from transforms import BuildSnapshots, CloseWindows, ComputeWeights, CountTransitions, EstimateDistributions


def build_transitions(pipeline, events, columns=None, **options):
    return (
        pipeline
        | beam.Create([events[::2], events[1::2]])
        | beam.FlatMap(coterie.partials_from_frame, columns)
        | BuildSnapshots(pair_shards=2)
        | CountTransitions(pair_shards=3, **options)
    )


def test_known_groups_give_weights_whose_solution_is_the_truth():
    events, truth = coterie.simulate("steady", nodes=60, groups=3, windows=6)
    groups = truth.groupby("node")["group"].last()
    known = coterie.KnownGroups(groups[::3].to_dict())
    whole = count_transitions(build_snapshots(coterie.partials_from_frame(events), coterie.Calendar())[""])
    model = estimate_model(whole, known)
    expected = compute_weights(whole, model)
    assert (
        adjusted_rand_score(groups[expected.nodes.to_pylist()], coterie.solve(expected.weights).labels) == 1
    )

    with beam.Pipeline("FnApiRunner") as pipeline:
        transitions = build_transitions(pipeline, events)
        rows = transitions | beam.FlatMap(lambda shard: shard.to_table().to_pylist())
        assert_that(rows, equal_to(whole.to_table().to_pylist()), "transitions")
        models = transitions | EstimateDistributions(known.groups)
        assert_that(models, equal_to([("", model)]), "models")
        for name, source in [("estimated", models), ("saved", model)]:
            weights = transitions | name >> ComputeWeights(source)
            pairs = weights | f"{name} pairs" >> beam.Map(lambda graph: graph.pairs.to_pydict())
            assert_that(pairs, equal_to([expected.pairs.to_pydict()]), f"{name} weights")


def test_labels_that_name_no_node_are_refused():
    transitions = count_transitions(
        build_snapshots(coterie.partials_from_frame(simulate_log()), coterie.Calendar())[""]
    )
    with pytest.raises(coterie.CoterieError, match="needs a labelled pair"):
        estimate_model(transitions, coterie.KnownGroups({"x": "1", "y": "1", "z": "2"}))


def test_cluster_windows_gives_the_tables_of_the_python_api():
    log = simulate_log(graphs=2)
    events = pd.concat([select_weeks(log, 0, 2), select_weeks(log, 3, 5)]).assign(
        seconds=lambda rows: rows.index % 7, kind=lambda rows: rows.index % 3
    )
    expected = coterie.cluster(events, graph_column="graph", weight_column="seconds", label_column="kind")

    def check_results(results):
        results = sorted(results, key=lambda result: (result.graph, result.window))
        for name in ("windows", "memberships", "transitions", "pairs"):
            rows = pa.concat_tables(result.tables[name] for result in results if name in result.tables)
            pd.testing.assert_frame_equal(rows.to_pandas(), expected[name], check_exact=True)

    columns = coterie.EventColumns(graph="graph", weight="seconds", label="kind")
    with beam.Pipeline("FnApiRunner") as pipeline:
        assert_that(
            build_transitions(pipeline, events, columns, span_windows=2) | CloseWindows(), check_results
        )
