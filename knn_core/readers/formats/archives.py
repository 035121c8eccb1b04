"""Extraction of a table file from a gzip, bzip2, xz or zip archive."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from typing import Any

from knn_core.limits import MAX_FILE_BYTES
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most
from knn_core.runtime.names import match_name

ZIP_SIGNATURE = b"PK\x03\x04"
_OPENER_BY_SIGNATURE: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENER_BY_SIGNATURE |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_ARCHIVE_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_IGNORED_EXTENSIONS = (".pdf", ".doc", ".docx", ".xml", ".png", ".jpg", ".names", ".md", ".html")
_CHUNK_BYTES = 1 << 22
_MAX_SINGLE_PASS_BYTES = 1 << 26


def extract_archive(
    data: bytes, requested_member: str | None
) -> tuple[bytes, tuple[str, ...], str | None]:
    """Return the decompressed bytes and, for a zip, its member names and the selected member.

    The largest member is selected unless `requested_member` matches one. Workbooks and
    uncompressed data are returned unchanged.
    """
    try:
        for signature, open_stream in _OPENER_BY_SIGNATURE.items():
            if data.startswith(signature):
                return _read_with_size_limit(open_stream(io.BytesIO(data))), (), None
        if not data.startswith(ZIP_SIGNATURE) or not zipfile.is_zipfile(io.BytesIO(data)):
            return data, (), None
        archive = zipfile.ZipFile(io.BytesIO(data))
        if any(name.startswith("xl/") or name == "content.xml" for name in archive.namelist()):
            return data, (), None
        member_sizes = {
            entry.filename: entry.file_size
            for entry in archive.infolist()
            if _is_table_candidate(entry)
        }
        if "project.json" in member_sizes and "table.parquet" in member_sizes:
            raise InputError("This is a k-NN Lab project, not a table. Open it as a project.")
        if not member_sizes:
            raise InputError("This archive holds no table. Choose a CSV or Excel file.")
        matched_name = requested_member and match_name(requested_member, member_sizes)
        member_name = matched_name or max(member_sizes, key=member_sizes.__getitem__)
        _check_uncompressed_size(member_sizes[member_name])
        return _read_with_size_limit(archive.open(member_name)), tuple(member_sizes), member_name
    except InputError:
        raise
    except (*_ARCHIVE_ERRORS, ValueError):
        raise InputError(
            "This archive is damaged or incomplete, or has a password. Unpack it, or recreate it."
        ) from None


def _is_table_candidate(entry: zipfile.ZipInfo) -> bool:
    name = entry.filename.lower()
    return (
        entry.file_size > 0
        and not name.endswith(_IGNORED_EXTENSIONS)
        and not re.search(r"(^|/)(\.(?!\.?/)|__macosx|readme)", name)
    )


def _read_with_size_limit(stream: Any) -> bytes:
    """Read `stream`, or raise `InputError` if it exceeds `MAX_FILE_BYTES`.

    The size in an archive's header is untrusted, so a large stream is measured in a first pass
    that discards the data.
    """
    prefix = stream.read(_MAX_SINGLE_PASS_BYTES)
    if len(prefix) < _MAX_SINGLE_PASS_BYTES:
        return bytes(prefix)
    while stream.read(_CHUNK_BYTES):
        _check_uncompressed_size(stream.tell())
    byte_count = stream.tell()
    stream.seek(0)
    return bytes(stream.read(byte_count))


def _check_uncompressed_size(byte_count: int) -> None:
    require_at_most(byte_count, MAX_FILE_BYTES, "bytes once unpacked", "Use fewer rows or columns.")
