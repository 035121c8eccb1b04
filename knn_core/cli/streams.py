"""Wrappers of standard output and standard error that report failed writes."""

import errno
import io
import sys
import time
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from knn_core.runtime.errors import InputError

_BLOCKED_WRITE_DELAY_SECONDS = 0.01


class _CheckedWriter(io.BufferedIOBase):
    """Completes each short write, which an unbuffered Python stream ignores.

    The first error is recorded, not raised, because `argparse` and `logging` would suppress it.
    """

    def __init__(self, stream: Any) -> None:
        self.error: OSError | None = None
        self._raw = None  # Python has no stream for a closed file descriptor.
        if stream is not None:
            stream.flush()
            # Bypass the buffer, whose remaining bytes would fail again at exit, with a traceback.
            self._raw = getattr(stream.buffer, "raw", stream.buffer)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._raw is not None and bool(self._raw.isatty())

    def fileno(self) -> int:
        return super().fileno() if self._raw is None else int(self._raw.fileno())

    def write(self, data: Buffer, /) -> int:
        view = memoryview(data)
        if self.error is None:
            try:
                self._write_all(view)
            except OSError as error:
                self.error = error
        return view.nbytes

    def _write_all(self, remaining_bytes: memoryview) -> None:
        while remaining_bytes:
            if self._raw is None:
                raise OSError(errno.EBADF, "The stream is closed")
            byte_count = self._raw.write(remaining_bytes)
            if byte_count is None:  # A non-blocking pipe is full.
                time.sleep(_BLOCKED_WRITE_DELAY_SECONDS)
            elif byte_count == 0:
                raise OSError(errno.EIO, "The stream accepts no more bytes")
            else:
                remaining_bytes = remaining_bytes[byte_count:]


@contextmanager
def check_stream(name: str) -> Iterator[None]:
    """Write UTF-8 to `sys.stdout` or `sys.stderr`, by `name`. On exit, raise if a write failed.

    A broken pipe, such as one that `head` closed, is ignored.
    """
    writer = _CheckedWriter(getattr(sys, name))
    redirect_stream = redirect_stdout if name == "stdout" else redirect_stderr
    text_stream = io.TextIOWrapper(
        writer,  # type: ignore[type-var]
        encoding="utf-8",
        errors="backslashreplace",
        newline="\n",
        write_through=True,
    )
    try:
        with redirect_stream(text_stream):
            yield
    finally:
        if writer.error and not _is_closed_pipe(writer.error):
            raise InputError(
                f"Cannot write to {name}: {writer.error.strerror}. The output is incomplete. "
                "Free some disk space, or redirect it elsewhere."
            ) from None


def _is_closed_pipe(error: OSError) -> bool:
    is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or is_windows_pipe
