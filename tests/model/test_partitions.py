import numpy as np
import pytest
from scipy.stats.contingency import crosstab

from coterie.model.partitions import are_similar, find_main_overlap, index_cells


@pytest.mark.parametrize("seed", range(5))
def test_comparisons_equal_those_of_the_contingency_table(seed):
    groups, others = np.random.default_rng(seed).integers([[6], [4]], size=(2, 40))
    (rows, columns), table = crosstab(groups, others)
    cells, first = index_cells(groups, others)
    assert ((cells[:, None] == cells) == ((groups[:, None] == groups) & (others[:, None] == others))).all()
    assert first.tolist() == np.unique(cells, return_index=True)[1].tolist()
    assert find_main_overlap(groups, others)[rows].tolist() == columns[table.argmax(axis=1)].tolist()
    matched_count = min(table.max(axis=axis).sum() for axis in (0, 1))
    assert are_similar(groups, others, (matched_count - 0.5) / 40)
    assert not are_similar(groups, others, (matched_count + 0.5) / 40)
