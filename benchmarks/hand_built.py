"""The pipelines that people write by hand, each from a file to a table of window, node and group.

python -m benchmarks.hand_built duckdb-leiden|pandas-infomap EVENTS.csv OUT.parquet

The events have the columns time (Unix seconds), source and target. Weeks start on Monday.
"""

import sys

import numpy as np
import pandas as pd

from benchmarks import peers

WEEK, MONDAY, HISTORY = 7 * 86_400, 4 * 86_400, 14


def duckdb_leiden(path):
    import duckdb

    duckdb.sql(f"""
        CREATE TABLE contacts AS
        SELECT DISTINCT (time - {MONDAY}) // {WEEK} AS week,
            least(source, target) a, greatest(source, target) b
        FROM '{path}' WHERE source <> target
    """)
    [(first, last)] = duckdb.sql("SELECT min(week), max(week) FROM contacts").fetchall()
    for week in range(first, last + 1):
        history = f"week BETWEEN {week - HISTORY + 1} AND {week}"
        pairs = duckdb.sql(f"SELECT a, b, count(*) n FROM contacts WHERE {history} GROUP BY ALL").fetchnumpy()
        ends, nodes = pd.factorize(np.concatenate([pairs["a"], pairs["b"]]))
        yield (
            week,
            pd.Series(peers.run_leiden(len(nodes), ends.reshape(2, -1).T, pairs["n"].astype(float)), nodes),
        )


def count_contacts(path):
    events = pd.read_csv(path).query("source != target")
    source, target = np.sort(events[["source", "target"]], axis=1).T
    return pd.DataFrame(
        {"window": (events.time - MONDAY) // WEEK, "source": source, "target": target}
    ).drop_duplicates()


def pandas_infomap(path):
    contacts = count_contacts(path)
    for week in range(contacts.window.min(), contacts.window.max() + 1):
        history = contacts[contacts.window.between(week - HISTORY + 1, week)]
        if len(history):
            yield week, peers.run_on_aggregate(peers.run_infomap, history)


PIPELINES = {
    "duckdb-leiden": duckdb_leiden,
    "pandas-infomap": pandas_infomap,
}

if __name__ == "__main__":
    name, events, output = sys.argv[1:]
    groups = pd.concat(dict(PIPELINES[name](events)), names=["week", "node"]).rename("cluster").reset_index()
    start = pd.to_datetime(groups.pop("week") * WEEK + MONDAY, unit="s", utc=True)
    groups.assign(graph="", window_start=start).to_parquet(output)
