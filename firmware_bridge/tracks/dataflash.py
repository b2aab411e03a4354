"""The log that ArduPilot writes to its own card: a `.BIN`, or the `.log` that Mission Planner makes from one."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from crabcore.progress import Progress, silent
from crabcore.translation import tr
from firmware_bridge.nmea.calendar import gps_to_utc_s
from firmware_bridge.readings import Attitude, Depth, Fix, FixQuality, Heading, NoFix, Reading
from firmware_bridge.tracks.points import is_place, within
from firmware_bridge.tracks.source import read_lines, read_records, unusable

_START = re.compile(rb"\xa3\x95")
_FMT = 128
_FMT_LAYOUT = struct.Struct("<3xBB4s16s64s")
_COLUMNS = {
    "GPS": {"TimeUS", "Status", "GWk", "GMS", "Lat", "Lng"},
    "ATT": {"TimeUS", "Roll", "Pitch", "Yaw"},
    "DPTH": {"TimeUS", "Depth"},
    "RFND": {"TimeUS", "Dist", "Stat", "Orient"},
}
"""The records that are read, with the columns that each must have."""
_STRUCT_CODES = {
    **{letter: letter for letter in "bBhHiIqQfd"},
    **{"a": "64s", "n": "4s", "N": "16s", "Z": "64s", "g": "e", "M": "B"},
    **{"c": "h", "C": "H", "e": "i", "E": "I", "L": "i"},
}
_DIVISORS = {"c": 100, "C": 100, "e": 100, "E": 100, "L": 10**7}
_QUALITIES = {3: FixQuality.STANDALONE, 4: FixQuality.DIFFERENTIAL, 5: FixQuality.RTK_FLOAT, 6: FixQuality.RTK_FIXED}
_FACING_DOWN = 25
_RANGE_GOOD = 4
_CLOCKS_AGREE_S = 2.0
_MIN_ATTITUDE_STEP_S = 0.04
"""An autopilot may log it 400 times a second."""
_MAX_SINCE_GPS_S = 10.0
_MAX_WAITING = 10_000

_Values = dict[str, float]


@dataclass(frozen=True)
class _Layout:
    """How one type of record is unpacked, as its FMT record declares."""

    name: str
    letters: str
    columns: list[str]
    fields: struct.Struct

    def unpack(self, record: bytes) -> _Values:
        return {
            column: value / _DIVISORS.get(letter, 1)
            for column, letter, value in zip(self.columns, self.letters, self.fields.unpack(record), strict=True)
            if not isinstance(value, bytes)
        }


class DataflashLog:
    """An ArduPilot log, whose readings are streamed afresh each time that they are asked for."""

    def __init__(self, path: Path, progress: Progress = silent, *, is_text: bool = False) -> None:
        self.path = path
        self._records = _text_records if is_text else _binary_records
        receivers = set()
        for name, values in self._records(path, progress):
            if name == "GPS" and _has_fix(values):
                receivers.add(values.get("I", 0))
                if 0 in receivers:
                    break
        if not receivers:
            raise unusable(tr("{path} holds no usable GPS fix: the receiver never found its position", path=path))
        self._receiver = min(receivers)

    def readings(self, progress: Progress = silent) -> Iterator[Reading]:
        boot_utc_s = math.nan
        gps_s = attitude_s = -math.inf
        sounder: tuple[str, float] | None = None
        for name, values in self._believed_records(progress):
            boot_s = values["TimeUS"] / 1e6
            time_s = boot_utc_s + boot_s
            if name == "GPS" and _has_fix(values):
                fix = _to_fix(values)
                if fix.time_s != gps_s:
                    yield fix
                gps_s = fix.time_s
                boot_utc_s = fix.time_s - boot_s
            elif not -_CLOCKS_AGREE_S < time_s - gps_s < _MAX_SINCE_GPS_S:
                continue
            elif name == "GPS":
                gps_s = time_s
                yield NoFix(time_s)
            elif name == "ATT":
                is_sound = abs(values["Roll"]) <= 180 and abs(values["Pitch"]) <= 90 and abs(values["Yaw"]) <= 360
                if is_sound and abs(time_s - attitude_s) >= _MIN_ATTITUDE_STEP_S:
                    attitude_s = time_s
                    yield Heading(time_s, values["Yaw"] % 360)
                    yield Attitude(time_s, values["Roll"], values["Pitch"])
            elif depth_m := _depth_m(name, values):
                # A boat logs each sounding as both kinds of record, and may have two sounders.
                source = name, values.get("Inst", values.get("Instance", 0))
                sounder = sounder or source
                if source == sounder:
                    yield Depth(time_s, depth_m)

    def _believed_records(self, progress: Progress) -> Iterator[tuple[str, _Values]]:
        """Records have no checksum, so a fix whose time leaps waits, with all after it, for another to bear it out."""
        believed_s = doubted_s = math.nan
        waiting: list[tuple[str, _Values]] = []
        for name, values in self._records(self.path, progress):
            if name == "GPS" and values.get("I", 0) != self._receiver:
                continue
            if name == "GPS" and _has_fix(values):
                boot_utc_s = gps_to_utc_s(values["GWk"], values["GMS"]) - values["TimeUS"] / 1e6
                is_borne_out = abs(boot_utc_s - doubted_s) < _CLOCKS_AGREE_S
                yield from waiting if is_borne_out else waiting[1:]
                if is_borne_out or abs(boot_utc_s - believed_s) < _CLOCKS_AGREE_S:
                    believed_s = boot_utc_s
                    doubted_s = math.nan
                    waiting = []
                    yield name, values
                else:
                    doubted_s = boot_utc_s
                    waiting = [(name, values)]
            elif not waiting:
                yield name, values
            elif len(waiting) < _MAX_WAITING:
                waiting.append((name, values))


def _has_fix(gps: _Values) -> bool:
    has_time = 0 < gps["GWk"] < 5000 and 0 <= gps["GMS"] <= 604_800_000
    return gps["Status"] in _QUALITIES and has_time and is_place(gps["Lat"], gps["Lng"])


def _to_fix(gps: _Values) -> Fix:
    satellites = within(gps.get("NSats"), 0, 200)
    return Fix(
        gps_to_utc_s(gps["GWk"], gps["GMS"]),
        gps["Lat"],
        gps["Lng"],
        _QUALITIES[int(gps["Status"])],
        speed_m_s=within(gps.get("Spd"), 0, 500),
        course_deg=gps["GCrs"] % 360 if abs(gps.get("GCrs", math.nan)) <= 360 else None,
        satellites=None if satellites is None else int(satellites),
        hdop=within(gps.get("HDop"), 0, 600),
    )


def _depth_m(name: str, values: _Values) -> float | None:
    if name == "RFND" and (values["Orient"], values["Stat"]) != (_FACING_DOWN, _RANGE_GOOD):
        return None
    return within(values["Dist" if name == "RFND" else "Depth"], 0, 12000)


def _is_wanted(name: str, columns: list[str]) -> bool:
    return name in _COLUMNS and _COLUMNS[name] <= set(columns)


def _binary_records(path: Path, progress: Progress) -> Iterator[tuple[str, _Values]]:
    sizes = {_FMT: _FMT_LAYOUT.size}
    layouts: dict[int, _Layout] = {}

    def size_of(data: bytes, start: int) -> int:
        return sizes.get(data[start + 2], 0) if start + 2 < len(data) else 0

    for record in read_records(path, _START, size_of, progress):
        if layout := layouts.get(record[2]):
            yield layout.name, layout.unpack(record)
        elif record[2] == _FMT:
            number, size, *texts = _FMT_LAYOUT.unpack(record)
            name, letters, names = (text.partition(b"\0")[0].decode("latin-1") for text in texts)
            if number == _FMT or size < 3:
                continue
            sizes[number] = size
            layouts.pop(number, None)
            columns = names.split(",")
            with suppress(KeyError):
                fields = struct.Struct("<3x" + "".join(_STRUCT_CODES[letter] for letter in letters))
                numeric = [column for column, letter in zip(columns, letters, strict=False) if letter not in "anNZ"]
                if _is_wanted(name, numeric) and fields.size == size and len(columns) == len(letters):
                    layouts[number] = _Layout(name, letters, columns, fields)


def _text_records(path: Path, progress: Progress) -> Iterator[tuple[str, _Values]]:
    """The text has the same records, one to a line, with their values already scaled."""
    declared: dict[str, list[str]] = {}
    for line in read_lines(path, progress):
        name, *cells = line.replace(" ", "").strip().split(",")
        if name == "FMT" and len(cells) > 4 and _is_wanted(cells[2], cells[4:]):
            declared[cells[2]] = cells[4:]
        elif name in declared:
            try:
                values = dict(zip(declared[name], map(float, cells), strict=True))
            except ValueError:
                continue
            yield name, values
