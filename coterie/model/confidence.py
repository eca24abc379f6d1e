"""How probable each node's group is, given the other nodes' groups."""

import math

import numpy as np

from coterie.arrays import Floats, Ints
from coterie.convex.kernels import Graph, kernel
from coterie.convex.moves import split_row, sum_by_group
from coterie.convex.weights import PairWeights

# Divides the evidence for a node's group. The groups were fitted to the same contacts, which overstates it.
MEMBERSHIP_TEMPERATURE = 2.0
_NEGLIGIBLE_LOG_ODDS = -40.0  # below the rounding error of a sum with 1


def compute_group_probabilities(
    weights: PairWeights, groups: Ints, nats_per_weight: float
) -> tuple[Floats, Ints]:
    """The posterior of each node's group, with a prior in proportion to the groups' sizes.

    Args:
        weights: The mean log-likelihood ratios.
        groups: Numbered from 0, or -1 for a node in none.
        nats_per_weight: The factor from a sum of weights to evidence.

    Returns:
        The probability of each node's group, and the likeliest other group that it has met, or -1.
    """
    graph, group_count = Graph.from_weights(weights), int(groups.max(initial=-1)) + 1
    classes = (groups % (group_count + 1)).astype(np.uint32)
    sums, sizes = (
        sum_by_group(graph.factor, classes, group_count + 1),
        np.bincount(classes, minlength=group_count + 1),
    )
    sums, sizes = sums[:-1] * (graph.scale * nats_per_weight), sizes[:-1]
    probability, runner_up = np.zeros(len(groups)), np.full(len(groups), -1)
    total_low_rank = np.einsum("ij,j->i", graph.factor, sums.sum(axis=0))
    _write_probabilities(graph, classes, sums, sizes, total_low_rank, nats_per_weight, probability, runner_up)
    return probability, runner_up


@kernel
def _write_probabilities(
    graph: Graph,
    groups: Ints,
    sums: Floats,
    sizes: Ints,
    total_low_rank: Floats,
    nats: float,
    probability: Floats,
    runner_up: Ints,
) -> None:
    """`sums` of the factor by group, and each node's `total_low_rank` term, are scaled to nats."""
    _, indices, values, factor, scale = graph
    across_entries = np.empty(len(groups) + 1, np.uint64)
    group_count, total_size = len(sizes), 0
    pull, logits, log_sizes = np.zeros(group_count + 1), np.zeros(group_count + 1), np.zeros(group_count)
    is_seen, seen = np.zeros(group_count + 1, np.bool_), np.empty(group_count + 2, np.uint32)
    is_seen[group_count] = True
    for group in range(group_count):
        log_sizes[group], total_size = math.log(sizes[group]), total_size + sizes[group]
    for node in range(len(groups)):
        own = groups[node]
        seen[0], seen_count = own, np.uint64(not is_seen[own])
        is_seen[own] = True
        inside, _, across_count = split_row(graph, groups, node, across_entries, False)
        pull[own] = inside
        for index in range(across_count):
            entry = across_entries[index]
            group = groups[indices[entry]]
            seen[seen_count] = group
            seen_count += np.uint64(not is_seen[group])
            is_seen[group] = True
            pull[group] += values[entry]
        for column in range(len(scale)):
            pull[own] -= factor[node, column] ** 2 * scale[column]
        best_logit = unseen_logit = -np.inf
        unseen_size, unseen_weight = total_size, total_low_rank[node]
        for index in range(seen_count):
            group, low_rank = seen[index], 0.0
            for column in range(len(scale)):
                low_rank += factor[node, column] * sums[group, column]
            logits[index] = nats * pull[group] + low_rank + log_sizes[group]
            unseen_size, unseen_weight = unseen_size - sizes[group], unseen_weight - low_rank
            pull[group], is_seen[group] = 0.0, False
            if group != own and logits[index] > best_logit:
                best_logit, runner_up[node] = logits[index], group
        if own < group_count:
            if unseen_size:  # the groups that the node has not met, taken as equal
                unseen_logit = unseen_weight / (group_count - seen_count) + math.log(unseen_size)
            odds_sum = math.exp(unseen_logit - logits[0])  # an overflow gives the probability 0
            for index in range(seen_count):
                if logits[index] - logits[0] > _NEGLIGIBLE_LOG_ODDS:
                    odds_sum += math.exp(logits[index] - logits[0])
            probability[node] = 1 / odds_sum
