"""Message templates, by diagnostic code, about validation, scores and predictions."""

from knn_core.render.messages.message_template import MessageTemplate


def _create_leak_template(evidence: str) -> MessageTemplate:
    return MessageTemplate(evidence + " Is '{column}' known before the target?")


_SPLIT_TEMPLATES = {
    "split": MessageTemplate(
        "{count:,} rows are for tuning, in {folds} folds, and {test:,} are set aside for the test."
    ),
    "unlabelled": MessageTemplate("Not used: {count:row} without a target."),
    "incomplete rows": MessageTemplate("Not used: {count:row} with a missing value in a feature."),
    "duplicates": MessageTemplate(
        "{count:duplicate row} found. A row and its duplicates stay on one side of every split."
    ),
    "grouped": MessageTemplate("Rows with the same '{column}' stay together."),
    "inferred group": MessageTemplate(
        "'{column}' looks like a subject with several rows, so those stay together and the score "
        "is for subjects that the model has not seen. You may predict for known ones instead.",
        parameters=("known_subjects",),
    ),
    "known subjects": MessageTemplate(
        "The rows of one '{column}' are split apart, so the score is for subjects already known."
    ),
    "near duplicates": MessageTemplate(
        "Near duplicates: {count:row}. Such rows stay on one side of every split."
    ),
    "inferred time series": MessageTemplate(
        "By '{column}', later rows are harder to predict than rows in between, so validation looks "
        "forward. You may shuffle instead, if new rows are from the same period.",
        parameters=("forward",),
    ),
    "drift": MessageTemplate(
        "By '{column}', later rows are harder to predict than rows in between. This score applies "
        "only to rows from the same period."
    ),
    "horizon": MessageTemplate(
        "Folds and the test predict up to {horizon:g} {unit} ahead of a rolling origin."
    ),
    "undated": MessageTemplate(
        "Only trained on: {count:row} without a time, or with a placeholder."
    ),
    "unused rows": MessageTemplate(
        "Neither tuned nor tested on: {count:row}, to keep every test row later than the training "
        "rows and of another group, within 100 windows."
    ),
    "grouped by day": MessageTemplate(
        "Rows of one day in '{column}' stay together, or the model would be scored on days it "
        "has seen."
    ),
    "forward": MessageTemplate(
        "Each fold trains on earlier rows only, by '{column}'. The latest rows are the test set."
    ),
    "forward by order": MessageTemplate(
        "Each fold trains on earlier rows only, by the file's order. "
        "The latest rows are the test set."
    ),
    "preserved split": MessageTemplate("The earlier split is kept for {count:row}."),
    "later dates": MessageTemplate(
        "Will you predict later dates? Then validate by '{column}'.", parameters=("validation",)
    ),
}
_SCORE_TEMPLATES = {
    "related column excluded": MessageTemplate(
        "Left out '{column}': a formula ties it to the target."
    ),
    "column excluded": MessageTemplate("Left out '{column}': {reason}."),
    "outlier": MessageTemplate(
        "One value, {example}, accounts for nearly all the variance of '{column}'."
    ),
    "outlier withheld": MessageTemplate(
        "One value accounts for nearly all the variance of '{column}'."
    ),
    "determines the target": _create_leak_template("'{column}' almost determines '{target}'."),
    "pair determines the target": _create_leak_template(
        "The {form} of {pair} almost determines '{target}'."
    ),
    "filled for one outcome": _create_leak_template(
        "'{column}' is filled only for one outcome of '{target}'."
    ),
    "leak excluded": MessageTemplate(
        "Until you answer, '{column}' is left out.", parameters=("known_before",)
    ),
    "leak included": MessageTemplate(
        "'{column}' is in use, so the score holds only if it is known in time."
    ),
    "inferred metric": MessageTemplate(
        "One class has most of the rows, so the metric is {metric:metric}."
    ),
    "inferred threshold": MessageTemplate(
        "'{label}' is predicted from a probability of {percent:.3g}%, a threshold chosen in the "
        "folds."
    ),
    "imbalance": MessageTemplate(
        "{fraction:.0%} of the rows are '{label}', so accuracy misleads: always answering that "
        "scores as much. Balanced accuracy counts each class the same."
    ),
    "concentrated errors": MessageTemplate(
        "Just {count:,} of {rows:,} rows account for half of the squared error, so RMSE mostly "
        "measures those. MAE shows the typical error."
    ),
    "small test": MessageTemplate("The test set, {count:row}, is too small to say anything."),
    "k capped": MessageTemplate("k is capped at {count}, the rows in the smallest training fold."),
    "threshold": MessageTemplate(
        "By your threshold, '{label}' needs a probability of {percent:.3g}%."
    ),
}
_PREDICTION_TEMPLATES = {
    "unfit cells": MessageTemplate(
        "'{column}': {count:cell} held no {kind} that fits the training table, and became missing "
        "values: {examples:3}, in {rows:rows}."
    ),
    "other decimal": MessageTemplate(
        "'{column}': read {examples:3}, in {rows:rows}, with the other decimal mark than the rest."
    ),
    "other order": MessageTemplate(
        "'{column}': read {examples:3}, in {rows:rows}, with day and month in the other order."
    ),
    "file decimal": MessageTemplate(
        "Read these rows with the decimal mark '{mark}', unlike the training table."
    ),
    "file date order": MessageTemplate(
        "Read these rows' dates with the {part} first, unlike the training table."
    ),
    "as fractions": MessageTemplate(
        "'{column}': read 92% as 0.92, since the table holds fractions."
    ),
    "as percentages": MessageTemplate(
        "'{column}': read 0.92 as 92%, since the table holds percentages."
    ),
    "out-of-range values": MessageTemplate(
        "'{column}': {count:value} far outside the table's {low:,.6g} to {high:,.6g}. "
        "Check the units: k-NN cannot extrapolate."
    ),
    "unseen levels": MessageTemplate(
        "'{column}': {examples}, in {count:row}, did not occur in the table. See {rows:rows}."
    ),
    "imputed values": MessageTemplate(
        "'{column}': {count:missing value} filled with the training rows' median."
    ),
    "missing as level": MessageTemplate(
        "'{column}': {count:missing value}. They are encoded as a level of their own."
    ),
    "pooled levels": MessageTemplate(
        "'{column}': {examples}, in {count:row}, counted as one with all the other rare levels."
    ),
    "outside the range": MessageTemplate(
        "No interval for {count:row} beyond the training range of {names}: k-NN cannot extrapolate."
    ),
    "later rows": MessageTemplate(
        "No interval for {count:row}: the data changes with time, and intervals have not been seen "
        "to hold on later rows."
    ),
    "too far ahead": MessageTemplate(
        "No interval for {count:row} further ahead than the test covered."
    ),
    "seen rows": MessageTemplate(
        "{count:,} of {rows:,} rows equal a row of the training table. Such a row is its own "
        "neighbour, so its prediction looks better than it is."
    ),
    "distant row": MessageTemplate(
        "This row is far from all the data, so even its nearest rows are not much like it."
    ),
    "beyond range": MessageTemplate(
        "No training row goes this far in {names}, and k-NN cannot extrapolate."
    ),
    "unseen pair": MessageTemplate(
        "No training row combines {names[0]} = {values[0]} with {names[1]} = {values[1]}."
    ),
    "match relaxed": MessageTemplate(
        "Too few rows have the same '{column}': {count:,} of the {neighbors:,} neighbours do."
    ),
    "few matches": MessageTemplate(
        "Matching on '{column}' was relaxed for {count:row}, since fewer than {k} known rows have "
        "that value."
    ),
    "outcomes": MessageTemplate(
        "The file has the real outcome of {count:new row}. On those, {metric:metric} is "
        "{score_text}; the test score was {test_score_text}."
    ),
    "coverage": MessageTemplate("The 90% intervals cover {fraction:.0%} of {count:such row}."),
    "drifted": MessageTemplate("These columns have drifted from the training rows: {names:10}."),
    "no drift": MessageTemplate("No column has clearly drifted from the training rows."),
}
MODEL_TEMPLATES = _SPLIT_TEMPLATES | _SCORE_TEMPLATES | _PREDICTION_TEMPLATES
