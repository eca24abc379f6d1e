"""Stage: find the input files that a store has yet to count."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsList, TaggedOutput

from transforms.io.store.listing import InputListing, ListedFile, add_checksums, compare_inputs, match_inputs
from transforms.io.store.run import Run


class NewFiles(NamedTuple):
    files: beam.PCollection  # of `InputFile`, for `ReadEvents`
    survey: beam.PCollection  # of one `InputListing`, for `ClusterWindows`


class FindNewFiles(beam.PTransform):
    """The pipeline -> `NewFiles`: those that are new or have changed. Its twin is `list_inputs`.

    Args:
        run: The output whose store has the counted files.
        patterns: Files, directories or globs.
    """

    def __init__(self, run: Run, patterns: Sequence[str]) -> None:
        super().__init__()
        self.run, self.patterns = run, list(patterns)

    def expand(self, begin: beam.pvalue.PBegin) -> Any:
        match = beam.FlatMap(_match_inputs, self.run, self.patterns).with_outputs("changed", main="unchanged")
        matched = begin | beam.Impulse() | "MatchInputs" >> match
        changed = matched.changed | beam.Reshuffle() | "AddChecksums" >> beam.Map(add_checksums)
        listing = matched.unchanged | "CompareInputs" >> beam.Map(_compare_inputs, self.run, AsList(changed))
        return NewFiles(listing | "GetFiles" >> beam.FlatMap(lambda listing: listing.files), listing)


def _match_inputs(_: bytes, run: Run, patterns: list[str]) -> Iterator[Any]:
    try:
        base, unchanged, changed = match_inputs(run, patterns)
    finally:
        # Reading changes nothing and is where jobs fail, and a failed job cannot release its lease.
        if run.detached:
            run.lock.release()
    yield base, unchanged
    yield from (TaggedOutput("changed", listed) for listed in changed)


def _compare_inputs(matched: tuple[str, set[str]], run: Run, changed: list[ListedFile]) -> InputListing:
    return compare_inputs(run, *matched, changed)
