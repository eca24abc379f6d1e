"""`python -m benchmarks.large_events`: two-mode accuracy, and the cost of mail and of large meetings."""

import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import coterie
from benchmarks.harness import DATA, check_real_data, command, print_table
from benchmarks.labelled_logs import NONE, LabelledLog, run_igraph

SEEDS = range(5)
HISTORIES = (1, 2, 4, 14)
WEEK, MONDAY = 604_800, 1_704_067_200


def run_projection(log, method, history, seed):
    """A peer on the pairs of the last windows, each weighted by 1 / (m - 1) for every item that it shares."""
    random.seed(seed)
    rows, labels = log.events.drop_duplicates(), np.full(log.truth.shape, NONE)
    people, person = np.unique(rows.source, return_inverse=True)
    for window in np.unique(rows.window):
        is_recent = rows.window.between(window - history + 1, window).to_numpy()
        attends = sp.csr_array((np.ones(is_recent.sum()), (person[is_recent], rows.target[is_recent])))
        pairs = sp.triu(attends / np.maximum(attends.sum(axis=0) - 1, 1) @ attends.T, 1).tocoo()
        labels[window, people] = run_igraph(
            method, len(people), np.transpose(pairs.coords).tolist(), pairs.data.tolist()
        )
    return labels


def run_coterie(log, seed):
    """The sample of a large item depends on its name."""
    items = np.random.default_rng(seed).permutation(log.truth.shape[1])
    renamed = replace(log, events=log.events.assign(target=items[log.events.target]))
    return log.to_labels(next(renamed.cluster(item_column="target")))


def format_scores(log, runs):
    scores = np.array([log.score(labels) for labels in runs])
    index, _, false_moves = scores.T
    return f"{index.mean():.3f} ({index.min():.3f} to {index.max():.3f})", f"{false_moves.mean():.3f}"


def measure_accuracy():
    log = LabelledLog.read(DATA / "logs" / "korea-bills-bipartite")
    yield "Coterie", "auto", *format_scores(log, (run_coterie(log, seed) for seed in SEEDS))
    for method in ("Leiden", "Infomap"):
        history = max(HISTORIES, key=lambda each: log.score(run_projection(log, method, each, 0))[0])
        yield (
            method,
            history,
            *format_scores(log, (run_projection(log, method, history, seed) for seed in SEEDS)),
        )


def generate_mails(mail_count, node_count=10_000, group_size=50, week_count=26):
    """Each has one recipient and a geometric number of copies, 85% of them in the sender's group."""
    generator = np.random.default_rng(0)
    senders = generator.integers(node_count, size=mail_count)
    mail = np.repeat(np.arange(mail_count), generator.geometric(1 / 3, mail_count))
    colleagues = senders[mail] // group_size * group_size + generator.integers(group_size, size=len(mail))
    recipients = np.where(
        generator.random(len(mail)) < 0.85, colleagues, generator.integers(node_count, size=len(mail))
    )
    times = np.sort(generator.integers(MONDAY, MONDAY + week_count * WEEK, mail_count))
    return pd.DataFrame({"time": times[mail], "source": senders[mail], "target": recipients, "mail": mail})


def write_mails(directory):
    rows = generate_mails(1_000_000)
    rows.to_csv(directory / "rows.csv", index=False)
    yield f"A million mails, as {len(rows):,} rows of pairs", [directory / "rows.csv"]

    def join_recipients(template, separator):
        names = np.array([template.format(node) for node in range(rows.source.max() + 1)], object)
        mails = rows.assign(source=names[rows.source], target=names[rows.target] + separator).groupby("mail")
        joined = mails.agg({"time": "first", "source": "first", "target": "sum"})
        return joined.assign(target=joined.target.str.removesuffix(separator))

    join_recipients("user{}", ";").to_csv(directory / "lists.csv", index=False)
    yield "The same with lists of user names", [directory / "lists.csv", "--list-separator=;"]
    mails = join_recipients('"Doe{0}, Jo" <User{0}@example.org>', ", ")
    mails["time"] = pd.to_datetime(mails.time, unit="s").dt.strftime("%a, %d %b %Y %H:%M:%S +0000")
    mails.to_csv(directory / "headers.csv", index=False)
    yield "The same with mailboxes and RFC 2822 dates", [directory / "headers.csv", "--id-format=email"]


def write_meetings(directory):
    """Four weeks of pairs among 12,000 people, and one large meeting in each."""
    events = coterie.simulate("large", nodes=12_000, groups=240, windows=4, events=0, numeric_ids=True).events
    rows = (
        events.reset_index(names="item").melt(["time", "item"], value_name="person").drop(columns="variable")
    )
    generator = np.random.default_rng(0)
    for size in (0, 750, 3000, 12_000):
        meetings = (
            pd.DataFrame(
                {
                    "time": rows.time.min() + pd.Timedelta(weeks=week),
                    "item": -1,
                    "person": generator.permutation(12_000)[:size],
                }
            )
            for week in range(4)
        )
        pd.concat([rows, *meetings]).to_parquet(path := directory / f"{size}.parquet")
        yield (
            f"12,000 people, and a weekly meeting of {size:,}",
            [path, "--source-column=person", "--item-column=item"],
        )


def measure_costs(directory):
    for number, (name, arguments) in enumerate([*write_mails(directory), *write_meetings(directory)]):
        outputs = [directory / f"{number}-{attempt}" for attempt in range(3)]
        cost = min(command("pipeline", "run", *arguments, "--output", each, "--quiet") for each in outputs)
        yield name, cost.seconds, cost.gigabytes, pd.read_parquet(outputs[0] / "windows").clusters.iloc[-1]


if __name__ == "__main__":
    if check_real_data("the two-mode log"):
        print_table(["Method", "History", "Index", "False moves"], measure_accuracy())
    print()
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Log", "Seconds", "Peak GB", "Groups"], measure_costs(Path(scratch)))
