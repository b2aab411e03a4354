"""GPX 1.0 and 1.1. Prefixes are ignored, since phones often fail to declare them."""

import re
from contextlib import suppress
from pathlib import Path
from xml.parsers import expat

from crabcore.progress import Progress
from crabcore.translation import tr
from firmware_bridge.readings import Fix, FixQuality, NoFix
from firmware_bridge.tracks.angles import parse_number, shifted_datum_error
from firmware_bridge.tracks.columns import SHIFTED_WORD
from firmware_bridge.tracks.points import TrackPoint, has_coarse_times, is_place, within
from firmware_bridge.tracks.source import READING, read_text, unusable
from firmware_bridge.tracks.timestamps import parse_time

_POINT_TAGS = ("trkpt", "rtept", "wpt")
"""In order of preference."""
_CHUNK_CHARS = 1 << 20
_ZONELESS = re.compile(r"[\d/.-]+ [\d:.]+")
_SKIPPED = re.compile(r"<\?xml [^>\n]*>|</(?:\w+:)?gpx>|&#(?:9|1[03]|x[9ad]);|[\x01-\x08\x0b\x0c\x0e-\x1f]", re.I)
"""What would end the document where a logger has appended another, escaped spaces, and what XML forbids in a name."""


class _PointCollector:
    """Expat's handlers, which gather each point's attributes and the text of all that is inside it."""

    def __init__(self) -> None:
        self.points: dict[str, list[TrackPoint]] = {tag: [] for tag in _POINT_TAGS}
        self._values: dict[str, str] | None = None
        self._text = ""
        self.zoneless: dict[str, str] = {}
        """By the point's tag, a time that has no zone and is not spelled as GPX's are, so that it may be local."""

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._text = ""
        if _tag(name) in _POINT_TAGS:
            self._values = {_tag(key): value for key, value in attributes.items()}

    def text(self, text: str) -> None:
        self._text = (self._text + text).lstrip()[:100]

    def end(self, name: str) -> None:
        if self._values is None:
            return
        tag = _tag(name)
        if tag in _POINT_TAGS:
            if point := _to_point(self._values):
                self.points[tag].append(point)
                if _ZONELESS.fullmatch(self._values["time"]):
                    self.zoneless.setdefault(tag, self._values["time"])
            self._values = None
        else:
            self._values.setdefault(tag, self._text.strip().lower())


def read_gpx(path: Path, progress: Progress) -> list[TrackPoint]:
    """Read the points that have times. A file that is cut short, as when a phone dies, gives those before the cut."""
    text = read_text(path).strip().rstrip("\0")
    if SHIFTED_WORD.search(text):
        raise shifted_datum_error(path)
    # With every & made plain, no entity is ever expanded or fetched, and a bare & in a name does no harm.
    # Nor does an emoji, which Android writes as two references that XML forbids.
    text = _SKIPPED.sub("", text).replace("&", "&amp;")
    collector = _PointCollector()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = collector.start
    parser.EndElementHandler = collector.end
    parser.CharacterDataHandler = collector.text
    try:
        for start in range(0, len(text), _CHUNK_CHARS):
            parser.Parse(text[start : start + _CHUNK_CHARS])
            progress(READING, min(1.0, (start + _CHUNK_CHARS) / len(text)))
    except expat.ExpatError as error:
        raise unusable(tr("{path} is damaged at line {line}", path=path, line=error.lineno)) from error
    with suppress(expat.ExpatError):
        parser.Parse("", True)
    tag = next((tag for tag, points in collector.points.items() if points), None)
    if tag is None or has_coarse_times(collector.points[tag]):
        raise unusable(tr("{path} has no point with a time; export the recorded track, not a drawn route", path=path))
    if tag in collector.zoneless:
        message = tr(
            "the times in {path}, such as {text}, have no time zone; in a text editor, replace every '</time>' "
            "by '+08:00</time>' for Beijing time, or by 'Z</time>' for UTC",
            path=path,
            text=collector.zoneless[tag],
        )
        raise unusable(message)
    return collector.points[tag]


def _tag(name: str) -> str:
    return name.rpartition(":")[2].lower()


def _to_point(values: dict[str, str]) -> TrackPoint | None:
    def number(*tags: str, high: float) -> float | None:
        return within(parse_number(next((values[tag] for tag in tags if tag in values), "")), 0, high)

    written = parse_time(values.get("time", ""))
    if written is None or len(set((written.dates or {}).values())) != 1:
        return None
    time_s = written.utc_s(next(iter(written.dates or ())), default_offset_s=0)  # GPX's times are UTC
    lat = parse_number(values.get("lat", ""))
    lon = parse_number(values.get("lon", ""))
    if lat is None or lon is None or not is_place(lat, lon) or values.get("fix") == "none":
        return TrackPoint(NoFix(time_s))
    quality = FixQuality.DIFFERENTIAL if values.get("fix") == "dgps" else FixQuality.STANDALONE
    satellites = number("sat", high=200)
    fix = Fix(
        time_s,
        lat,
        lon,
        FixQuality.ESTIMATED if values.get("src") == "network" else quality,
        speed_m_s=number("speed", high=500),
        course_deg=number("course", "bearing", high=360),
        satellites=None if satellites is None else int(satellites),
        hdop=number("hdop", high=1000),
    )
    return TrackPoint(fix, depth_m=number("depth", high=12000))
