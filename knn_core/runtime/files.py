"""Read and write whole files."""

import os
import secrets
import time
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from knn_core.limits import MAX_FILE_BYTES
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most

FileSource = str | PathLike[str] | bytes
_REPLACE_DELAYS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


def read_bytes(source: FileSource, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        byte_count = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        require_at_most(byte_count, max_bytes, "bytes in the file", "Use fewer rows or columns.")
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {source!s}: {error.strerror}. Check the path.") from None


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write `data` to `path`. After a failure, `path` has its previous content or all of `data`."""
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(temporary_path, "xb", opener=partial(os.open, mode=mode)) as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace_with_retries(temporary_path, path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _replace_with_retries(source: Path, destination: Path) -> None:
    """Rename `source`, with retries: Windows denies it while a process has either file open."""
    for delay_seconds in _REPLACE_DELAYS_SECONDS:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(delay_seconds)
    source.replace(destination)
