"""Figures 1 to 3 of Lim, Chen and Xu (2014): python -m benchmarks.figures [--trials N] [--output DIR]."""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import binomtest, sem, t

import coterie
from benchmarks.harness import DATA, check_real_data, print_table
from benchmarks.planted import generate_partial_graph
from coterie import paper
from coterie.convex.inputs import validate_weights
from coterie.convex.search import improve_partition
from coterie.evaluation import agreement

DIFFERENCES = np.arange(2, 11) * 0.05
WEIGHTS = {
    "MLE": paper.edge_weights,
    "linear": partial(paper.edge_weights, rule=paper.linear),
    "uniform": partial(paper.edge_weights, rule=paper.uniform),
    "imputed": paper.imputed_weights,
}
FRACTIONS = (0.0025, 0.005, 0.01, 0.015, 0.02, 0.025)
MODELS = ("markov", "independent", "aggregate")
TERM = pd.date_range("2004-09-12", periods=14, freq="7D")
MARKERS = "osv^"


def check_recovery(weights, groups):
    """Whether the search finds the planted clusters, and whether they are also the relaxation's optimum."""
    if not (improve_partition(weights) == groups).all():
        return False, False
    # Only the certificate matters here, and it does not depend on `tolerance`.
    solution = coterie.solve(weights, start=groups, tolerance=0.03)
    is_recovered = (solution.labels == groups).all()
    return is_recovered, is_recovered and solution.certified


def compute_planted_panels(get_probabilities, trials):
    """Panels of {weights: successes by difference and trial}."""
    outcomes = {name: np.zeros((len(DIFFERENCES), trials, 2), bool) for name in WEIGHTS}
    for index, trial in np.ndindex(len(DIFFERENCES), trials):
        p, q = get_probabilities(DIFFERENCES[index])
        edges, groups = generate_partial_graph(p, q, seed=(index, trial))
        for name, compute_weights in WEIGHTS.items():
            outcomes[name][index, trial] = check_recovery(
                validate_weights(compute_weights(edges, p, q)), groups
            )
    titles = {1: "Certified optimum of the relaxation", 0: "Found by the search"}
    return {
        title: {name: values[..., index] for name, values in outcomes.items()}
        for index, title in titles.items()
    }


def load_reality_mining():
    """The autumn term's events, its (14, n, n) edges, the node ids and their schools."""
    events = pd.read_csv(DATA / "reality-mining/weekly-proximity.csv", parse_dates=["week_start"])
    events = events[events.week_start.isin(TERM)]
    node_ids, ends = np.unique(events[["a", "b"]], return_inverse=True)
    edges = np.zeros((len(TERM), len(node_ids), len(node_ids)), int)
    edges[TERM.get_indexer(events.week_start), ends[:, 0], ends[:, 1]] = 1
    schools = (
        pd.read_csv(DATA / "reality-mining/subjects.csv", index_col="subject").group[node_ids].to_numpy()
    )
    return events, edges | edges.swapaxes(1, 2), node_ids.astype(str), schools


def cluster_with_paper_weights(edges, model, first, second, same):
    """The paper's method: two labels, with mu and nu counted on the labelled pairs."""

    def estimate_distribution(codes, shape):
        counts = np.bincount(codes.ravel(), minlength=np.prod(shape)).reshape(shape) + 0.5
        return counts / counts.sum(axis=-1, keepdims=True)

    if model == "aggregate":
        edges = edges.max(axis=0, keepdims=True)
    sequences = [edges[:, first[mask], second[mask]] for mask in (same, ~same)]
    if model == "markov":
        weights = paper.markov_weights(
            edges, *(estimate_distribution(2 * values[:-1] + values[1:], (2, 2)) for values in sequences)
        )
    else:
        weights = paper.independent_weights(
            edges, *(estimate_distribution(values, 2) for values in sequences)
        )
    return coterie.solve(weights).labels


def cluster_with_coterie(events, node_ids, model, first, second, same):
    known = coterie.KnownGroups(
        pairs=tuple(zip(node_ids[first], node_ids[second], same.tolist(), strict=True))
    )
    columns = {"time_column": "week_start", "source_column": "a", "target_column": "b"}
    memberships = coterie.cluster(
        events, **columns, week_start="sunday", model=model, labels=known
    ).memberships
    return (
        memberships[memberships.window_start == memberships.window_start.max()]
        .set_index("node")
        .cluster[node_ids]
    )


def compute_reality_panels(trials):
    """Panels of {model: pair accuracy by fraction and trial}."""
    events, edges, node_ids, schools = load_reality_mining()
    methods = {
        "The paper's weights": partial(cluster_with_paper_weights, edges),
        "coterie.cluster, with presence and activity": partial(cluster_with_coterie, events, node_ids),
    }
    panels = {title: {model: np.zeros((len(FRACTIONS), trials)) for model in MODELS} for title in methods}
    pairs = np.column_stack(np.triu_indices(len(node_ids), 1))
    for index, trial in np.ndindex(len(FRACTIONS), trials):
        rng = np.random.default_rng((index, trial))
        first, second = rng.choice(pairs, round(FRACTIONS[index] * len(pairs)), replace=False).T
        for title, method in methods.items():
            for model in MODELS:
                groups = method(model, first, second, schools[first] == schools[second])
                panels[title][model][index, trial] = agreement(schools, groups).pair_accuracy
    return panels


def compute_confidence_interval(outcomes):
    """The 95% confidence interval of the mean: Wilson's for successes, Student's for scores."""
    if outcomes.dtype == bool:
        return binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(method="wilson")
    return outcomes.mean() + sem(outcomes) * t.ppf([0.025, 0.975], len(outcomes) - 1)


def plot_figure(path, heading, x_label, y_label, xs, panels):
    figure, axes = plt.subplots(1, len(panels), figsize=(9, 3.6), sharey=True, layout="constrained")
    for plot, (title, curves) in zip(axes, panels.items(), strict=True):
        for order, (name, outcomes) in enumerate(curves.items()):
            means = outcomes.mean(axis=1)
            errors = np.abs(np.array([compute_confidence_interval(values) for values in outcomes]).T - means)
            x_offset = (order - (len(curves) - 1) / 2) * np.ptp(xs) / 100  # keeps equal curves visible
            plot.errorbar(
                np.add(xs, x_offset), means, errors, marker=MARKERS[order], elinewidth=0.6, label=name
            )
        plot.set(title=title, xlabel=x_label)
        plot.grid(alpha=0.3)
        print(f"\n{heading}: {title}\n")
        rows = ([name, *values.mean(axis=1).tolist()] for name, values in curves.items())
        print_table([x_label, *(f"{x:.3g}" for x in xs)], rows)
    axes[0].set_ylabel(y_label)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.suptitle(heading)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--figures", type=int, nargs="+", choices=(1, 2, 3), default=(1, 2, 3))
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    planted = {
        1: ("sparse graphs, q = 0.02, s = 0.5", lambda difference: (0.02 + difference, 0.02)),
        2: ("dense graphs, p = 0.98, s = 0.5", lambda difference: (0.98, 0.98 - difference)),
    }
    for number in args.figures:
        if number in planted:
            subject, get_probabilities = planted[number]
            content = (
                "p - q",
                "success rate",
                DIFFERENCES,
                compute_planted_panels(get_probabilities, args.trials),
            )
        elif not check_real_data("Figure 3"):
            continue
        else:
            subject = "Reality Mining, 14 weeks"
            content = (
                "fraction of pairs labelled",
                "pair accuracy",
                FRACTIONS,
                compute_reality_panels(args.trials),
            )
        plot_figure(
            args.output / f"figure-{number}.png",
            f"Figure {number}: {subject}, {args.trials} trials",
            *content,
        )


if __name__ == "__main__":
    main()
