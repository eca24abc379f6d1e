"""`python -m benchmarks.accuracy`: the defaults beside the peers, where the true groups are known."""

import warnings

import numpy as np

import coterie
from benchmarks.harness import DATA, check_real_data, print_table
from benchmarks.labelled_logs import LabelledLog
from benchmarks.real_logs import REAL_LOGS

LOGS = [
    "reality-mining",
    "workplace-2013",
    "workplace-2015",
    "highschool-2012",
    "email-eu",
    "enron",
    "english-football",
    "ncaa-football",
    "korea-assembly",
    "baboon-fission",
]
PEERS, PEER_HISTORIES = ("Leiden", "Infomap"), (1, 2, 4, 14)
SEEDS = (11, 12, 13)
SIMULATED = {
    "Equal densities, contacts last longer inside": ("durations", {}),
    "Steady groups": ("steady", {}),
    "A split and a merge": ("lifelike", {"windows": 26}),
    "All groups change at once": ("change", {"windows": 30}),
    "Heavy-tailed activity": ("heavy-tailed", {}),
    "One giant group": ("giant", {"nodes": 2000}),
    "400 groups of 5": ("tiny-groups", {"nodes": 2000, "groups": 400}),
}


def read_real_logs():
    return (
        {name: LabelledLog.read(DATA / "logs" / name) for name in LOGS}
        if check_real_data("the real logs")
        else {}
    )


def compare_methods(log):
    """Coterie's index, delay and false moves, and each peer's index at its best history in hindsight."""
    memberships, _ = log.cluster()
    index, delay, false_moves = log.score(log.to_labels(memberships))
    peers = [max(log.score(log.run_peer(peer, history))[0] for history in PEER_HISTORIES) for peer in PEERS]
    return [index, *peers, max(peers), delay, false_moves]


def format_row(name, scores):
    return [name, *("" if np.isnan(score) else f"{score:.3f}" for score in scores)]


def list_rows():
    real = read_real_logs()
    fixed = {name: log for name, log in real.items() if log.has_fixed_groups}
    plain = {name: [log] for name, log in real.items()}
    planted = {
        f"{name}, reorganized": [log.reorganize(seed) for seed in SEEDS] for name, log in fixed.items()
    }
    for logs in filter(None, (plain, planted)):
        scores = {
            name: np.mean([compare_methods(log) for log in variants], axis=0)
            for name, variants in logs.items()
        }
        yield from (format_row(name, each) for name, each in scores.items())
        yield format_row("**Mean**", np.nanmean(list(scores.values()), axis=0))
    for name, (shape, settings) in SIMULATED.items():
        yield format_row(
            name, compare_methods(LabelledLog.simulate(shape, **{"windows": 14, "seed": 11} | settings))
        )


def score_last_window(events, truth, **options):
    return coterie.evaluate(coterie.cluster(events, **options).memberships, truth).iloc[-1]


def score_with_help():
    if not check_real_data("Reality Mining"):
        return
    log = REAL_LOGS["Reality Mining, autumn"]
    events, truth = log.read(DATA)
    two = score_last_window(events, truth, clusters=2, **log.options).pair_accuracy
    yield "Reality Mining, pair accuracy with `--clusters 2`", f"{two:.3f}"
    draws = [log.label_pairs(truth, 0.025, seed) for seed in range(20)]
    scores = [score_last_window(events, truth, labels=each, **log.options).pair_accuracy for each in draws]
    spread = f"mean {np.mean(scores):.3f}, median {np.median(scores):.3f}, worst {min(scores):.3f}"
    yield "The same from 2.5% of the pairs labelled, 20 draws", spread


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(["Log", "Coterie", *PEERS, "Best peer", "Coterie's delay", "Its false moves"], list_rows())
    print()
    print_table(["Test", "Coterie"], score_with_help())
