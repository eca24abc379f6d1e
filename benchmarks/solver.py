"""The convex step beside ADMM, cvxpy with SCS and igraph's Leiden: python -m benchmarks.solver."""

from functools import partial

import cvxpy
import igraph
import numpy as np
import scipy.sparse as sp

import coterie
from benchmarks.harness import print_table, timed
from benchmarks.planted import generate_contact_weights, generate_partial_graph
from coterie import paper
from coterie.convex.search import improve_partition


def compare_with_admm():
    edges, groups = generate_partial_graph(0.32, 0.02, seed=0)
    weights = paper.edge_weights(edges, 0.32, 0.02)
    fastest = None
    for method, repeats in (("low-rank", 5), ("admm", 1)):
        seconds, solution = timed(partial(coterie.solve, weights, method=method), repeats)
        fastest = fastest or seconds
        yield method, seconds, seconds / fastest, (solution.labels == groups).all(), solution.gap


def generate_loose_problems():
    """Problems whose relaxation is not tight."""
    for nodes, size in ((60, 15), (100, 20), (180, 30), (250, 25)):
        yield "contacts", generate_contact_weights(nodes, size, degree=10, across=0.4)[0].toarray()
    for nodes, p in ((60, 0.6), (120, 0.5), (250, 0.4)):
        yield "partially observed", paper.edge_weights(generate_partial_graph(p, 0.15, 0, nodes)[0], p, 0.15)


def solve_with_scs(matrix):
    y = cvxpy.Variable(matrix.shape, PSD=True)
    objective = cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(matrix, y)))
    return cvxpy.Problem(objective, [cvxpy.diag(y) == 1, y >= 0]).solve("SCS", eps=1e-4)


def compare_with_scs():
    for name, matrix in generate_loose_problems():
        seconds, solution = timed(partial(coterie.solve, matrix), 3)
        peer_seconds, optimum = timed(partial(solve_with_scs, matrix))
        distances = (f"{value / optimum - 1:+.2%}" for value in (solution.objective, solution.upper_bound))
        yield name, len(matrix), seconds, peer_seconds, peer_seconds / seconds, *distances


def compare_with_leiden():
    for nodes in (1_000, 10_000, 100_000):
        weights, groups = generate_contact_weights(nodes)
        upper = sp.triu(weights.sparse).tocoo()
        graph = igraph.Graph(nodes, np.column_stack(upper.coords), edge_attrs={"weight": upper.data})
        cold_seconds, _ = timed(partial(improve_partition, weights), 2)
        warm_seconds, solution = timed(partial(coterie.solve, weights, start=groups), 2)
        leiden_seconds, _ = timed(partial(graph.community_leiden, "modularity", weights="weight"), 2)
        yield nodes, upper.nnz, cold_seconds, warm_seconds, solution.gap, leiden_seconds


def main():
    print_table(["Method, n = 1000", "Seconds", "Relative", "Recovered", "Gap"], compare_with_admm())
    print()
    header = ["Problem", "Nodes", "solve, s", "SCS, s", "Speed-up", "Partition vs SCS", "Bound vs SCS"]
    print_table(header, compare_with_scs())
    print()
    print_table(
        ["Nodes", "Pairs", "Cold search, s", "Warm solve, s", "Gap", "Leiden, s"], compare_with_leiden()
    )


if __name__ == "__main__":
    main()
