"""Telling a track's format from its first bytes."""

import re
from enum import Enum, auto
from pathlib import Path

from crabcore.decoding import decode_text
from firmware_bridge.nmea.framing import SentenceFramer
from firmware_bridge.tracks.columns import find_header, table_lines

_HEAD_BYTES = 65536
_MIN_LAP_ROWS = 12
TLOG_RECORD = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]", re.DOTALL)
"""The ground station's time in microseconds, and the first byte of a MAVLink packet."""


class TrackFormat(Enum):
    """A format of track file."""

    NMEA = auto()
    NMEA_TEXT = auto()
    """NMEA that an editor or a shell has saved in another encoding."""
    GPX = auto()
    CSV = auto()
    TLOG = auto()
    TLOG_TEXT = auto()
    """The CSV or text to which Mission Planner converts a `.tlog`."""
    DATAFLASH = auto()
    DATAFLASH_TEXT = auto()


def tlog_record_size(data: bytes, start: int) -> int:
    """The size in bytes of the time and the packet at `start`."""
    magic, length, flags = data[start + 8 : start + 11].ljust(3, b"\0")
    return 16 + length if magic == 0xFE else 20 + length + 13 * (flags & 1)  # 13 for a signature


def detect_format(path: Path) -> TrackFormat | None:
    head = _head(path)
    if re.search(rb"\xa3\x95\x80..(FMT|GPS)\0", head, re.DOTALL):
        return TrackFormat.DATAFLASH
    if _is_tlog(head):
        return TrackFormat.TLOG
    text = decode_text(head)
    if re.search(r"<(\w+:)?gpx[\s>]", text, re.IGNORECASE):
        return TrackFormat.GPX
    if re.search(r"^FMT, *128,", text, re.MULTILINE):
        return TrackFormat.DATAFLASH_TEXT
    if re.search(r"F[DE][, ][\dA-F, ]{10,30}mavlink_\w+_t\b", text):
        return TrackFormat.TLOG_TEXT
    if SentenceFramer().feed(head):
        return TrackFormat.NMEA
    if SentenceFramer().feed(text.encode(errors="replace")):
        return TrackFormat.NMEA_TEXT
    is_markup = text.lstrip().startswith(("<", "{"))
    return TrackFormat.CSV if not is_markup and find_header(table_lines(text)) else None


def is_track(path: Path) -> bool:
    """Whether a file is a log of places and times, judged by its first 64 kB.

    GPX is left out, since it may hold a drawn outline. So is a table of a few rows, which is a list of corners.
    """
    kind = detect_format(path) if path.is_file() else None
    if kind is not TrackFormat.CSV:
        return kind not in (None, TrackFormat.GPX)
    lines = table_lines(decode_text(_head(path)))
    header = find_header(lines)
    if header is None or not header.has_time:
        return False
    return sum(bool(re.search(r"\d", line)) for line in lines[header.line_index + 1 :]) >= _MIN_LAP_ROWS


def _head(path: Path) -> bytes:
    """The first bytes, up to an even length that ends in a space, sign or line end, so that no character is cut."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES:
        return head
    return head[: next((end for end in range(_HEAD_BYTES, _HEAD_BYTES // 2, -2) if head[end - 1] < ord("0")), None)]


def _is_tlog(head: bytes) -> bool:
    """Three records in a row, with times that are close, do not come by chance."""
    for match in TLOG_RECORD.finditer(head):
        starts = [match.start()]
        for _ in range(2):
            starts.append(starts[-1] + tlog_record_size(head, starts[-1]))
        if all(TLOG_RECORD.match(head, start) for start in starts):
            times_us = [int.from_bytes(head[start : start + 8], "big") for start in starts]
            if max(times_us) - min(times_us) < 60e6 and min(times_us):
                return True
    return False
