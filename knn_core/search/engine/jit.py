"""Compilation decorators for the numba kernels, and the directory that caches the results."""

import getpass
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
import xxhash
from filelock import FileLock


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point that releases the GIL, so that Python threads run it in parallel.

    Kernels must not use numba's `prange`: concurrent calls from two sessions abort the process.
    """
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    if cache_directory := get_cache_directory():
        previous_directory = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(cache_directory)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous_directory
        dispatcher.compile = _wrap_with_file_lock(dispatcher.compile, cache_directory)
    return cast(F, dispatcher)


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that only kernels call. `function` must not allocate memory.

    numba's runtime is disabled, so passing an array does not update an atomic reference count.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, numba.njit(function, forceinline=True, error_model="numpy", **options))


@cache
def get_cache_directory() -> Path | None:
    """Return a writable directory for compiled kernels, or None if there is none.

    Its name contains a hash of the engine's source, because numba invalidates a cached kernel only
    when the kernel's own file changes, not when an inlined helper does.
    """
    engine_directory = Path(__file__).parent
    source_paths = (*sorted(engine_directory.glob("*.py")), engine_directory.parent / "votes.py")
    source_hash = xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in source_paths))
    for get_cache_root in (_get_user_cache_root, _create_temporary_cache_root):
        with suppress(OSError, KeyError):  # KeyError: the user ID has no user name.
            directory = get_cache_root() / f"kernels-{source_hash}"
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()  # Raises OSError if not writable.
            return directory
    return None


def _get_user_cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("knn-lab", False))


def _create_temporary_cache_root() -> Path:
    """Create a per-user directory under the temporary directory.

    Raise `PermissionError` if another user can write to it, because cached code is executed.
    """
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    directory = Path(tempfile.gettempdir()) / f"knn-lab-{user}"
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    is_writable_by_others = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if isinstance(user, int) and (status.st_uid != user or is_writable_by_others):
        raise PermissionError(directory)
    return directory


def _wrap_with_file_lock(
    compile_signature: Callable[[Any], Any], cache_directory: Path
) -> Callable[[Any], Any]:
    """Serialize compilation across processes, so that later processes load the cached result."""

    def compile_with_lock(signature: Any) -> Any:
        with FileLock(cache_directory / "lock", is_singleton=True):
            return compile_signature(signature)

    return compile_with_lock
