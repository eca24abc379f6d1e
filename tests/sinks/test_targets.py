import sys

import pytest

from coterie.errors import CoterieError
from coterie.options import Options
from pipeline.settings import build_run
from schemas.sinks import SinkTargets


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@db/x",
        "postgres://ann:hunter2/#?@db/x",
        "postgresql://ann@db/x?password=hunter2",
        "postgresql://ann@db/x?sslmode=require&ssl%70assword=hunter2",
        "host=db password=hunter2",
        "postgresql+psycopg://ann:hunter2@db/x",
    ],
)
def test_a_password_is_refused_and_not_repeated(url):
    with pytest.raises(CoterieError, match="`postgres` must") as refusal:
        SinkTargets(postgres=url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann@db:5432/x?sslmode=verify-full&passfile=/run/pgpass",
        "postgresql://job%40project.iam@[::1]:5432/x",
        "postgresql:///x?host=/cloudsql/project:region:instance",
    ],
)
def test_urls_without_a_password_pass(url):
    assert SinkTargets(postgres=url).postgres == url


@pytest.mark.parametrize("option", [{"bigquery": "x"}, {"bigquery": "p.d`"}, {"postgres_schema": "a b"}])
def test_malformed_names_are_refused(option):
    with pytest.raises(CoterieError, match=next(iter(option))):
        SinkTargets(**option)


def test_sinks_are_optional_and_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert not build_run(Options()).sinks
    with pytest.raises(CoterieError, match=r"pip install '\.\[postgres\]'"):
        build_run(Options(postgres="postgresql://ann@db/x"))
