"""Which databases a run feeds. These values travel in the job graph, so they never hold a password."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import unquote

from coterie.errors import CoterieError

_URL = re.compile(r"postgres(ql)?://(?P<rest>.*)", re.DOTALL)
_SECRET = re.compile(r":.*@|(password|secret|_key)\s*=", re.DOTALL | re.IGNORECASE)
_DATASET = re.compile(r"([a-z0-9.-]+:)?[a-z][a-z0-9-]*\.\w+", re.ASCII)


@dataclass(frozen=True)
class SinkTargets:
    postgres: str | None = None  # postgresql://user@host/database
    postgres_schema: str = "coterie"
    postgres_password_file: str | None = None
    bigquery: str | None = None  # PROJECT.DATASET

    def __post_init__(self) -> None:
        if self.postgres is not None:
            # Neither message repeats the value: it may hold a password.
            if not (url := _URL.fullmatch(self.postgres)):
                raise CoterieError("`postgres` must look like postgresql://USER@HOST:PORT/DATABASE")
            if _SECRET.search(url["rest"]) or _SECRET.search(unquote(url["rest"]).replace("@", "")):
                raise CoterieError(
                    "`postgres` must not hold a password, since job graphs and process lists show it: "
                    "use PGPASSWORD, ~/.pgpass or `postgres_password_file`"
                )
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", self.postgres_schema):
            raise CoterieError(f"`postgres_schema` takes a-z, 0-9 and _; got {self.postgres_schema!r}")
        if self.bigquery is not None and not _DATASET.fullmatch(self.bigquery):
            raise CoterieError(f"`bigquery` must look like PROJECT.DATASET; got {self.bigquery!r}")

    def __bool__(self) -> bool:
        return bool(self.postgres or self.bigquery)

    def update_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The fields in `record`, with those of each database that is given here in place of its own."""
        given = {name: value for name, value in asdict(self).items() if getattr(self, name.partition("_")[0])}
        return {**record, **given}
