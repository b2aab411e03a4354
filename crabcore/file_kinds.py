"""Telling a file's kind by how it begins, whatever its name, so that no output takes the place of another kind."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from crabcore.decoding import decode_text
from crabcore.translation import Message, tr

_HEAD_BYTES = 16_384


@dataclass(frozen=True, eq=False)
class FileKind:
    """A kind of file. Each is equal only to itself."""

    name: Message
    suffixes: tuple[str, ...] = ()
    """The extensions under which a user may ask for it. A kind that only comes from elsewhere has none."""
    takes_any_name: bool = False
    """Whether its option takes any name, so that a slip can aim it at any file."""


DATABASE = FileKind(tr("a store or another database"))
LEDGER = FileKind(tr("a feeding ledger"))
BOXES = FileKind(tr("a list of boxes"), (".json",), takes_any_name=True)
TIMINGS = FileKind(tr("a list of timings"), (".json",), takes_any_name=True)
_TRACK = FileKind(tr("a track log"))
_BOUNDARY = FileKind(tr("a boundary or another program's map"))
_RATIONS = FileKind(tr("a ration table"), (".csv",))
_JSON = FileKind(tr("other JSON"), (".json", ".geojson", ".plan"))
_TABLE = FileKind(tr("another table"), (".csv",))
_UNSPECIFIC = (None, _JSON, _TABLE)

_PICTURE = tr("a picture")
_VIDEO = tr("a video")
_MP4 = FileKind(_VIDEO, (".mp4",), takes_any_name=True)
_JSON_START = rb"\s*(?:\{\s*[\"}]|\[\s*[-\d\[\]{\"])"
_SIGNATURES = [
    (re.compile(pattern, re.DOTALL), kind)
    for pattern, kind in (
        (rb"SQLite format 3\0.{52}GP", FileKind(tr("a GeoPackage"), (".gpkg",))),  # by its application ID
        (rb"SQLite format 3\0|\xd9\xd5\x05\xf9\x20\xa1\x63\xd7|\x37\x7f\x06[\x82\x83]", DATABASE),  # or its journals
        (rb"\x89PNG", FileKind(_PICTURE, (".png",))),
        (rb"II[*+]\0|MM\0[*+]", FileKind(_PICTURE, (".tif", ".tiff"))),
        (rb"\xff\xd8\xff.{3,99}?Exif\0\0", FileKind(tr("a photograph"))),
        (rb"\xff\xd8\xff|GIF8|RIFF....WEBP|BM....\0\0\0\0", FileKind(_PICTURE, (".jpg", ".jpeg"))),
        (rb"....ftyp", _MP4),
        (rb"RIFF....AVI |\x1a\x45\xdf\xa3|\0\0\0?\x01[\x09\x40\x46\x67\xba]|(?:G.{187}){4}", FileKind(_VIDEO)),
        (rb"%PDF-", FileKind(tr("a PDF"), (".pdf",))),
        (rb"\x08[\x03-\x0f][\x12\x1a\x28\x3a\x42]", FileKind(tr("a model"), (".onnx",))),  # ONNX's first two fields
        (rb"PK\x03\x04", FileKind(tr("an archive or a document"))),
        (rb"\0[\x03-\x07].{6}[\xfd\xfe]|\xa3\x95\x80", _TRACK),  # a .tlog's time stamp, or ArduPilot's first FMT
        (rb"\s*<(?i:!doctype html|html)", FileKind(tr("a web page"), (".html",))),
        (rb"\s*<.{0,2000}?\bgpx[\s>]", _TRACK),
        (rb'\s*<.{0,2000}?\bkml[\s>].*<Style id="unshaded">', FileKind(tr("a KML file"), (".kml",))),  # a map of ours
        (rb"\s*<.{0,2000}?\bkml[\s>]", _BOUNDARY),
        # A Shapefile's table, without the columns of a map or of sightings.
        (rb"\x03.[\x01-\x0c][\x01-\x1f].{8}\0\0.{18}(?!.*(?:crabs_seen|size_m)\0).{11}[CDFLN]", _BOUNDARY),
        (rb"QGC WPL ", FileKind(tr("a mission"), (".waypoints",))),
        (rb"time_utc,lat,lon,quality,", FileKind(tr("a list of fixes"), (".csv",), takes_any_name=True)),
        (rb'\{"format_version":\d+,"since_s":', LEDGER),
        (rb'\{"time_s":[^,]+,"kind":|\{.{0,99}"crabmap-recording"', FileKind(tr("part of a recording"))),
        (rb'\[\n(?:  \{"file_name": |\]\n)', BOXES),
        (rb'\{.*"replay_fps": ', TIMINGS),
        (_JSON_START + rb'(?:.*")?(?:images|annotations|shapes)"\s*:\s*\[', FileKind(tr("a file of labels"))),
        (rb'\{\s*"format":\s*"crabmap-plan"', FileKind(tr("a plan"), (".json",))),
        (rb'\{"type": "FeatureCollection", "summary": ', _JSON),
        (rb'\s*\{.{0,500}?"type"\s*:\s*"(?:Feature|FeatureCollection|(?:Multi)?Polygon)"', _BOUNDARY),
        (_JSON_START, _JSON),
        (rb".*\$[A-Z]{2}(?:GGA|RMC|GNS|GLL|GSA|GSV|VTG),", _TRACK),
    )
]
_SETTINGS = FileKind(tr("a settings file"))
_SECTION = re.compile(r"^\s*\[\[?(?:boat|camera|feeder|gps|detector|recording|baiting)\]", re.IGNORECASE | re.MULTILINE)
_MAX_TITLE_LINES = 20
_OUTPUT_HEADING = re.compile(r"\b(?:crabs_seen|size_m|shell_width_m|start_lat)\b")
_PLACE_HEADING = re.compile(r"(?=.*(?:(?<![a-z])lat(?:itude)?(?![a-z])|纬度)).*(?:lon|lng|经度)|.*经纬度")
_TIME_HEADING = re.compile(r"time|utc|date|时间")
_RATION_HEADING = re.compile(r"^\W*(?:water_c|水温)")
_CORNER = re.compile(r"(?:[^,;\t]{1,20}[,;\t])?\s*-?\d{1,3}\.\d{4,}\s*[,;\t ]\s*-?\d{1,3}\.\d{4,}")


def kind_of(path: Path) -> FileKind | None:
    """The kind of an existing file, or None if it is of no known kind."""
    with path.open("rb") as file:
        return kind_of_content(file.read(_HEAD_BYTES))


def kind_of_content(head: bytes) -> FileKind | None:
    """The kind of a file that begins with these bytes."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    for signature, kind in _SIGNATURES:
        if signature.match(head):
            return kind
    if b"\0\0\0" in head:  # no text has these
        return None
    text = decode_text(head.rpartition(b"\n")[0])  # whole lines, so that no character is cut in two
    if _SECTION.search(text):
        return _SETTINGS
    return _kind_of_table([line for line in text.lower().splitlines() if line.strip()])


def _kind_of_table(lines: list[str]) -> FileKind | None:
    """Its heading may be below a title. A list of corners may have none."""
    if lines and all(map(_CORNER.match, lines[:3])):
        return _BOUNDARY
    kind = None
    for heading, row in pairwise(lines[:_MAX_TITLE_LINES]):
        if not any(mark in heading and mark in row for mark in ",;\t"):
            continue
        if _OUTPUT_HEADING.search(heading):
            return _TABLE
        if _PLACE_HEADING.match(heading):
            return _TRACK if _TIME_HEADING.search(heading) else _BOUNDARY
        if _RATION_HEADING.match(heading):
            return _RATIONS
        kind = _TABLE
    return kind


def may_replace(new: FileKind | None, old: FileKind | None, suffix: str) -> bool:
    """Whether a file of one kind may take the place of one of another, whose name ends in `suffix`.

    What is of no particular kind may be a damaged copy of the same thing, so there the name decides.
    """
    if old and old is new:
        return old is not DATABASE
    if new and new.takes_any_name:
        return old is None and suffix.lower() in new.suffixes
    return old in _UNSPECIFIC


def may_be_output(old: FileKind | None, suffix: str) -> bool:
    """Whether any output that a user can ask for may replace a file of this kind, whose name ends in `suffix`."""
    if old is None or old in _UNSPECIFIC or suffix.lower() in old.suffixes:
        return True
    return old.takes_any_name and old is not _MP4  # under another name, such as .MOV, that is a camera's own


def is_store_journal(path: Path) -> bool:
    """Whether SQLite would take a file of this name for the journal of the one beside it."""
    store, dash, ending = path.name.rpartition("-")
    return bool(store and dash) and ending in ("journal", "wal", "shm") and path.with_name(store).is_file()


def is_in_feeding_folder(path: Path) -> bool:
    """Whether it is in the folder beside a store that holds its current plan and ledger."""
    # The store is not opened to make sure, since closing it would release this process's locks on it.
    folders = (folder for folder in path.parents if folder.suffix == ".feeding")
    return any(folder.with_suffix("").is_file() or (folder / "current.json").exists() for folder in folders)
