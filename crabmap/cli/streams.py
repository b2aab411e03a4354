"""Standard streams that may be closed or full, as after `| head`, `>&-` or `> /dev/full`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO


class OutputLostError(Exception):
    """The error that ends a command whose standard output has failed."""


class GuardedStream:
    """A text stream that remembers why it could not be written. Only a `strict` one also raises."""

    def __init__(self, stream: TextIO, strict: bool) -> None:
        self._stream = stream
        self._strict = strict
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guard():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guard():
            self._stream.flush()

    def finish(self) -> None:
        """Flush it, or else discard what is waiting, of which Python would complain as it exits."""
        with suppress(OutputLostError):
            self.flush()
        if self.error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error
            if self._strict:
                raise OutputLostError from error


@contextmanager
def guarded_streams() -> Iterator[GuardedStream]:
    """Guard standard output, which is yielded, and standard error. No work stops for want of the latter."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # This takes the free descriptor, or an output file would, and libraries would print into that.
            null = open(os.devnull, mode, encoding="utf-8", errors="replace")  # noqa: PTH123, SIM115
            os.set_inheritable(null.fileno(), True)
            setattr(sys, name, null)
    originals = sys.stdout, sys.stderr
    output = GuardedStream(sys.stdout, strict=True)
    errors = GuardedStream(sys.stderr, strict=False)
    sys.stdout = output
    sys.stderr = errors
    try:
        yield output
    finally:
        output.finish()
        errors.finish()
        sys.stdout, sys.stderr = originals
