"""Cluster two simulated logs, which compiles the kernels that a job needs."""

import tempfile
from pathlib import Path

import coterie
from pipeline.cli import parse
from pipeline.commands.run import run


def cluster_log(directory: Path, nodes: int, groups: int, *options: str) -> None:
    events, _ = coterie.simulate("heavy-tailed", nodes=nodes, groups=groups, windows=4, split_at=(2,))
    log, watch = directory / "events.csv", directory / "watch.csv"
    events.assign(weight=events.index % 7 + 1).to_csv(log, index=False)
    watch.write_text(events["source"][0])
    run(
        parse(
            ["run", str(log), f"--output={directory / str(nodes)}", f"--watch={watch}", "--quiet", *options]
        )
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # Small and large graphs are bounded by different methods, and labels have kernels of their own.
        cluster_log(Path(scratch), 100, 4, "--clusters=3", "--weight-column=weight")
        cluster_log(Path(scratch), 3000, 20)
