"""Distributions that come from labels or from a saved model."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import coterie
from coterie import CoterieError, KnownGroups, SavedModel
from coterie.model.labelled import LabelledPairs
from tests.model.logs import build_history, frame, observe_history, random_weeks, snapshots
from tests.model.teams import assert_partition, generate_events, make_teams

SMALL = {"nodes": 60, "groups": 3, "windows": 4, "mixing": 0.1}


def score(clustering, truth):
    return coterie.evaluate(clustering.memberships, truth).adjusted_rand.iloc[-1]


def test_known_groups_give_the_distributions_of_their_pairs():
    history = build_history(snapshots(frame(random_weeks(1))))
    groups = {"n0": "x", "n2": "x", "n3": "y", "n5": "y", "n6": "x", "absent": "z"}
    pairs = tuple((b, a, groups[a] == groups[b]) for a, b in itertools.combinations(groups, 2))
    activity = np.linspace(0.5, 1.5, len(history.nodes))
    by_node, by_pair, by_both = (
        LabelledPairs.from_known(known, observe_history(history)).estimate_distributions(activity)
        for known in (KnownGroups(groups), KnownGroups(pairs=pairs), KnownGroups(groups, pairs + pairs))
    )
    for other in (by_pair, by_both):
        assert other.rate == pytest.approx(by_node.rate)
        assert other.persistence == pytest.approx(by_node.persistence)


def test_a_few_labelled_nodes_find_all_groups():
    events, truth = coterie.simulate("steady", **SMALL)
    found = coterie.cluster(events, labels=truth.drop_duplicates("node").set_index("node").group[::3])
    assert set(found.windows.estimated_from) == {"labels"}
    assert score(found, truth) > 0.95


def test_ids_in_labels_are_read_like_those_of_events():
    assert KnownGroups({7.0: 1, " a": "x"}, ((1, np.float32(2), 1),)) == KnownGroups(
        {"7": "1", "a": "x"}, (("1", "2", True),)
    )


def test_a_frame_of_labels_is_refused():
    events, truth = coterie.simulate("steady", **SMALL)
    with pytest.raises(CoterieError, match="labels must map nodes to groups"):
        coterie.cluster(events, labels=truth)


def test_labels_of_absent_nodes_are_not_passed_off_as_used():
    found = coterie.cluster(coterie.simulate("steady", **SMALL).events, labels={"x": 1, "y": 1, "z": 2})
    assert set(found.windows.estimated_from) == {"groups"}


@pytest.mark.parametrize(
    ("labels", "cause"), [({"a": 1, "b": 2}, "same group"), ({"a": 1, "b": 1}, "different")]
)
def test_labels_of_one_relation_are_refused(labels, cause):
    with pytest.raises(CoterieError, match=cause):
        coterie.cluster(frame(random_weeks(0)), labels=labels)


@pytest.fixture(scope="module")
def saved():
    return coterie.cluster(coterie.simulate("steady", **SMALL).events).model


def test_a_saved_model_applies_to_another_log(saved):
    assert SavedModel.from_json(saved.to_json()) == saved
    events, truth = coterie.simulate("steady", **{**SMALL, "nodes": 80, "seed": 5})
    found = coterie.cluster(events, saved_model=saved)
    assert set(found.windows.estimated_from) == {"model"}
    assert found.model.persistence == saved.persistence
    assert np.divide(*found.model.rate) == pytest.approx(np.divide(*saved.rate), rel=0.01)
    assert score(found, truth) > 0.95


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("markov", "steady", {}),
        ("durations", "durations", {}),
        ("independent", "steady", {"model": "independent"}),
        ("aggregate", "steady", {"model": "aggregate"}),
    ],
)
def test_a_model_of_format_1_finds_the_groups_of_another_log(name, shape, options):
    """Each file was saved by release 0.1.0, from six windows of the same shape with seed 0."""
    saved = SavedModel.from_json((Path(__file__).parent / "fixtures" / f"{name}-1.json").read_bytes())
    events, truth = coterie.simulate(shape, windows=6, seed=1)
    assert score(coterie.cluster(events, saved_model=saved, **options), truth) > 0.95
    assert SavedModel.from_json(saved.to_json()) == saved


def test_format_1_keeps_the_shares_of_its_labels():
    inside = {"rates": [0.2, 0.3], "start": [0.9, 0.1], "leave": [[0.5, 0.4, 0.1], [0.2, 0.2, 0.6]]}
    document = {
        "format": 1,
        "model": "markov",
        "labels": ["call", "mail"],
        "inside": inside,
        "across": inside,
    }
    shares = SavedModel.from_json(json.dumps(document)).distributions.label_shares
    assert shares[0] == pytest.approx(np.array([[0.9, 0.1], [0.8, 0.2], [0.25, 0.75]]))


@pytest.mark.parametrize("seed", range(3))
def test_two_labelled_pairs_against_the_log_leave_the_other_nodes_alone(seed):
    teams = make_teams(4, 15)
    labels = KnownGroups(pairs=(("n000", "n001", True), ("n000", "n015", False)))
    found = coterie.cluster(generate_events([teams | {"n000": 1}] * 8, seed=seed), labels=labels)
    assert_partition(found, range(3, 8), {node: team for node, team in teams.items() if node != "n000"})


def test_a_label_that_the_model_lacks_says_nothing(saved):
    wider = saved.select_labels(("a new kind", "contact"))
    assert wider.label_shares[:, [0, 2], 1].tolist() == saved.distributions.label_shares[:, :, 0].tolist()
    assert wider.label_shares[0, :, 0].tolist() == wider.label_shares[1, :, 0].tolist()
    with pytest.raises(CoterieError, match="knows the labels contact"):
        saved.select_labels(("low", "high"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "format is 3"),
        ({"labels": ["a", "b"]}, "do not match"),
        ({"inside": {}}, "no 'rate'"),
        ({"inside": {"rate": 0}}, "positive"),
    ],
)
def test_a_damaged_model_is_refused(saved, change, cause):
    with pytest.raises(CoterieError, match=cause):
        SavedModel.from_json(json.dumps(json.loads(saved.to_json()) | change))
