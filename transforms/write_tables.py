"""Stage: store the checkpoints, and commit and publish the tables."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics
from apache_beam.pvalue import AsList, TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from coterie.closing.sequence import WindowResult
from schemas.index import IndexEntry
from schemas.layout import get_part_name
from schemas.manifest import RunSummary
from schemas.tables import PAIRS
from transforms.io.store.commit import commit_run
from transforms.io.store.index import encode_checkpoint
from transforms.io.store.parts import stage_part
from transforms.io.store.plan import Plan
from transforms.io.store.run import Run
from transforms.io.store.segments import SegmentWriter, decode_table, encode_table
from transforms.io.workspace import MIN_SPILLED_BYTES, restore
from transforms.progress import report_progress


@beam.typehints.with_output_types(RunSummary)
class WriteTables(beam.PTransform):
    """`ClosedWindows` -> one `RunSummary`, after the commit. Its twins are `stage_part` and `commit_run`.

    Args:
        run: The output.
        then: Functions to call with the output's path after the commit, under the lock. A retry repeats them.
    """

    def __init__(self, run: Run, then: Sequence[Callable[[str], object]] = ()) -> None:
        super().__init__()
        self.run, self.then = run, list(then)

    def expand(self, closed: Any) -> beam.PCollection:
        results, plan = closed
        split = beam.ParDo(_SplitResults(self.run)).with_outputs("checkpoints", "models", main="rows")
        outputs = results | "SplitResults" >> split
        withdrawals = plan | "GetWithdrawals" >> beam.FlatMap(_get_withdrawals)
        staged = (
            {"rows": outputs.rows, "withdrawals": withdrawals}
            | "GroupByFile" >> beam.CoGroupByKey()
            | "StageFiles" >> beam.FlatMap(_stage_part, self.run)
        )
        lists = AsList(outputs.checkpoints), AsList(staged), AsList(outputs.models)
        return plan | "Commit" >> beam.Map(_commit_run, self.run, self.then, *lists)


@beam.typehints.with_output_types(tuple[str, Any])
class _SplitResults(beam.DoFn):
    """Keys each table's rows by their published file, and stores the checkpoints in a segment per bundle."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def start_bundle(self) -> None:
        self.segment = SegmentWriter(self.run.directory, "checkpoints")
        self.checkpoint: tuple[object, pa.Buffer] = None, None  # the last one, and its encoding
        self.pending: list[WindowResult] = []  # consecutive ones of one graph and file, shuffled together
        self.pending_bytes, self.next_key = 0, ("", "", 0)

    def process(self, result: WindowResult) -> Iterator[Any]:
        graph, window = result.graph, result.window
        if result.checkpoint is not self.checkpoint[0]:  # consecutive empty windows share theirs
            self.checkpoint = result.checkpoint, encode_checkpoint(result.checkpoint)
        with self.run.guard_step():
            position = self.segment.add(self.checkpoint[1])
        yield TaggedOutput("checkpoints", IndexEntry(graph, window, self.segment.name, position))
        if self.run.save_model and result.model:
            yield TaggedOutput("models", (window, result.model))
        files = get_part_name("", graph, window)
        if self.next_key != (files, graph, window) or self.pending_bytes >= MIN_SPILLED_BYTES:
            yield from self._flush_rows()
        self.pending.append(result)
        self.next_key, self.pending_bytes = (files, graph, window + 1), self.pending_bytes + result.nbytes

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._flush_rows())
        self.segment.close()

    def _flush_rows(self) -> Iterator[tuple[str, Any]]:
        results, self.pending, self.pending_bytes = self.pending, [], 0
        for table in sorted({table for result in results for table in result.tables}):
            if chunks := [rows for result in results if (rows := result.tables.get(table))]:
                graph, window = results[0].graph, results[0].window
                is_latest = table == PAIRS.name and self.run.settings.pairs == "latest"
                # Several times as fast as pickling the table.
                encoded = encode_table(
                    pa.concat_tables(chunks, promote_options="permissive").combine_chunks()
                )
                name = get_part_name(table, graph, None if is_latest else window)
                yield name, ((graph, window), self.run.spill(encoded, encoded.size))


def _get_withdrawals(plan: Plan) -> Iterator[tuple[str, Any]]:
    yield from plan.withdrawals.items()


def _stage_part(group: tuple[str, Any], run: Run) -> Iterator[tuple[str, str]]:
    name, inputs = group
    chunks = (decode_table(restore(rows)) for _, rows in sorted(inputs["rows"], key=itemgetter(0)))
    with run.guard_step():
        staged = stage_part(run.directory, name, inputs["withdrawals"], chunks)
    yield from staged.items()


def _commit_run(
    plan: Plan,
    run: Run,
    then: list[Callable[[str], object]],
    checkpoints: list[IndexEntry],
    staged: list[tuple[str, str]],
    models: list[Any],
) -> RunSummary:
    _, model = max(models, key=itemgetter(0), default=(0, None))
    with run.guard_step():
        report_progress("publishing")
        manifest = commit_run(run, plan, checkpoints, dict(staged), model)
        for function in then:
            function(run.directory.root)
    if run.detached:
        run.lock.release()
    Metrics.counter("coterie", "events_late").inc(0)  # in a batch run no event is late: it revises its window
    return manifest.last_run
