"""Autosaved analyses on disk: a private directory for each visitor, limited in size and age.

An entry is one JSON file. Its table is the uploaded file, stored once under its content hash.
"""

import hashlib
import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
from msgspec import structs

from knn_core import limits
from knn_core.dataset.sources import File
from knn_core.project.integrity import encode_with_digest, translate_errors, verify_digest
from knn_core.project.migrations import migrate_autosave
from knn_core.project.stored_analysis import StoredAnalysis
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.validation import Validation
from knn_core.runtime.errors import InputError
from knn_core.runtime.files import read_bytes, write_atomically

_VERSION = 2
_DAMAGE_REMEDY = "The autosave's files were kept. Upload the original file again."


class AutosaveEntry(FrozenConfig, frozen=True):
    version: int
    file_name: str
    file_digest: str
    detect_layout: bool
    target: str
    analysis: StoredAnalysis
    saved_split: tuple[str, Validation, bytes] | None  # Its target, validation and fold ids.
    view: dict[str, Any]  # The dashboard's view state.
    tab: str


class AutosaveSummary(msgspec.Struct):
    """The fields of an entry that the list of recent analyses shows."""

    file_name: str
    file_digest: str
    target: str
    tab: str
    name: str = ""
    last_used: float = 0.0
    is_damaged: bool = False  # If True, the fields read from the entry may be empty or wrong.


def get_autosave_directory() -> Path:
    home = os.environ.get("KNN_LAB_HOME") or platformdirs.user_data_dir("knn-lab", appauthor=False)
    return Path(home).expanduser() / "autosave"


@dataclass(frozen=True)
class AutosaveStore:
    """One visitor's entries. Callers must serialize access, or pruning could race with a write."""

    visitor: str

    @property
    def directory(self) -> Path:
        """The visitor's id is a secret, so only its hash is on disk."""
        return get_autosave_directory() / hashlib.sha256(self.visitor.encode()).hexdigest()[:32]

    def write(self, name: str, file: File, **fields: Any) -> None:
        for directory in (self.directory.parent, self.directory):
            directory.mkdir(0o700, parents=True, exist_ok=True)
        table_path = self.directory / f"{file.content_hash}.table"
        entry_path = self.directory / f"{name}.json"
        is_new = not entry_path.exists() or not table_path.exists()
        if not _is_table_intact(table_path, file, compare_content=is_new):
            write_atomically(table_path, file.data, 0o600)
        entry = AutosaveEntry(_VERSION, file.name, file.content_hash, file.detect_layout, **fields)
        write_atomically(entry_path, encode_with_digest(entry.to_dict()), 0o600)
        if is_new:
            prune_autosaves()

    def read(self, name: str) -> tuple[AutosaveEntry, File]:
        """Raise `InputError`, naming the file, if one is corrupt. No file is deleted."""
        path = self.directory / f"{name}.json"
        entry_data = read_bytes(path)
        table_name = _recover_summary(entry_data).file_name or "an unknown file"
        message = f"Its entry for {table_name}, {path.name}, is damaged. {_DAMAGE_REMEDY}"
        with translate_errors(message):
            state = json.loads(entry_data)
            verify_digest(state)
            migrate_autosave(state)
            entry = AutosaveEntry.from_dict(state)
        table_path = self.directory / f"{entry.file_digest}.table"
        with translate_errors(
            f"Its copy of {entry.file_name} is damaged or missing. {_DAMAGE_REMEDY}"
        ):
            data = read_bytes(table_path, limits.MAX_PROJECT_BYTES)
            file = File(entry.file_name, data, entry.detect_layout)
            if file.content_hash != entry.file_digest:
                raise ValueError(f"{table_path.name} does not match its digest.")
        with suppress(OSError):
            path.touch()
        return entry, file

    def list_recent(self) -> list[AutosaveSummary]:
        """Return the summaries in descending order of `last_used`."""
        return sorted(_read_summaries(self.directory), key=lambda summary: -summary.last_used)

    def delete(self, name: str) -> None:
        _delete_entry(self.directory, name)
        _delete_unreferenced_files(self.directory)


def prune_autosaves() -> None:
    """Enforce `AUTOSAVE_DAYS`, then `AUTOSAVE_BYTES` and `AUTOSAVE_ENTRIES` by LRU eviction."""
    directories = list(get_autosave_directory().glob("[0-9a-f]" * 32))
    entries = [
        (directory, summary) for directory in directories for summary in _read_summaries(directory)
    ]
    expiry_time, total_bytes = time.time() - limits.AUTOSAVE_DAYS * 86_400, 0
    entry_counts, counted_paths = Counter[Path](), set[Path]()
    for directory, summary in sorted(entries, key=lambda entry: -entry[1].last_used):
        entry_path = directory / f"{summary.name}.json"
        paths = {entry_path, directory / f"{summary.file_digest}.table"} - counted_paths
        entry_bytes = sum(path.stat().st_size for path in paths if path.exists())
        is_full = (
            total_bytes + entry_bytes > limits.AUTOSAVE_BYTES
            or entry_counts[directory] >= limits.AUTOSAVE_ENTRIES
        )
        if is_full or summary.last_used < expiry_time:
            _delete_entry(directory, summary.name)
        else:
            total_bytes += entry_bytes
            counted_paths |= paths
            entry_counts[directory] += 1
    for directory in directories:
        _delete_unreferenced_files(directory, expiry_time)


def _is_table_intact(path: Path, file: File, compare_content: bool) -> bool:
    if not path.exists() or path.stat().st_size != file.size:
        return False
    return not compare_content or path.read_bytes() == file.data


def _read_summaries(directory: Path) -> Iterator[AutosaveSummary]:
    for path in directory.glob("*.json"):
        try:
            file_stat = path.stat()
        except OSError:
            continue
        try:
            summary = _read_summary(
                path, file_stat.st_ino, file_stat.st_mtime_ns, file_stat.st_size
            )
        except OSError:
            summary = _recover_summary(b"")
        has_table = (directory / f"{summary.file_digest}.table").exists()
        yield structs.replace(
            summary,
            name=path.stem,
            last_used=file_stat.st_mtime,
            is_damaged=summary.is_damaged or not has_table,
        )


@lru_cache(1000)
def _read_summary(path: Path, *_file_version: int) -> AutosaveSummary:
    data = path.read_bytes()
    with suppress(InputError), translate_errors(""):
        state = json.loads(data)
        verify_digest(state)
        return msgspec.convert(state, AutosaveSummary)
    return _recover_summary(data)


def _recover_summary(data: bytes) -> AutosaveSummary:
    """Return the fields that can still be parsed from the `data` of a corrupt entry."""
    text = data.decode(errors="replace")

    def find_field(name: str, pattern: str = r'[^"\\]*') -> str:
        match = re.search(rf'"{name}":\s*"({pattern})"', text)
        return match[1] if match else ""

    return AutosaveSummary(
        file_name=find_field("file_name"),
        file_digest=find_field("file_digest", "[0-9a-f]{32}"),
        target=find_field("target"),
        tab=find_field("tab"),
        is_damaged=True,
    )


def _delete_entry(directory: Path, name: str) -> None:
    """Delete an entry, and its table unless another entry refers to it."""
    digests = {summary.name: summary.file_digest for summary in _read_summaries(directory)}
    digest = digests.pop(name, None)
    (directory / f"{name}.json").unlink(missing_ok=True)
    for path in directory.glob("*.table"):
        if path.stem == digest and digest not in digests.values():
            path.unlink(missing_ok=True)


def _delete_unreferenced_files(directory: Path, expiry_time: float = 0) -> None:
    """Delete unreferenced tables, and temporary files older than `expiry_time`."""
    summaries = list(_read_summaries(directory))
    referenced_stems = {
        stem for summary in summaries for stem in (summary.name, summary.file_digest)
    }
    # A corrupt entry may reference any table, so all tables are retained while one exists.
    has_damaged_entry = any(summary.is_damaged for summary in summaries)
    for path in directory.glob("*"):
        with suppress(OSError):
            is_table = path.suffix == ".table"
            is_stale = not has_damaged_entry if is_table else path.stat().st_mtime < expiry_time
            if path.stem not in referenced_stems and is_stale:
                path.unlink()
    with suppress(OSError):  # The directory is not empty.
        directory.rmdir()
