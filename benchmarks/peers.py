"""Baseline algorithms, on the graph of pairs weighted by their number of windows in contact."""

import random

import numpy as np
import pandas as pd


def encode_pairs(contacts):
    """Return the nodes, (pairs, 2) node indices and (pairs,) weights of (window, source, target) rows."""
    pairs = contacts.groupby(["source", "target"], sort=False).size()
    ends, nodes = pd.factorize(np.concatenate([pairs.index.get_level_values(end) for end in (0, 1)]))
    return nodes, ends.reshape(2, -1).T, pairs.to_numpy(float)


def run_leiden(node_count, edges, weights):
    """igraph's Leiden on modularity, with its default of two iterations."""
    import igraph

    random.seed(0)
    graph = igraph.Graph(node_count, list(zip(*edges.T.tolist(), strict=True)))  # faster than from the array
    return graph.community_leiden("modularity", weights=weights.tolist()).membership


def run_infomap(node_count, edges, weights):
    from infomap import Infomap

    search = Infomap(silent=True, two_level=True)
    search.add_links(np.c_[edges, weights])
    search.run()
    modules = search.get_modules()
    return [modules[node] for node in range(node_count)]


def run_on_aggregate(method, contacts):
    nodes, edges, weights = encode_pairs(contacts)
    return pd.Series(method(len(nodes), edges, weights), nodes)
