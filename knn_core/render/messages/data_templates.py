"""Message templates, by diagnostic code, about reading and transforming a table."""

from knn_core.render.messages.message_template import MessageTemplate


def _create_dropped_rows_template(reason: str) -> MessageTemplate:
    return MessageTemplate(
        f"Dropped {{count:row}}: {reason} ({{first}}).", is_warning=True, parameters=("keep_rows",)
    )


_READING_TEMPLATES = {
    "delimited": MessageTemplate("Read as {encoding} text, separated by {separator}."),
    "format": MessageTemplate("Read as {format}."),
    "member": MessageTemplate("Read the archive's file '{sheet}'."),
    "decoded sample": MessageTemplate(
        "Read as {encoding}, the file has words such as {examples}.", parameters=("encoding",)
    ),
    "json path": MessageTemplate("Read the rows under the key '{path}'."),
    "invalid bytes": MessageTemplate(
        "Replaced invalid {encoding} bytes with \ufffd in {count:line}, first in line {line:,}.",
        is_warning=True,
        parameters=("encoding",),
    ),
    "hidden rows": MessageTemplate(
        "Read {count:row} that the sheet hides or filters out ({first})."
    ),
    "uncomputed formulas": MessageTemplate(
        "'{column}' has formulas without a stored result, which became missing values "
        "({count:cell}). Open the workbook in a spreadsheet program, recalculate and save it.",
        is_warning=True,
    ),
    "error cells": MessageTemplate(
        "Spreadsheet errors became missing values: {count:cell} ({names}).", is_warning=True
    ),
    "not a total": MessageTemplate(
        "Kept row {row:,}: it has a summary's label, but not its numbers.", is_warning=True
    ),
    "serial dates": MessageTemplate("'{column}': read a spreadsheet's day numbers as dates."),
    "unix times": MessageTemplate("'{column}': read Unix times as dates, in UTC."),
    "no year": MessageTemplate("'{column}': read {example} as a day of the year 2000."),
    "time zones": MessageTemplate("'{column}': converted {count:cell} to the time zone {zone}."),
    "mixed fractions": MessageTemplate(
        "'{column}' mixes units: percentages and fractions. Read 0.33 as 33%.", is_warning=True
    ),
    "rescaled": MessageTemplate("'{column}': converted to the scale of the earlier file."),
    "inconvertible unit": MessageTemplate(
        "'{column}' is in {unit}, which cannot be converted to the earlier file's {previous_unit}.",
        is_warning=True,
    ),
    "incompatible units": MessageTemplate(
        "'{column}' mixes units ({examples}), so it is not read as numbers.",
        is_warning=True,
        parameters=("kinds",),
    ),
    "bounds": MessageTemplate(
        "'{column}': took the bound itself in {count:cell}, such as {example}."
    ),
    "ranges": MessageTemplate(
        "'{column}': took the middle of the range in {count:cell}, such as {example}."
    ),
    "converted units": MessageTemplate("'{column}': converted {names} to {unit}."),
    "many unparsable cells": MessageTemplate(
        "'{column}' is read as {kind}s, though {count:cell} held none and became missing values "
        "({examples:3}).",
        is_warning=True,
    ),
    "sheet": MessageTemplate("Read the sheet '{sheet}'."),
    "largest sheet": MessageTemplate("Read the sheet '{sheet}', the largest."),
    "titles": MessageTemplate(
        "Skipped {count:row} of titles above the table.", is_warning=True, parameters=("keep_rows",)
    ),
    "rows above header": MessageTemplate("Skipped {count:row} above the header.", is_warning=True),
    "misaligned rows": MessageTemplate(
        "Predicted {count:row} with every feature missing: more cells than the header has "
        "(in the file, {row_list}). Quote the cells that hold the separator.",
        is_warning=True,
    ),
    "no header": MessageTemplate("Found no header, so the columns are numbered.", is_warning=True),
    "description rows": MessageTemplate(
        "Skipped {count:row} of units or descriptions below the names.",
        is_warning=True,
        parameters=("keep_rows",),
    ),
    "empty rows": MessageTemplate("Dropped {count:row}: empty ({first}).", is_warning=True),
    "repeated header": _create_dropped_rows_template("the header again"),
    "footer": _create_dropped_rows_template("notes below the table"),
    "totals": _create_dropped_rows_template("sums or averages of other rows"),
    "truncated row": _create_dropped_rows_template("the last line is incomplete"),
    "overlong rows": _create_dropped_rows_template("more cells than the table has columns"),
    "column sums": MessageTemplate(
        "Dropped 1 row: the last one holds the sums of the others.",
        is_warning=True,
        parameters=("keep_rows",),
    ),
    "short rows": MessageTemplate(
        "Filled the end of {count:short row} with missing values, from row {row:,}."
    ),
    "empty columns": MessageTemplate(
        "Dropped {count:empty column} without a name.", is_warning=True
    ),
    "nested column": MessageTemplate(
        "Dropped the column '{column}': it holds {type}, not single values.", is_warning=True
    ),
    "repeated names": MessageTemplate("Repeated column names became {names}."),
    "decimal comma": MessageTemplate("'{column}': the comma is the decimal mark, as in {example}."),
    "formatted number": MessageTemplate("'{column}': read {example} as {value:.12g}."),
    "hours": MessageTemplate("'{column}': read times such as {example} as hours."),
    "date order": MessageTemplate("'{column}': dates have the {part} first."),
    "unparsable cells": MessageTemplate(
        "'{column}': {count:cell} held no {kind} and became missing values ({examples:3})."
    ),
    "merged spellings": MessageTemplate(
        "'{column}': {examples} joined other spellings of the same category."
    ),
    "mixed units": MessageTemplate(
        "'{column}' mixes units ({examples}). Its numbers were taken as written, not converted.",
        is_warning=True,
    ),
    "mostly numeric": MessageTemplate(
        "'{column}' has too many words, such as {examples:2}, to be a number column. If it is "
        "one, declare them missing values or change its type.",
        is_warning=True,
        parameters=("column_gaps", "kinds"),
    ),
    # Version 1 of the project format stored messages instead of codes.
    "sentence": MessageTemplate("{text}"),
    "warning sentence": MessageTemplate("{text}", is_warning=True),
}
_TRANSFORM_TEMPLATES = {
    "added": MessageTemplate("Added '{column}' = {formula}."),
    "replaced column": MessageTemplate(
        "Your added column '{column}' = {formula} replaces the file's column of that name. "
        "Remove it to use the file's.",
        is_warning=True,
    ),
    "misspelt category": MessageTemplate(
        "No row has '{literal}'. Did you mean '{example}'?", is_warning=True
    ),
    "unknown category": MessageTemplate(
        "No row has '{literal}', which a formula looks for.", is_warning=True
    ),
    "omitted rows": MessageTemplate(
        "The project was saved without the {count:row} outside its filter."
    ),
    "undefined result": MessageTemplate(
        "'{column}' is missing in {count:row} where its formula is undefined, as for a division "
        "by zero."
    ),
    "filtered": MessageTemplate("Kept {count:,} of {rows:,} rows, where {formula}."),
    "missing filter input": MessageTemplate(
        "Of those left out, {count:,} had a missing value that the filter depends on."
    ),
    "score filtered": MessageTemplate("The score is for rows where {formula}."),
    "target filtered": MessageTemplate(
        "The filter uses the target, so the score applies only to rows where {formula}. You "
        "cannot tell beforehand whether a new row is one."
    ),
    "outside filter": MessageTemplate(
        "Outside the filter ({formula}), but predicted all the same: {count:row} ({first})."
    ),
    "row outside filter": MessageTemplate(
        "This row is outside the filter ({formula}), unlike its neighbours."
    ),
    "related feature": MessageTemplate(
        "A formula ties '{column}' to the target, so it cannot be a feature."
    ),
    "inapplicable formula": MessageTemplate(
        "Your {formula_label} does not fit this table. {problem}"
    ),
    "skewed target": MessageTemplate(
        "'{column}' is skewed: with values over {limit_text}, just {count:row} account for about "
        "half of its variance, and so of RMSE."
    ),
}
_INAPPLICABLE_PARAMETER_TEMPLATES = {
    "missing columns": MessageTemplate(
        "The table has no {names}, which you chose {parameter:purpose}."
    ),
    "target in use": MessageTemplate("'{column}' is the target now, so it cannot be a feature."),
    "unsuitable": MessageTemplate(
        "Your {parameter_label}, '{value_label}', does not suit '{column}'."
    ),
    "missing sheet": MessageTemplate("This file has no sheet '{sheet}'."),
    "other date order": MessageTemplate(
        "The dates in {names} fit only the other order of day and month."
    ),
    "layout detected": MessageTemplate(
        "The encoding, separator or header row that you chose does not fit this file, "
        "so its own was detected."
    ),
    "inapplicable multipliers": MessageTemplate(
        "Your multipliers for {names} apply to the learned scaling only."
    ),
}
DATA_TEMPLATES = _READING_TEMPLATES | _TRANSFORM_TEMPLATES | _INAPPLICABLE_PARAMETER_TEMPLATES
