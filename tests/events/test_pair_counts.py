import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coterie.errors import CoterieError
from coterie.events import pair_counts
from coterie.events.aggregate import aggregate
from coterie.events.calendar import Calendar
from coterie.events.group_by import sum_by_key
from coterie.events.pair_counts import merge
from schemas.snapshots import from_table, to_table
from tests.events.answers import list_pairs


def generate_counts(seed, count=12, extras=("weight", "label")):
    random = np.random.default_rng(seed)
    columns = {
        "row": np.arange(600),
        "time": np.zeros(600, np.int64),
        "source": random.integers(12, size=600).astype(str),
        "target": random.integers(12, size=600).astype(str),
        "weight": random.random(600) * 10.0 ** random.integers(-9, 17, 600),
        "label": random.choice(["call", "mail"], 600, p=[0.99, 0.01]),
    }
    events = pa.table(columns).select(["row", "time", "source", "target", *extras])
    size = 600 // count
    return [aggregate(events.slice(start, size), Calendar(), "log.csv")[0] for start in range(0, 600, size)]


@pytest.mark.parametrize("seed", range(5))
def test_merging_is_exact_in_any_order_and_grouping(seed, monkeypatch):
    monkeypatch.setattr(pair_counts, "_MAX_PENDING_ROWS", 50)
    random = np.random.default_rng(seed)
    (whole,), parts = generate_counts(seed, count=1), generate_counts(seed)
    while len(parts) > 1:
        random.shuffle(parts)
        taken = random.integers(2, 6)
        parts = [merge(parts[:taken]), *parts[taken:]]
    assert to_table(parts) == to_table([whole])


@pytest.mark.parametrize("extras", [(), ("weight",), ("weight", "label")])
def test_the_arrow_form_survives_parquet(extras, tmp_path):
    parts = generate_counts(0, 200, extras)
    assert any(part.events < 3 for part in parts)
    pq.write_table(to_table(parts), tmp_path / "partials.parquet", row_group_size=70)
    read = from_table(pq.read_table(tmp_path / "partials.parquet"))
    assert [list_pairs(part.snapshot()) for part in read] == [list_pairs(part.snapshot()) for part in parts]
    assert [(part.extent, part.file) for part in read] == [(part.extent, "log.csv") for part in parts]
    assert len(pickle.dumps(read[0])) < 2000


def test_counts_outgrow_their_narrow_type():
    (part,) = generate_counts(0, 1, ())
    assert merge([part] * 300).events == 300 * part.events


def test_too_many_pairs_are_refused(monkeypatch):
    parts = generate_counts(0)
    monkeypatch.setattr(pair_counts, "MAX_PAIRS", 60)
    with pytest.raises(CoterieError, match="shorter `window`"):
        merge(parts)


@pytest.mark.parametrize("bits", [2, 15, 20, 31])
@pytest.mark.parametrize("counted", [False, True])
def test_sum_by_key_at_every_key_width(bits, counted):
    random = np.random.default_rng(bits)
    keys = [random.choice([0, 1, 2**bits - 1], 500).astype(np.int32) for _ in range(3)]
    count = random.integers(1, 9, 500) if counted else None
    expected = Counter()
    for row, key in enumerate(zip(*keys, strict=True)):
        expected[key] += count[row] if counted else 1
    distinct, sums, _ = sum_by_key(keys, [2**bits] * 3, count, None)
    assert list(zip(zip(*distinct, strict=True), sums, strict=True)) == sorted(expected.items())
