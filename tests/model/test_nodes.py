import random

import pyarrow as pa
import pytest

from coterie.model.nodes import merge_nodes


@pytest.mark.parametrize("seed", range(20))
def test_merge_equals_a_bytewise_sort(seed):
    rng = random.Random(seed)
    ids = ["".join(rng.choices("a\0é\U0001f600\uffffZ", k=rng.randrange(4))) for _ in range(30)]
    lists = [
        sorted(set(rng.sample(ids, rng.randrange(12))), key=str.encode) for _ in range(rng.randint(1, 5))
    ]
    union, ranks = merge_nodes([pa.array(["", *each], pa.string())[1:] for each in lists])
    assert union.to_pylist() == sorted(set().union(*lists), key=str.encode)
    assert [union.take(rank).to_pylist() for rank in ranks] == lists
