"""`python -m benchmarks`: every table of docs/benchmarks.md, one benchmark after another."""

import subprocess
import sys

for name in (
    "accuracy",
    "calibration",
    "speed",
    "reading",
    "large_events",
    "scheduled",
    "scale",
    "solver",
    "local",
    "dashboards",
    "streaming",
    "distributed",
):
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
