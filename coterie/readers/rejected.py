"""The limit on rows that cannot be read."""

import pyarrow as pa

from coterie.errors import CoterieError


def check_rejected(count: int, examples: pa.Table, max_rejected: int) -> None:
    """Stop if `count` rows are too many. `examples` holds at least one of them."""
    if count > max_rejected:
        raise build_rejection_error(describe_first_rejection(examples), max_rejected)


def describe_first_rejection(rejected: pa.Table) -> str:
    """The location and reason of the first row of a non-empty `rejected` table."""
    first = rejected.sort_by([("file", "ascending"), ("line", "ascending")]).slice(0, 1).to_pylist()[0]
    return f"{first['file']}, line {first['line']}: {first['reason']}"


def build_rejection_error(description: str, max_rejected: int) -> CoterieError:
    if max_rejected == 0:
        return CoterieError(f"{description} (`max_rejected` N sets up to N such rows aside)")
    return CoterieError(f"{description} (more rows cannot be read than `max_rejected` {max_rejected} allows)")
