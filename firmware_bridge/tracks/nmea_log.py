"""A receiver's output, saved to a file."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.nmea.calendar import is_dated
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Fix, Reading
from firmware_bridge.tracks.source import READING, check_size, read_text, unusable

_COMMENT = re.compile(rb"#[^\x00-\x08\x0e-\x1f\r\n]*\r?\n")


class NmeaLog:
    """A file of NMEA sentences, whose readings are streamed afresh each time that they are asked for."""

    def __init__(
        self, path: Path, near_s: float | None = None, progress: Progress = silent, *, is_text: bool = False
    ) -> None:
        """`near_s`, within 12 hours of the first fix, dates a log that holds no date of its own.

        With `is_text`, the file is decoded first. Otherwise it is read as the bytes that the receiver sent.
        """
        self.path = path
        check_size(path)
        self._decoded = read_text(path).encode(errors="replace") if is_text else None
        reader = NmeaReader()
        fix_times_s = (reading.time_s for reading in self._read(reader, progress) if isinstance(reading, Fix))
        self._near_s = next(filter(is_dated, fix_times_s), near_s)
        self.has_old_sentences = reader.has_old_sentences
        if not reader.sentence_count:
            message = tr(
                "{path} is not a GPS log: it is not NMEA with right checksums, GPX, .tlog, ArduPilot .BIN, "
                "or CSV with headings for the time, latitude and longitude",
                path=path,
            )
            raise unusable(message)

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        return self._read(NmeaReader(self._near_s), progress)

    def _read(self, reader: NmeaReader, progress: Progress) -> Iterator[Reading]:
        size_bytes = max(len(self._decoded) if self._decoded else self.path.stat().st_size, 1)
        with BytesIO(self._decoded) if self._decoded else self.path.open("rb") as file:
            while line := file.readline(65536):
                if _COMMENT.fullmatch(line):
                    continue
                if readings := reader.feed(line):
                    progress(READING, file.tell() / size_bytes)
                    yield from readings
        yield from reader.flush()
