import numpy as np
import pytest
import scipy.sparse as sp

import coterie
from coterie.convex.constraints import LinkConstraints, solve_constrained
from tests.model.teams import assert_partition, generate_events, get_memberships, make_teams


@pytest.mark.parametrize("clusters", [None, 3])
@pytest.mark.parametrize("seed", range(8))
def test_the_bound_holds_for_every_feasible_partition(problems, seed, clusters):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0.3, 1, (8, 8)), 1)
    weights = coterie.PairWeights(sp.csr_array(upper + upper.T), rng.random((8, 2)), np.array([-0.5, 0.2]))
    constraints = LinkConstraints(np.array([0, 0, 1, 2, 3, 3, 4, 5]), np.array([[0, 1], [3, 1], [4, 5]]))

    def is_feasible(labels):
        pairs = labels[..., [0, 4, 0, 4, 6]] == labels[..., [1, 5, 2, 2, 7]]
        return (pairs == [True, True, False, False, False]).all(axis=-1)

    partitions = problems.list_partitions(8)
    partitions = partitions[is_feasible(partitions)]
    values = ((partitions[:, :, None] == partitions[:, None]) * weights.toarray()).sum(axis=(1, 2))
    solution = solve_constrained(weights, constraints, np.zeros(8, int), clusters)
    assert is_feasible(solution.labels)
    assert solution.objective == pytest.approx(
        values[(partitions.max(axis=1) + 1 == clusters) | (not clusters)].max()
    )
    assert values.max() - 1e-9 <= solution.upper_bound <= values.max() + 0.25 * np.abs(upper).sum()


def test_constraints_override_the_log_also_through_an_absent_node():
    teams = make_teams(3, 15)
    constraints = [("n000", "absent", True), ("absent", "n015", True), ("n030", "n031", False)]
    result = coterie.cluster(generate_events([teams] * 6, inside_rate=0.8), constraints=constraints)
    for week in range(6):
        ids = get_memberships(result, week).cluster
        assert ids["n000"] == ids["n015"]
        assert ids["n030"] != ids["n031"]
    constrained = {node for pair in constraints for node in pair[:2]}
    assert_partition(
        result, range(1, 6), {node: team for node, team in teams.items() if node not in constrained}
    )
    assert result.changes.empty


@pytest.mark.parametrize(
    ("pairs", "chain"),
    [
        ([("a", "b", True), ("c", "b", True), ("c", "a", False)], "'a' = 'b' = 'c'"),
        ([(1, 2, True), (2.0, "1", False)], "'1' = '2'"),
    ],
)
def test_contradictory_constraints_raise_with_the_node_names(pairs, chain):
    with pytest.raises(coterie.CoterieError, match=f"contradict each other: .* but {chain} must"):
        coterie.Constraints(pairs)


def test_constraints_that_need_more_groups_than_given_are_rejected():
    cannot_links = [("n000", "n001", False), ("n001", "n002", False), ("n000", "n002", False)]
    with pytest.raises(coterie.CoterieError, match="no partition into clusters=2 groups"):
        coterie.cluster(
            generate_events([make_teams(2, 10)] * 2, inside_rate=2), constraints=cannot_links, clusters=2
        )
