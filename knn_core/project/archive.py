"""The .knnlab format: a zip of JSON and Parquet, described in docs/project-file.md."""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.table import Table
from knn_core.limits import MAX_PROJECT_BYTES
from knn_core.project.integrity import encode_with_digest, translate_errors, verify_digest
from knn_core.project.migrations import RELEASED_ENTRIES, migrate_project
from knn_core.project.stored_analysis import StoredAnalysis
from knn_core.project.stored_table import (
    decode_diagnostics,
    decode_frame,
    decode_table,
    encode_table,
)
from knn_core.recipe.validation import Validation
from knn_core.runtime.errors import InputError
from knn_core.runtime.files import write_atomically
from knn_core.runtime.limit_checks import require_at_most
from knn_core.validation.splits import Split

FORMAT, VERSION = "knn-lab project", 3
MANIFEST = "project.json"
DAMAGED_PROJECT_MESSAGE = (
    "This is not a k-NN Lab project, or it is damaged, edited or incomplete. "
    "Save it again, or use a backup."
)


@dataclass(frozen=True, eq=False)
class Project:
    table: Table
    analysis: StoredAnalysis
    split: Split
    model: dict[str, Any]  # The result of `encode_model`.
    is_verified: bool = True  # False if the file has no digest.


def is_project(name: str, data: bytes) -> bool:
    """Check only the extension and the first entry's name, so a corrupt project also matches."""
    return name.lower().endswith(".knnlab") or (
        data.startswith(b"PK") and data[30:100].startswith(MANIFEST.encode())
    )


def require_project_path(path: str | PathLike[str]) -> Path:
    """Raise `InputError` if `path` is not writable, or holds a file that is not a project."""
    try:
        destination = Path(path).resolve()
        if destination.exists():
            with destination.open("rb") as file:
                if (header := file.read(100)) and not is_project("", header):
                    raise InputError(
                        f"{path} is not a k-NN Lab project, and saving would replace it. "
                        "Choose another name."
                    )
        tempfile.TemporaryFile(dir=destination.parent).close()
    except OSError as error:
        raise _create_save_error(path, error) from None
    return destination


def save_project(create_bytes: Callable[[], bytes], path: str | PathLike[str]) -> None:
    """`path` is validated before the call to `create_bytes`, which may fit the model."""
    destination = require_project_path(path)
    try:
        write_atomically(destination, create_bytes())
    except OSError as error:
        raise _create_save_error(path, error) from None


def write_project(project: Project) -> bytes:
    split, (table_metadata, frames) = project.split, encode_table(project.table)
    frames["split"] = pd.DataFrame({"row": split.rows, "fold_id": split.fold_ids})
    row_attributes = {
        "duplicate_group": split.duplicate_groups,
        "group": split.groups,
        "is_scored": split.is_scored,
        "window": split.windows,
    }
    frames["groups"] = pd.DataFrame(
        {name: values for name, values in row_attributes.items() if values is not None}
    )
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "table": table_metadata,
        **project.analysis.to_dict(),
        "split_diagnostics": split.diagnostics,
        "model": project.model,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(MANIFEST, encode_with_digest(manifest), zipfile.ZIP_DEFLATED)
        for name, frame in frames.items():
            archive.writestr(f"{name}.parquet", frame.to_parquet(index=False, compression="zstd"))
    return buffer.getvalue()


def read_project(data: bytes) -> Project:
    with translate_errors(DAMAGED_PROJECT_MESSAGE):
        archive = zipfile.ZipFile(io.BytesIO(data))
        uncompressed_bytes = sum(entry.file_size for entry in archive.infolist())
        manifest = (
            json.loads(archive.read(MANIFEST)) if uncompressed_bytes <= MAX_PROJECT_BYTES else {}
        )
        is_newer = manifest.get("version", 0) > VERSION
    require_at_most(
        uncompressed_bytes, MAX_PROJECT_BYTES, "bytes once unpacked", "Save a smaller table."
    )
    if is_newer:
        raise InputError(
            f"This project has format version {manifest['version']}, from a newer k-NN Lab. "
            f"This one reads up to {VERSION}: upgrade it."
        )
    with translate_errors(DAMAGED_PROJECT_MESSAGE):
        is_verified = verify_digest(manifest)
        frames = {
            name: decode_frame(
                archive.read(f"{name}.parquet"), manifest["table"]["levels"].get(name, {})
            )
            for name in ("table", "original", "split", "groups", *RELEASED_ENTRIES)
            if f"{name}.parquet" in archive.namelist()
        }
        migrate_project(manifest, frames)
        analysis = StoredAnalysis.from_dict(
            {name: manifest[name] for name in StoredAnalysis.__struct_fields__}
        )
        split = _decode_split(
            frames, analysis.resolved_recipe.validation, manifest["split_diagnostics"]
        )
        table = decode_table(manifest["table"], frames)
        return Project(table, analysis, split, manifest["model"], is_verified)


def _decode_split(
    frames: dict[str, pd.DataFrame], validation: Validation, diagnostics: list[Any]
) -> Split:
    split_frame, row_attributes = frames["split"], frames["groups"]
    return Split(
        rows=np.array(split_frame["row"], np.int64),
        fold_ids=np.array(split_frame["fold_id"], np.int64),
        duplicate_groups=np.array(row_attributes["duplicate_group"], np.int64),
        groups=np.array(row_attributes["group"], np.int64),
        fold_count=validation.folds,
        is_time_series=bool(validation.forward),
        diagnostics=decode_diagnostics(diagnostics),
        is_scored=row_attributes["is_scored"].to_numpy() if "is_scored" in row_attributes else None,
        windows=row_attributes["window"].to_numpy() if "window" in row_attributes else None,
    )


def _create_save_error(path: object, error: OSError) -> InputError:
    return InputError(f"Cannot save {path}: {error.strerror}. Choose another path.")
