"""A batch run and a stream as calls of the stages' twins, which is quicker than building a Beam graph."""

from collections import defaultdict
from dataclasses import replace

import pyarrow as pa

from coterie.closing.renumbering import keep_published_ids
from coterie.closing.sequence import cluster_windows
from coterie.events.aggregate import build_snapshots
from coterie.events.frames import partials_from_frame
from coterie.model.pair_transitions import label_pairs
from coterie.readers.events import plan_splits, read_split
from schemas.layout import get_part_name
from schemas.settings import Settings
from transforms.io.store.chunks import store_batch
from transforms.io.store.commit import commit_run
from transforms.io.store.index import Contents, load_counts, store_checkpoint, store_counts
from transforms.io.store.journal import Journal
from transforms.io.store.listing import list_inputs
from transforms.io.store.parts import stage_part
from transforms.io.store.plan import make_plan
from transforms.io.store.resume import resume_graph
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentReader, SegmentWriter


def read_inputs(job, listing):
    """The arguments of `make_plan` that follow the listing."""
    options, exclusions = job.settings.reading, job.load_exclusions()
    splits = [split for file in listing.files for split in plan_splits(file, options)]
    outputs = [output for split in splits for output in read_split(split, options)]
    batches = [replace(batch, events=exclusions.filter_events(batch.events)) for batch, _, _ in outputs]
    with SegmentWriter(job.directory, "events") as segment:
        chunks = [entry for batch in batches for entry in store_batch(segment, batch)]
    with SegmentWriter(job.directory, "snapshots") as segment:
        graphs = build_snapshots(batches, options.calendar).values()
        snapshots = [store_counts(segment, counts) for windows in graphs for counts in windows]
    return [each for _, _, each in outputs], Contents(chunks, snapshots), [rows for _, rows, _ in outputs]


def close_tasks(job, plan, tasks):
    """The checkpoints and the staged files."""
    checkpoints, staged, options = [], {}, job.cluster_options
    files = defaultdict(list, {name: [] for name in plan.withdrawals})
    with SegmentReader(job.directory) as segments, SegmentWriter(job.directory, "checkpoints") as segment:
        for task in tasks:
            closing_range, entries = resume_graph(segments, task.index, task.windows, task.published)
            snapshots = filter(None, [load_counts(segments, each) for each in entries.values()])
            results = cluster_windows(map(label_pairs, snapshots), closing_range, options, "latest")
            for result in keep_published_ids(results, closing_range):
                graph, window = result.graph, result.window
                checkpoints.append(store_checkpoint(segment, graph, window, result.checkpoint))
                for table, rows in result.tables.items():
                    files[get_part_name(table, graph, None if table == "pairs" else window)].append(rows)
    for name, chunks in files.items():
        withdrawals = [plan.withdrawals[name]] if name in plan.withdrawals else []
        staged |= stage_part(job.directory, name, withdrawals, chunks)
    return checkpoints, staged


def stage_run(job, pattern):
    listing = list_inputs(job, [str(pattern)] if pattern else [])
    plan, tasks = make_plan(job, listing, *read_inputs(job, listing))
    return plan, *close_tasks(job, plan, tasks)


def run_batch(pattern, output, **options):
    job = Run(output, **options)
    with job.locked():
        return commit_run(job, *stage_run(job, pattern)).last_run


def run_stream(output, events, settings=None):
    """Start a stream that closes every window up to the last event's."""
    journal = Journal(Run(output, settings or Settings()))
    reading = journal.run.settings.reading
    [batch] = partials_from_frame(events, reading.columns, reading.calendar)
    indices = reading.calendar.index(batch.events["time"].to_numpy())

    def read_window(window, _):
        return batch.events.drop_columns("row").filter(pa.array(indices == window))

    with journal.begin():
        first = max(journal.load_index("").checkpoints, default=indices.min() - 1) + 1
        for result, streamed in journal.close_windows("", range(first, indices.max() + 1), read_window):
            journal.publish(result, streamed)
        assert journal.list_graphs() == [""]
