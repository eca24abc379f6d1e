"""One step of Newton's method on the intensities, heterogeneities and activities, compiled."""

import math

import numpy as np

from coterie.arrays import Floats
from coterie.convex.kernels import helper_kernel, kernel
from coterie.model.distributions import DEFAULT_HETEROGENEITY, SMOOTHING
from coterie.model.likelihood import Parameters

TOLERANCE = 0.1  # of the last Newton step in the logarithm of a parameter
ACTIVITY_TOLERANCE = 0.03  # of the root mean square step, since these converge linearly
ACTIVITY_PRIOR_SHAPE = 2.0  # gamma with mean 1: a node with one contact is taken for nearly average
LOG_HETEROGENEITY_VARIANCE = 4.0  # of its normal prior
_ACTIVITY_DAMPING = 0.75  # both ends of every pair move at once

# How the relations' heterogeneities are constrained: not rising with distance, equal, or in fixed ratios.
ORDERED, EQUAL, FIXED = range(3)


@kernel
def apply_newton_step(
    parameters: Parameters, derivatives: Floats, by_node: Floats, exposures: Floats, constraint: int
) -> bool:
    """Update `parameters` in place, and return whether they have converged.

    Args:
        parameters: The present values.
        derivatives: With `by_node`, the result of `sum_derivatives` for them.
        by_node: See `derivatives`.
        exposures: (relations, nodes), from `sum_exposures`.
        constraint: ORDERED, EQUAL or FIXED. With FIXED, the intensities keep their ratios too.
    """
    activity, intensity, heterogeneity, _ = parameters
    expected, expected_by_node = np.zeros(len(intensity)), np.zeros(len(activity))
    for relation in range(len(intensity)):
        for node in range(len(activity)):
            expected[relation] += intensity[relation] * exposures[relation, node] / 2
            expected_by_node[node] += intensity[relation] * exposures[relation, node]
    largest_step = _update_relations(intensity, heterogeneity, derivatives, expected, constraint)
    activity_step, scale = _update_activities(activity, by_node, expected_by_node)
    for relation in range(len(intensity)):
        intensity[relation] *= scale * scale
    return bool(largest_step < TOLERANCE and activity_step < ACTIVITY_TOLERANCE)


@helper_kernel
def _update_relations(
    intensity: Floats, heterogeneity: Floats, derivatives: Floats, expected: Floats, constraint: int
) -> float:
    """Step in the log intensity u and the log heterogeneity w. Returns the largest step."""
    count = len(intensity)
    # Half a contact in each relation keeps its intensity finite, also where it has no exposure.
    for relation in range(count):
        derivatives[0, relation] += SMOOTHING
        expected[relation] = max(expected[relation], 1e-9) + SMOOTHING * (expected[relation] < SMOOTHING / 4)
    if constraint == FIXED:  # one step for all relations
        expected.fill(expected.sum())
        for row in range(len(derivatives)):
            derivatives[row].fill(derivatives[row].sum())
    u_steps, u_slopes, targets, curvatures = np.empty((4, count))
    for relation in range(count):
        first, by_w, second, by_uw, by_ww = derivatives[:, relation]
        by_u, by_uu = first * math.log(first / expected[relation]), second - first
        prior = math.log(heterogeneity[relation] / DEFAULT_HETEROGENEITY) / LOG_HETEROGENEITY_VARIANCE
        u_steps[relation], u_slopes[relation] = -by_u / by_uu, -by_uw / by_uu
        curvatures[relation] = abs(by_ww - by_uw * by_uw / by_uu) + 1 / LOG_HETEROGENEITY_VARIANCE
        step = (by_w - by_uw * by_u / by_uu - prior) / curvatures[relation]
        targets[relation] = step + (constraint != FIXED) * math.log(heterogeneity[relation])

    largest_step = 0.0
    for relation in range(count):
        # Contacts may recur more among closer pairs, but not less: a search would then find sets with few
        # strangers in any log whose closeness is not gamma distributed. This is isotonic regression.
        target = _average_range(targets, curvatures, 0, count)
        if constraint == ORDERED:
            target = np.inf
            for start in range(relation + 1):
                highest = -np.inf
                for stop in range(relation + 1, count + 1):
                    highest = max(highest, _average_range(targets, curvatures, start, stop))
                target = min(target, highest)
        w_step = min(max(target - (constraint != FIXED) * math.log(heterogeneity[relation]), -1.0), 1.0)
        u_step = min(max(u_steps[relation] + u_slopes[relation] * w_step, -2.0), 2.0)
        intensity[relation] *= math.exp(u_step)
        heterogeneity[relation] *= math.exp(w_step)
        largest_step = max(largest_step, abs(u_step), abs(w_step))
    return largest_step


@helper_kernel
def _average_range(values: Floats, weights: Floats, start: int, stop: int) -> float:
    total = total_weight = 0.0
    for index in range(start, stop):
        total += values[index] * weights[index]
        total_weight += weights[index]
    return total / total_weight


@helper_kernel
def _update_activities(activity: Floats, by_node: Floats, expected: Floats) -> tuple[float, float]:
    """Returns the standard deviation of the steps, and the factor that restored a mean activity of 1."""
    count = len(activity)
    # The mean step is that of the intensities, so it is left out here.
    calibration = by_node[:, 0].sum() / max(float(expected.sum()), 1e-9)
    steps, firsts = np.empty((2, count))
    for node in range(count):
        firsts[node] = by_node[node, 0] + ACTIVITY_PRIOR_SHAPE
        ratio = firsts[node] / (expected[node] * calibration + ACTIVITY_PRIOR_SHAPE * activity[node])
        steps[node] = math.log(ratio) / (1 - min(by_node[node, 1] / firsts[node], 0.8))
    mean_step, total, total_square = _average_range(steps, firsts, 0, count), 0.0, 0.0
    for node in range(count):
        step = _ACTIVITY_DAMPING * min(max(steps[node] - mean_step, -2.0), 2.0)
        activity[node] *= math.exp(step)
        total, total_square = total + step, total_square + step * step
    scale = float(activity.sum()) / count
    for node in range(count):
        activity[node] /= scale
    return math.sqrt(max(total_square / count - (total / count) ** 2, 0.0)), scale
