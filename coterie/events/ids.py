"""Node ids: one spelling for all that look the same."""

import re
import unicodedata
from collections.abc import Iterable
from email.utils import getaddresses
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coterie.arrays import Bools
from coterie.events.limits import MAX_ID_BYTES
from coterie.events.values import ParseErrors, as_text, get_string_buffers, match_regex, to_mask

ITEM_PREFIX = " "  # no node's id starts with a space, so an item's cannot collide with it

# Exports write these where a participant is not known. `NA`, `Null` and `None` can be names.
_PLACEHOLDERS = pa.array(
    [
        *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", "??", "???", "\\n", "n/a", "#n/a", "<na>"),
        *("unknown", "undefined", "anonymous", "withheld", "unavailable"),
        *(
            f"{opening}{word}{closing}"
            for word in ("unknown", "none", "null", "blank", "empty", "deleted", "not set")
            for opening, closing in ("()", "[]", "<>")
        ),
    ]
)
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u3164\ufe00-\ufe0f\uffa0]")  # besides Unicode's category Cf
_WHOLE_DECIMAL = r"^(-?(?:0|[1-9]\d*))\.0+$"
_ROUNDED_NUMBER = r"^\d([.,]\d+)?[eE]\+\d\d$"  # as Excel and pandas write a long one
_SAMPLE = 20_000


def normalize_ids(names: pa.Array, id_format: str | None = None) -> pa.Array:
    """The canonical spelling of each of the trimmed `names`; null for an invalid mailbox."""
    characters = get_string_buffers(names)[1]
    if characters.max(initial=0) > 127:
        is_unicode = pc.invert(pc.string_is_ascii(names))
        spellings = pa.array(map(_normalize_unicode, names.filter(is_unicode).to_pylist()), pa.string())
        names = pc.replace_with_mask(names, is_unicode, spellings)
    if id_format == "email":
        return pa.array(map(_parse_mailbox, names.to_pylist()), pa.string())
    if b".0" in characters.tobytes():
        return pc.replace_substring_regex(names, _WHOLE_DECIMAL, r"\1")
    return names


def id_text(value: object, id_format: str | None = None) -> str:
    """`normalize_ids` for one id that was given in Python or on the command line."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    text = _normalize_unicode(str(int(value) if is_whole else value))  # type: ignore[call-overload]
    return (_parse_mailbox(text) or text) if id_format == "email" else re.sub(_WHOLE_DECIMAL, r"\1", text)


def parse_ids(
    column: pa.Array, role: str, errors: ParseErrors, id_format: str | None = None, is_optional: bool = False
) -> pa.DictionaryArray:
    """Normalized ids, "" where missing. The dictionary may hold an id more than once."""
    coded = _encode_texts(column, role, errors)
    written = coded.dictionary
    names = normalize_ids(written, id_format)
    if names.null_count:
        reason = f"the {role} {{}} is not one mail address"
        add_errors(errors, coded, ~to_mask(names.is_valid()), reason)
        names = names.fill_null("")
    if id_format is None and b"+" in get_string_buffers(written)[1].tobytes():
        reason = (
            f"the {role} {{}} is a number that has lost digits; save ids as text, or give `id_format` text"
        )
        add_errors(errors, coded, match_regex(written, _ROUNDED_NUMBER), reason)
    return _check_sizes(
        pa.DictionaryArray.from_arrays(coded.indices, names, safe=False), role, errors, is_optional
    )


def parse_categories(column: pa.Array, role: str, errors: ParseErrors) -> pa.DictionaryArray:
    """The values of the label or the graph column, which are only trimmed."""
    return _check_sizes(_encode_texts(column, role, errors), role, errors, is_optional=False)


def find_placeholders(names: pa.Array) -> Bools:
    """Which of the normalized `names` stand for an unknown participant or item."""
    offsets, characters = get_string_buffers(names)
    is_placeholder = np.zeros(len(names), bool)
    if len(characters):  # none ends in a digit, as nearly all ids of a large log do
        rows = np.flatnonzero(characters.take(offsets[1:] - 1) - ord("0") > 9)
        words = pc.ascii_lower(pc.ascii_ltrim(names.take(rows), ITEM_PREFIX))
        is_placeholder[rows] = to_mask(pc.is_in(words, _PLACEHOLDERS))
    return is_placeholder


def describe_placeholders(names: Iterable[str]) -> str:
    listed = ", ".join(map(repr, sorted(names)[:10]))
    return f"events with a placeholder for a participant are skipped: {listed}; `id_format` text keeps them"


def find_items(names: pa.Array) -> Bools:
    return to_mask(pc.starts_with(names, ITEM_PREFIX))


def add_errors(errors: ParseErrors, ids: pa.DictionaryArray, is_invalid: Bools, reason: str) -> None:
    """Add an error for each row whose entry in the dictionary `is_invalid`."""
    if is_invalid.any():
        errors.add(is_invalid[ids.indices.to_numpy()], reason, ids)


def _check_sizes(
    ids: pa.DictionaryArray, role: str, errors: ParseErrors, is_optional: bool
) -> pa.DictionaryArray:
    sizes = pc.binary_length(ids.dictionary).to_numpy()
    if not is_optional:
        add_errors(errors, ids, sizes == 0, f"the {role} is missing")
    advice = "; if it is a list, give `list_separator` or `id_format`" if role in ("source", "target") else ""
    add_errors(errors, ids, sizes > MAX_ID_BYTES, f"the {role} is longer than {MAX_ID_BYTES} bytes{advice}")
    return ids


def _encode_texts(column: pa.Array, role: str, errors: ParseErrors) -> pa.DictionaryArray:
    coded = column if pa.types.is_dictionary(column.type) else _encode_dictionary(column, role)
    names, codes = as_text(coded.dictionary), coded.indices.cast(pa.int32())
    if codes.null_count:
        names, codes = pa.concat_arrays([names, pa.array([""])]), codes.fill_null(len(names))
    texts = pa.DictionaryArray.from_arrays(codes, names, safe=False)
    if pa.types.is_floating(coded.dictionary.type):
        exact_below = 2.0 ** (np.finfo(coded.dictionary.type.to_pandas_dtype()).nmant + 1)
        rounded = np.abs(coded.dictionary.to_numpy(zero_copy_only=False)) >= exact_below
        reason = f"the {role} is a floating-point number that has lost digits; store ids as text"
        add_errors(errors, texts, np.append(rounded, False), reason)
    return texts


def _encode_dictionary(column: pa.Array, role: str) -> pa.DictionaryArray:
    """Looking for repeats pays only if there are many."""
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.string())
    sample = column.take(np.arange(0, len(column), len(column) // _SAMPLE + 1))
    if role in ("source", "target", "id") and len(sample.unique()) > 0.75 * _SAMPLE and not column.null_count:
        return pa.DictionaryArray.from_arrays(np.arange(len(column), dtype=np.int32), column, safe=False)
    return column.dictionary_encode()


@lru_cache(maxsize=1 << 18)
def _normalize_unicode(text: str) -> str:
    categories = ((character, unicodedata.category(character)) for character in _INVISIBLE.sub("", text))
    visible = (" " if category == "Zs" else each for each, category in categories if category != "Cf")
    return unicodedata.normalize("NFC", "".join(visible)).strip()


@lru_cache(maxsize=1 << 18)
def _parse_mailbox(text: str) -> str | None:
    """The address in lower case, "" for an empty group, and None if `text` names several people."""
    if "@" not in text:  # a local account, or a display name without its address
        return "" if re.fullmatch(r"<>|[^:]*:\s*;?", text) else text.strip("\"'<> ").lower()
    # The parser takes a bracket, or an address, in an unquoted display name for a mailbox of its own.
    bracketed = re.fullmatch(r"(?s)(?:[^<@]*|\S+@\S+\s*)(<[^<>]*@[^<>]*>)['\s]*", text)
    found = getaddresses([bracketed[1] if bracketed else text], strict=False)
    addresses = [address for _, address in found if address]
    return addresses[0].strip("'").lower() if len(addresses) == 1 and "@" in addresses[0] else None
