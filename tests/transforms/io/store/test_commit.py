"""Whichever write fails and whichever step is repeated, the output ends up right."""

import errno
import itertools
import os
import shutil

import pandas as pd
import pytest

from coterie import CoterieError
from tests.pipeline.runs import (
    assert_no_garbage,
    assert_tables_are_of,
    digest_published,
    read_tables,
    select_weeks,
    simulate_log,
    write_csv,
)
from tests.transforms.io.store.steps import close_tasks, read_inputs, run_batch, stage_run
from transforms.io.store.commit import commit_run
from transforms.io.store.listing import list_inputs
from transforms.io.store.manifest import load_manifest
from transforms.io.store.plan import make_plan
from transforms.io.store.run import Run

EVENTS = select_weeks(simulate_log(), 0, 3)


@pytest.fixture
def logs(tmp_path):
    """The first two weeks are in the output, and the third is new."""
    run_batch(write_csv(tmp_path / "logs" / "a.csv", select_weeks(EVENTS, 0, 2)), tmp_path / "out")
    return write_csv(tmp_path / "logs" / "b.csv", select_weeks(EVENTS, 2)).parent


@pytest.fixture
def out(logs, tmp_path):
    return tmp_path / "out"


def test_the_disk_may_fill_at_any_write(logs, out, tmp_path, monkeypatch):
    before, fsync = digest_published(out), os.fsync
    run_batch(logs, shutil.copytree(out, tmp_path / "whole"))
    after = digest_published(tmp_path / "whole")
    for allowed in itertools.count():
        copy, writes = shutil.copytree(out, tmp_path / str(allowed)), itertools.count()

        def fill_disk(descriptor, allowed=allowed, writes=writes):
            if next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_disk)
            try:
                run_batch(logs, copy)
                break
            except OSError:
                pass
        assert digest_published(copy) in (before, after)
        run_batch(logs, copy)
        assert digest_published(copy) == after
        assert_no_garbage(copy)
    assert allowed > 10


def test_every_step_may_be_repeated_even_after_the_commit(logs, out):
    job = Run(out)
    with job.locked():
        listing = list_inputs(job, [str(logs)])
        read_inputs(job, listing)
        make_plan(job, listing, *read_inputs(job, listing))
        plan, tasks = make_plan(job, listing, *read_inputs(job, listing))
        assert len(tasks) == 1
        close_tasks(job, plan, tasks)
        commit_run(job, plan, *close_tasks(job, plan, tasks))
        commit_run(job, plan, *close_tasks(job, plan, tasks))
        plan, tasks = make_plan(job, listing, *read_inputs(job, listing))
        assert tasks == []
        commit_run(job, plan, [], {})
    assert_tables_are_of(out, EVENTS)
    assert_no_garbage(out)


def test_a_run_that_was_overtaken_does_not_commit(logs, out):
    slow = Run(out)
    staged = stage_run(slow, logs)
    run_batch(logs, out)
    with pytest.raises(CoterieError, match="another run has changed"):
        commit_run(slow, *staged)
    assert_tables_are_of(out, EVENTS)


def test_a_run_whose_files_were_cleared_away_does_not_commit(logs, out):
    slow, before = Run(out), read_tables(out)
    staged = stage_run(slow, logs)
    with Run(out).locked():
        pass
    with pytest.raises(CoterieError, match="is missing, so nothing was published"):
        commit_run(slow, *staged)
    pd.testing.assert_frame_equal(read_tables(out)["windows"], before["windows"])


def test_replaced_events_do_not_pile_up(tmp_path):
    logs, job, sizes = tmp_path / "logs", Run(tmp_path / "out"), []
    for day in range(6):
        write_csv(logs / "rewritten.csv", EVENTS.drop(EVENTS.index[1 : day + 1]))
        write_csv(logs / f"{day}.csv", simulate_log(seed=1)[day : day + 1])
        run_batch(logs, job.output)
        sizes.append(
            sum(map(os.path.getsize, map(job.directory.get_path, load_manifest(job.directory).segments)))
        )
    assert sizes[-1] < 1.5 * sizes[0]
    assert_tables_are_of(
        job.output, pd.concat([EVENTS.drop(EVENTS.index[1:6]), simulate_log(seed=1)[:6]]), any_ids=True
    )
