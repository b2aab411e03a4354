"""A receiver's output, saved to a file."""

import re
from collections.abc import Iterator
from pathlib import Path

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Fix, Reading

MAX_LOG_BYTES = 500_000_000
_COMMENT = re.compile(rb"#[^\x00-\x08\x0e-\x1f\r\n]*\r?\n")


class NmeaLog:
    """A file of NMEA sentences, whose readings are streamed afresh each time that they are asked for."""

    def __init__(self, path: Path, near_s: float | None = None, progress: Progress = silent) -> None:
        """`near_s`, within 12 hours of the first fix, dates a log that holds no date of its own."""
        self.path = path
        self._size_bytes = path.stat().st_size
        if not path.is_file():  # a pipe or a port cannot be read twice
            raise CrabmapError(Code.TRACK_UNUSABLE, tr("{path} is not a plain file, as a GPS log must be", path=path))
        if self._size_bytes > MAX_LOG_BYTES:
            limit_mb = MAX_LOG_BYTES // 10**6
            message = tr("{path} is larger than the limit of {limit_mb} MB for a GPS log", path=path, limit_mb=limit_mb)
            raise CrabmapError(Code.TRACK_UNUSABLE, message)
        reader = NmeaReader()
        fix_times_s = (reading.time_s for reading in self._read(reader, progress) if isinstance(reading, Fix))
        self._near_s = next(filter(is_dated, fix_times_s), near_s)
        if not reader.sentence_count:
            message = tr("{path} is not a GPS log: it has no NMEA position sentence with a right checksum", path=path)
            raise CrabmapError(Code.TRACK_UNUSABLE, message)

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        return self._read(NmeaReader(self._near_s), progress)

    def _read(self, reader: NmeaReader, progress: Progress) -> Iterator[Reading]:
        with self.path.open("rb") as file:
            while line := file.readline(65536):
                if _COMMENT.fullmatch(line):
                    continue
                if readings := reader.feed(line):
                    progress(tr("Reading the log"), file.tell() / max(self._size_bytes, 1))
                    yield from readings
        yield from reader.flush()
