"""Convert the projects, autosaves and links of earlier releases, one format version at a time."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from knn_core.readers.cells.units import is_known_unit
from knn_core.recipe.reading import ReadOptions
from knn_core.recipe.recipe import Recipe, Task
from knn_core.runtime.pickle_migrations import migrate_adjustment_model, migrate_encoder
from knn_core.validation.target import factorize_classes

RELEASED_ENTRIES = ("first_read", "sweep")  # Parquet entries that only earlier versions have.
# Release 0.1.0 inferred neither subjects nor near duplicates.
_VERSION_1_VALIDATION = {"known_subjects": True, "near_copies": False}
_RENAMED_DIAGNOSTIC_CODES = {
    "copies": "duplicates",
    "cut off": "truncated row",
    "days together": "grouped by day",
    "decoded words": "decoded sample",
    "describing rows": "description rows",
    "gappy": "incomplete rows",
    "guessed forward": "inferred time series",
    "guessed group": "inferred group",
    "idle": "unused rows",
    "kept split": "preserved split",
    "many stray words": "many unparsable cells",
    "near copies": "near duplicates",
    "nearly numbers": "mostly numeric",
    "number spelling": "formatted number",
    "stray words": "unparsable cells",
    "sums row": "column sums",
    "urgent sentence": "warning sentence",
}

type _Json = dict[str, Any]
type _Frames = dict[str, pd.DataFrame]


def migrate_project(manifest: _Json, frames: _Frames) -> None:
    """Update both arguments in place."""
    if manifest["version"] == 1:
        _migrate_version_1(manifest, frames)
    if manifest["version"] <= 2:
        _migrate_version_2(manifest, frames)


def migrate_autosave(entry: _Json) -> None:
    if entry["version"] == 1:
        _rename_keys(entry, own_layout="detect_layout", kept_split="saved_split", work="analysis")
        _migrate_analysis(entry["analysis"])
        entry["view"] = migrate_view(entry["view"])


def migrate_link_recipe(state: _Json) -> Recipe:
    """Convert a link of release 0.1.0, whose keys are "experiment", "setting" and "metric"."""
    return Recipe().change(
        **state["experiment"],
        **_convert_setting(state["setting"]),
        metric=state["metric"],
        **_VERSION_1_VALIDATION,
    )


def migrate_bookmarks(bookmarks: _Json) -> None:
    """Links have no version, so this must also accept the current keys."""
    for scenario in (*bookmarks.get("scenarios", ()), bookmarks.get("open_scenario") or {}):
        _rename_keys(scenario, struck="excluded_neighbors")


def migrate_view(view: _Json) -> _Json:
    """Return `view` with its legacy keys renamed. Current keys are unchanged."""
    view = dict(view)
    _rename_keys(
        view,
        across="x_feature",
        up="y_feature",
        spot="query_point",
        top="top_count",
        carried="passthrough_columns",
        filter_test="filter_operator",
    )
    if view.get("evaluate_view") == "Worst misses":
        view["evaluate_view"] = "Largest errors"
    return view


def _migrate_version_2(manifest: _Json, frames: _Frames) -> None:
    _migrate_analysis(manifest)
    _migrate_table(manifest["table"])
    _rename_keys(manifest, split_notes="split_diagnostics")
    for diagnostic in (*manifest["table"]["diagnostics"], *manifest["split_diagnostics"]):
        _rename_keys(diagnostic, facts="details")
        diagnostic["code"] = _RENAMED_DIAGNOSTIC_CODES.get(diagnostic["code"], diagnostic["code"])

    _rename_keys(frames, first_read="original")
    frames["split"] = frames["split"].rename(columns={"part": "fold_id"})
    frames["groups"] = frames["groups"].rename(
        columns={"copies": "duplicate_group", "scored": "is_scored"}
    )

    if calibration := manifest["calibration"]:
        _rename_keys(
            calibration,
            centres="band_centers",
            below="lower_quantiles",
            above="upper_quantiles",
            floor="spread_offset",
            lowest="lower_limit",
            holds_later="is_valid_for_future",
        )
    manifest["model"] = {
        "encoders": {
            partition: {
                name: migrate_encoder(state["type"], state) for name, state in states.items()
            }
            for partition, states in manifest["preparations"].items()
        },
        "adjustment_models": {
            partition: migrate_adjustment_model(state)
            for partition, state in manifest.get("expectations", {}).items()
        },
        "calibration": calibration,
        "threshold": manifest["threshold"],
    }


def _migrate_analysis(analysis: _Json) -> None:
    _rename_keys(analysis, settled="resolved_recipe", tested="evaluations")
    migrate_bookmarks(analysis["bookmarks"])
    for sweep in analysis["sweeps"]:
        _rename_keys(sweep, basis="data_fingerprint", base="base_config", capped="is_k_capped")
        del sweep["call"]  # It is derived from the other fields.


def _migrate_table(table: _Json) -> None:
    _rename_keys(
        table,
        columns="schema",
        identifying="non_feature_columns",
        notes="diagnostics",
        detected="detected_options",
    )
    _rename_keys(table["levels"], first_read="original")
    overrides = ReadOptions.from_dict(table["options"]).get_column_options(table["schema"])
    for name, column in table["schema"].items():
        _rename_keys(
            column,
            kind="column_type",
            left_out="exclusion_reason",
            labels="label_type",
            is_ticked="blank_is_false",
        )
        column.update(_infer_number_format(name, column["unit"], table["diagnostics"]))
        if override := overrides.get(name):
            column.update(
                missing_markers=override.missing_markers, literal_values=override.literal_values
            )


def _infer_number_format(name: str, unit: str | None, diagnostics: list[_Json]) -> _Json:
    """Earlier versions recorded these fields only in their diagnostics."""
    column_format: _Json = {"has_multipliers": True, "is_duration": unit == "h"}
    for diagnostic in diagnostics:
        if diagnostic.get("column") != name:
            continue
        if diagnostic["code"] == "hours" or "read times such as" in str(diagnostic.get("facts")):
            column_format["is_duration"] = True
        elif diagnostic["code"] == "mixed units" and unit is None:
            column_format["unit"] = next(filter(is_known_unit, diagnostic["examples"]), None)
    return column_format


def _migrate_version_1(manifest: _Json, frames: _Frames) -> None:
    """Version 1 did not distinguish explicit from inferred values, so all become explicit."""
    table = manifest["table"]
    for column in table["columns"].values():
        column["unit"] = "%" if column.pop("percent") else None
    table["notes"] = [_convert_sentence(sentence, table["columns"]) for sentence in table["notes"]]
    recipe = Recipe().change(
        reading=table["options"],
        **{name: manifest[name] for name in ("target", "task", "validation", "metric")},
        **_convert_setting(manifest["setting"]),
        **_convert_decision(manifest, frames["table"]),
        **_VERSION_1_VALIDATION,
    )
    pins = [
        Recipe(target=recipe.target).change(**_convert_setting(pin)) for pin in manifest["pins"]
    ]
    manifest.update(
        recipe=recipe,
        settled=recipe,
        tested=[],
        threshold=recipe.threshold,
        bookmarks={"pins": pins},
        sweeps=[_convert_sweep(manifest["sweep"], recipe, frames["sweep"])]
        if manifest["sweep"]
        else [],
        split_notes=[_convert_sentence(sentence, ()) for sentence in manifest["split_notes"]],
    )


def _convert_setting(setting: _Json) -> _Json:
    return setting | {"multipliers": dict(setting.get("multipliers", ()))}


def _convert_decision(manifest: _Json, frame: pd.DataFrame) -> _Json:
    """Version 1 stored the positive class as its index in sorted order."""
    if manifest["task"] != Task.CLASSIFICATION:
        return {}
    classes, decision = factorize_classes(frame[str(manifest["target"])])[1], manifest["decision"]
    if len(classes) != 2:
        return {}
    threshold = None if decision["threshold"] == 0.5 else decision["threshold"]
    return {"positive": classes[decision["positive"]], "threshold": threshold}


def _convert_sweep(sweep: _Json, recipe: Recipe, scores: pd.DataFrame) -> _Json:
    base_config = _convert_setting(sweep["base"])
    for part in sweep["grid"]:
        _rename_keys(part, weights="weightings")
    return sweep | {
        "recipe": recipe.change(**base_config, metric=sweep["metric"]),
        "target": recipe.target,
        "basis": None,
        "base": base_config,
        "fold_scores": scores.filter(like="fold_").to_numpy("<f8").tobytes(),
    }


def _convert_sentence(sentence: str, columns: Collection[str]) -> _Json:
    """Version 1 stored diagnostics as sentences, so they can be classified only by their text."""
    is_warning = re.match("Dropped |Found no header|.* (mixes units|too many words)", sentence)
    quotes_cells = sentence.startswith("'")
    return {
        "code": "urgent sentence" if is_warning else "sentence",
        "column": max((name for name in columns if f"'{name}'" in sentence), key=len, default=None),
        "examples": [""] if quotes_cells else [],
        "facts": {"text": re.sub(r" \(--\w+\)", "", sentence)},
    }


def _rename_keys(mapping: dict[str, Any], /, **new_names: str) -> None:
    for old_name, new_name in new_names.items():
        if old_name in mapping:
            mapping[new_name] = mapping.pop(old_name)
