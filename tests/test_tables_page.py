"""docs/tables.md describes exactly the tables of schemas/tables.py."""

import re
from pathlib import Path

import pytest

from schemas import tables

PAGE = Path(__file__).parents[1] / "docs" / "tables.md"
EVERY_TABLE = [*tables.TABLES.values(), tables.LEDGER]
TYPE_NAMES = {
    tables.TEXT: "text",
    tables.INTEGER: "integer",
    tables.NUMBER: "number",
    tables.BOOLEAN: "boolean",
    tables.TIME: "time",
    tables.TEXTS: "list of text",
    tables.NUMBERS: "list of numbers",
}


def format_section(table):
    rows = "".join(f"| `{name}` | {TYPE_NAMES[kind]} | {text} |\n" for name, kind, text in table.columns)
    return f"## `{table.name}`\n\n{table.description}\n\n| Column | Type | Meaning |\n|---|---|---|\n{rows}\n"


@pytest.mark.parametrize("table", EVERY_TABLE, ids=lambda table: table.name)
def test_the_page_has_every_column(table):
    assert format_section(table) in PAGE.read_text() + "\n", (
        f"docs/tables.md should say:\n\n{format_section(table)}"
    )


def test_the_page_has_no_other_table():
    assert re.findall(r"^## `(\w+)`", PAGE.read_text(), re.MULTILINE) == [table.name for table in EVERY_TABLE]
