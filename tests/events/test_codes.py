import random

import pyarrow as pa
import pytest

from coterie.events import codes


@pytest.mark.parametrize("threshold", [1, 10**9], ids=["sorting", "hashing"])
@pytest.mark.parametrize("alphabet", ["0123456789", "ab", "a", "az~é€ ", "a\0"])
@pytest.mark.parametrize(
    ("prefix", "longest"), [("", 0), ("", 3), ("", 10), ("user-", 9), ("", 32), ("", 50)]
)
def test_against_pythons_sort(threshold, alphabet, prefix, longest, monkeypatch):
    monkeypatch.setattr(codes, "_MIN_SORTED_STRINGS", threshold)
    chance = random.Random(longest)
    ids = [prefix + "".join(chance.choices(alphabet, k=chance.randint(0, longest))) for _ in range(400)]
    lists = [chance.choices(ids, k=size) for size in (500, 0, 300)]
    names, positions = codes.encode_jointly([pa.array(["cut", *each], pa.string())[1:] for each in lists])
    assert names.to_pylist() == sorted({*lists[0], *lists[2]}, key=str.encode)
    assert [names.take(each).to_pylist() for each in positions] == lists
