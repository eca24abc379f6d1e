"""Cells that hold several ids: split them, or recognise them where no option says so."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools, Ints
from coterie.events.columns import EventColumns, may_hold_lists
from coterie.events.ids import add_errors
from coterie.events.values import ParseErrors, as_text, get_string_buffers, is_list, match_regex, to_mask

_ASCII_SEPARATOR = "\x1f"
_LIKELY_SEPARATORS = ";,|\n "
_SAMPLE_CELLS = 1000
_ESCAPE = "If each cell is one id, give `id_format` text"


def split_cells(column: pa.Array, columns: EventColumns) -> tuple[Ints, pa.Array]:
    """The row of each listed value, in ascending order, and the values, which are still to be parsed."""
    rows = np.arange(len(column))
    if is_list(column.type):
        rows = np.repeat(rows, pc.list_value_length(column).fill_null(0).to_numpy())
        column = column.flatten()
    if not (len(column) and (columns.list_separator or columns.id_format == "email")):
        return rows, column
    cells, values = _split_text(as_text(column), columns.list_separator, columns.id_format == "email")
    return rows[cells], values


def reject_unsplit_ids(
    ids: pa.DictionaryArray,
    role: str,
    others: Sequence[pa.DictionaryArray],
    columns: EventColumns,
    errors: ParseErrors,
) -> None:
    """Add an error for each of `ids` that needs `id_format` email or `list_separator`.

    Args:
        ids: The values of one column, which has `role`.
        role: `source` or `target`.
        others: Further ids of the batch, as evidence.
        columns: An `id_format` or a `list_separator` settles some of the questions.
        errors: Those of `ids`.
    """
    content = get_string_buffers(ids.dictionary)[1].tobytes()
    may_be_list = (
        columns.id_format != "text" and not columns.list_separator and may_hold_lists(role, columns.roles)
    )
    separators = [each for each in _LIKELY_SEPARATORS if may_be_list and each.encode() in content]
    may_be_mailbox = columns.id_format is None and b"@" in content
    if not (separators or may_be_mailbox):
        return
    names = pa.concat_arrays([each.dictionary for each in (ids, *others)])
    for is_invalid, problem in _find_mailboxes(ids.dictionary, names, content) if may_be_mailbox else ():
        add_errors(errors, ids, is_invalid, f"the {role} {{}} {problem}; give `id_format` email. {_ESCAPE}")
    for separator in separators:
        shown = {"\n": "newline", " ": "space"}.get(separator, f"'{separator}'")
        reason = f"the {role} {{}} looks like a list; give `list_separator` {shown}. {_ESCAPE}"
        add_errors(errors, ids, _find_lists(ids.dictionary, names, separator), reason)


def _split_text(text: pa.Array, separator: str | None, is_email: bool) -> tuple[Ints, pa.Array]:
    """The cell of each value, and the values. All work on whole buffers, since few lists repeat."""
    content = get_string_buffers(text)[1].tobytes()
    if b"[" in content or b"{" in content:  # Python, JSON and PostgreSQL write a list in brackets
        text = pc.replace_substring_regex(text, r"^\[([^\[\]]*)\]$|^\{([^{}]*)\}$", r"\1\2")
    if is_email and (b"\\" in content or b"(" in content):  # escapes and comments would hide their ends
        text = pc.replace_substring_regex(text, r'\\["\\]|\([^()<>"]*[,;][^()<>"]*\)', "")
    if separator and not separator.isascii():
        text, separator = pc.replace_substring(text, separator, _ASCII_SEPARATOR), _ASCII_SEPARATOR
    offsets, characters = get_string_buffers(text)
    cuts, cells = _find_cuts(offsets, characters, separator, is_email)
    characters = characters.copy()
    characters[cuts] = ord(" ")
    boundaries = np.insert(offsets, cells + 1, cuts).astype(np.int32)
    values = pa.StringArray.from_buffers(len(boundaries) - 1, *map(pa.py_buffer, (boundaries, characters)))
    coded = values.dictionary_encode()
    names = pc.replace_substring_regex(coded.dictionary, r"""^\s*(?:"([^"]*)"|'([^']*)')\s*$""", r"\1\2")
    rows = np.repeat(np.arange(len(text)), 1 + np.bincount(cells, minlength=len(text)))
    return rows, pa.DictionaryArray.from_arrays(coded.indices, names)


def _find_cuts(offsets: Ints, characters: Ints, separator: str | None, is_email: bool) -> tuple[Ints, Ints]:
    """The offset and the cell of each separator outside double quotes."""

    def count_between(found: Ints, starts: Ints, stops: Ints) -> Ints:
        return found.searchsorted(stops) - found.searchsorted(starts)

    is_separator = characters == ord(separator or ";")
    if is_email:
        is_separator |= (characters == ord(",")) | (characters == ord(";"))
    cuts, quotes = np.flatnonzero(is_separator), np.flatnonzero(characters == ord('"'))
    cells = offsets.searchsorted(cuts, side="right") - 1
    starts, stops = offsets[cells], offsets[cells + 1]
    is_cut = (count_between(quotes, starts, cuts) % 2 == 0) | (count_between(quotes, starts, stops) % 2 == 1)
    cuts, cells, starts, stops = cuts[is_cut], cells[is_cut], starts[is_cut], stops[is_cut]
    if not is_email:
        return cuts, cells
    # A comma ends a mailbox only after its address: display names such as Lee, Ann are often unquoted.
    signs = np.flatnonzero(characters == ord("@"))
    is_cut = characters[cuts] != ord(",")
    is_cut |= count_between(signs, np.maximum(starts, np.append(0, cuts)[:-1]), cuts) > 0
    if separator == ",":
        is_cut |= count_between(signs, starts, stops) == 0
    return cuts[is_cut], cells[is_cut]


def _find_mailboxes(names: pa.Array, all_names: pa.Array, content: bytes) -> Iterator[tuple[Bools, str]]:
    """Which of `names` have each problem. `content` is their text, and `all_names` include them."""
    if any(separator in content for separator in b",;| "):
        yield match_regex(names, r"\w@\S+[,;|\s].*\w@\w"), "holds several addresses"
    if b"<" in content:
        yield match_regex(names, r"<[^<>\s]+@[^<>\s]+>"), "is a mailbox"
    if not content.islower():
        spellings, lowered = pc.value_counts(pc.utf8_lower(all_names.unique())), pc.utf8_lower(names)
        repeated = spellings.field("values").filter(pc.greater(spellings.field("counts"), 1))
        is_variant = to_mask(pc.and_(pc.is_in(lowered, repeated), pc.not_equal(lowered, names)))
        yield is_variant & match_regex(names, r"\S@\S+\.\w"), "also occurs in another letter case"


def _find_lists(names: pa.Array, all_names: pa.Array, separator: str) -> Bools:
    """Which of `names` are lists, if most of those with `separator` are.

    The parts of a list also occur alone, or both first and later. The latter holds for `Li, Wei` too.
    """
    rows = np.flatnonzero(to_mask(pc.match_substring(names, separator)))[:_SAMPLE_CELLS]
    cells = [
        [part for each in cell.split(separator) if (part := each.strip(" \t\r[]{}'\""))]
        for cell in names.take(rows).to_pylist()
    ]
    firsts, laters = (
        {part for parts in cells for part in parts[each]} for each in (slice(1), slice(1, None))
    )
    alone = {*all_names.filter(pc.is_in(all_names, pa.array(firsts | laters, pa.string()))).to_pylist()}
    mobile = alone | (firsts & laters)

    def is_list_of_ids(parts: list[str]) -> bool:
        may_be_name = separator == " " or (separator == "," and len(parts) < 3)
        return 3 * sum(part in (alone if may_be_name else mobile) for part in parts) > 2 * len(parts)

    is_invalid = np.zeros(len(names), bool)
    is_invalid[rows] = [*map(is_list_of_ids, cells)]
    return is_invalid & (2 * is_invalid.sum() >= len(rows))
