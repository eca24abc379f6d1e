"""A run resumes in another process, which loads the kernels that the first one compiled."""

import os
import subprocess
import sys

import pandas as pd
import pytest

CLUSTER_A_LOG = """
import sys
import coterie
events, _ = coterie.simulate("lifelike", windows=8)
coterie.cluster(events).memberships.to_parquet(sys.argv[1])
"""


@pytest.mark.integration
def test_cached_kernels_give_the_same_bits_as_newly_compiled_ones(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    paths = [tmp_path / "compiled.parquet", tmp_path / "cached.parquet"]
    for path in paths:
        subprocess.run([sys.executable, "-c", CLUSTER_A_LOG, path], env=environment, check=True)
    pd.testing.assert_frame_equal(*map(pd.read_parquet, paths), check_exact=True)
