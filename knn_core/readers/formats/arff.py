"""Reader for Weka's ARFF format: attribute declarations followed by comma-separated rows.

SciPy's reader rejects string attributes, and well-known files with an extra tab or comma.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.arrow_types import create_levels
from knn_core.readers.formats.encoding import to_utf8
from knn_core.readers.formats.java_dates import parse_java_dates
from knn_core.recipe.reading import CellType, ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError

_QUOTED_PATTERN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE_PATTERN = re.compile(
    rf"^[ \t]*@attribute\s+({_QUOTED_PATTERN}|[^\s{{]+)\s*"
    rf"(?:\{{((?:{_QUOTED_PATTERN}|[^}}])*+)\}}|(\w+)[ \t]*({_QUOTED_PATTERN}|[^%\n]*))",
    re.IGNORECASE | re.MULTILINE,
)
# A token is a quoted value, a comment, an unquoted value or a comma. A `%` that ends an unquoted
# value, as in `50%,`, starts no comment.
_TOKEN_PATTERN = re.compile(rf"{_QUOTED_PATTERN}|%.*|[^\s,%]+(?:%(?=,|$))?|,")
_SPECIAL_CHARACTER_PATTERN = re.compile("['\"%]")
_ESCAPE_PATTERN = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPES = ("numeric", "real", "integer")
_DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"


class _Attribute(NamedTuple):
    name: str
    levels: str  # The text between the braces of a nominal attribute.
    type_name: str
    date_format: str


def is_arff(prefix: bytes) -> bool:
    return bool(re.match(rb"(?:\s|%[^\r\n]*)*+@relation\b", prefix, re.IGNORECASE))


def read_arff(data: bytes, options: ReadOptions) -> CellGrid:
    data, encoding, diagnostics = to_utf8(data, options.encoding)
    text = data.decode().replace("\r\n", "\n").replace("\r", "\n")
    header, *data_sections = re.split(r"(?im)^[ \t]*@data\b", text, maxsplit=1)
    attributes = [
        _Attribute(_unquote(name), levels, type_name.lower(), _unquote(date_format.strip()))
        for name, levels, type_name, date_format in _ATTRIBUTE_PATTERN.findall(header)
    ]
    if any(attribute.type_name == "relational" for attribute in attributes):
        raise InputError("This ARFF file has a relational attribute. Flatten it, or save as CSV.")
    body = "".join(data_sections)
    check_table_size(body.count("\n"), len(attributes), row_allowance=100)
    lines = [line for line in map(str.strip, body.split("\n")) if line and line[0] != "%"]
    rows = [_split_row(line, number, len(attributes)) for number, line in enumerate(lines, 1)]

    diagnostics.insert(0, create_diagnostic("format", format=f"ARFF, in {encoding}"))
    grid = CellGrid([], options, diagnostics, names=[attribute.name for attribute in attributes])
    for attribute, tokens in zip(attributes, zip(*rows, strict=True), strict=bool(rows)):
        values = [None if token in ("?", "") else _unquote(token) for token in tokens]
        grid.columns.append(_convert_values(attribute, values, grid))
    return grid


def _split_row(line: str, row_number: int, attribute_count: int) -> list[str]:
    if line[0] == "{":
        raise InputError("This ARFF file is sparse. Save it in the dense form, or as CSV.")
    tokens = _split_at_commas(line)
    if len(tokens) != attribute_count:  # In Weka, any run of commas and whitespace separates.
        tokens = [token for token in tokens if token]
    if len(tokens) < attribute_count:
        tokens = [token for token in _TOKEN_PATTERN.findall(line) if token[0] not in ",%"]
    if len(tokens) == attribute_count + 1 and tokens[-1].startswith("{"):
        raise InputError(
            f"Data row {row_number} has the instance weight {tokens[-1]}, which is not supported. "
            "Remove the weights, or declare them as an attribute."
        )
    if len(tokens) != attribute_count:
        raise InputError(
            f"Data row {row_number} has {len(tokens)} values, but {attribute_count} attributes "
            "are declared. Fix that row."
        )
    return tokens


def _split_at_commas(text: str) -> list[str]:
    """Return the fields of `text` with their quotes, and without comments."""
    if not _SPECIAL_CHARACTER_PATTERN.search(text):
        return list(map(str.strip, text.split(",")))
    fields = [""]
    for token in _TOKEN_PATTERN.findall(text):
        if token == ",":
            fields.append("")
        elif token[0] != "%":
            fields[-1] += f" {token}" if fields[-1] else token
    return fields


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    text = _ESCAPE_PATTERN.sub(_decode_escape, token[1:-1])
    # Java escapes a character beyond U+FFFF as a surrogate pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPED_CHARACTERS.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))


def _convert_values(attribute: _Attribute, values: list[str | None], grid: CellGrid) -> Cells:
    """Convert `values` to the declared type, or else return strings for the cell parsers."""
    texts = pa.chunked_array([values], pa.string())
    if attribute.type_name in _NUMERIC_TYPES:
        grid.declared_types[attribute.name] = CellType.NUMBER
        for arrow_type in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return texts.cast(arrow_type)
    elif attribute.type_name == "date":
        dates = parse_java_dates(values, attribute.date_format or _DEFAULT_DATE_FORMAT)
        if dates is not None:
            if invalid_texts := texts.filter(dates.is_null()).drop_null().to_pylist():
                invalid_count, examples = len(invalid_texts), invalid_texts[:3]
                grid.diagnostics.append(
                    create_diagnostic(
                        "unparsable cells", attribute.name, invalid_count, examples, kind="date"
                    )
                )
            return dates
    elif attribute.levels or attribute.type_name == "string":
        return _encode_levels(values, _split_at_commas(attribute.levels))
    return texts.fill_null("")


def _encode_levels(values: list[str | None], declared_tokens: Sequence[str]) -> Cells:
    """Encode `values` as levels, appending undeclared ones. An empty string is a missing value."""
    levels = [level for level in dict.fromkeys([*map(_unquote, declared_tokens), *values]) if level]
    code_by_level: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    return create_levels([code_by_level.get(value, -1) for value in values], levels)
