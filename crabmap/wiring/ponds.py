"""Adding a pond from files, a receiver's log or a survey."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import tr
from edge.nav.pose import is_usable
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import open_track
from maps.ponds.boundary import BoundaryOptions, BoundarySource, make_pond, with_zones_of
from maps.ponds.formats import read_outlines
from maps.ponds.formats.outline import Outline, check_size
from maps.ponds.placement import find_mismatch
from maps.ponds.pond import Pond
from maps.store import ponds
from maps.store.database import reading, writing
from maps.store.location import Db
from maps.store.read import read_track, sample_track
from maps.store.supersede import reels
from maps.store.surveys import survey_named

_LOG_SUFFIXES = (".nmea", ".nma", ".log", ".ubx", ".gps")


def add_pond(
    name: str,
    boundary: str | PathLike[str] | None = None,
    *,
    db: Db,
    survey: str | None = None,
    datum: str | None = None,
    feature: str | None = None,
    islands: Sequence[str | PathLike[str]] = (),
    no_go: Sequence[str | PathLike[str]] = (),
    lap: bool = False,
    bank_m: float = 0,
    replace: bool = False,
    drop_zones: bool = False,
) -> tuple[Pond, str | None]:
    """Store a pond's boundary, as `crabmap pond add` does.

    Args:
        name: The pond's name.
        boundary: GeoJSON, KML, KMZ, GPX, a Shapefile, a CSV of corners, or the NMEA log of a lap.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        survey: In place of `boundary`: the id, or its start, of a survey that was one lap.
        datum: "wgs84", or "gcj02" for points from Amap or Tencent. With None they are taken for WGS 84, unless the
            boat's track shows otherwise.
        feature: Which outline of the file, by name or number.
        islands: Files of land to leave out.
        no_go: Files of water for the boat to keep out of.
        lap: Whether the file's line or rows are a boat's lap.
        bank_m: How far from the bank the lap was run.
        replace: Give an existing pond of that name this boundary. It keeps its islands and no-go zones.
        drop_zones: With `replace`: forget those islands and no-go zones.

    Returns:
        The pond, and a remark if the store has surveys and none has entered it, or else None.

    Raises:
        CrabmapError: If the name is taken, the boundary cannot be used, or the boat's track shows that its
            coordinates are swapped or in another datum.
        OSError: If a file cannot be read.
    """
    name = ponds.checked_name(name)
    if (boundary is None) == (survey is None):
        raise CrabmapError(Code.BOUNDARY_MISSING, tr("give the boundary as a file or with --survey, and not both"))
    if datum not in (None, "wgs84", "gcj02") or (datum == "gcj02" and survey):
        message = tr("the datum is wgs84, or gcj02 for a file of points from a Chinese map")
        raise CrabmapError(Code.OPTION_INVALID, message)
    source = _lap_of(db, survey or "") if boundary is None else _source(boundary)
    options = BoundaryOptions(datum == "gcj02", lap, bank_m)
    island_sources = [_source(each) for each in islands]
    no_go_sources = [_source(each) for each in no_go]
    pond = make_pond(name, source, options, feature, island_sources, no_go_sources)
    with writing(db) as connection:
        if replace and not drop_zones and (old := ponds.find_pond(connection, name)):
            pond = with_zones_of(old, pond)
        track = sample_track(connection, [reel for reel in reels(connection) if reel.counts])[:, :2]
        others = [other for other in ponds.list_ponds(connection) if other.name != name]
        miss = find_mismatch(pond, track, others, surely_wgs84=datum == "wgs84" or bool(survey))
        if miss and miss.explained:
            raise CrabmapError(miss.message.code, miss.message)
        ponds.add_pond(connection, pond, replace)
    return pond, miss.message if miss else None


def _source(file: str | PathLike[str]) -> BoundarySource:
    path = Path(file)
    check_size(path, path.stat().st_size)
    # Loggers often call their NMEA .txt, as people do their lists of corners.
    if path.suffix.lower() in _LOG_SUFFIXES or (path.suffix.lower() == ".txt" and b"$G" in path.read_bytes()):
        fixes = [
            (each.lon, each.lat) for each in open_track(path).readings() if isinstance(each, Fix) and is_usable(each)
        ]
        return BoundarySource(str(path), [Outline("", [np.reshape(fixes, (-1, 2))], "track")])
    return BoundarySource(str(path), read_outlines(path))


def _lap_of(db: Db, survey: str) -> BoundarySource:
    with reading(db) as connection:
        survey_id = survey_named(connection, survey)
        track = read_track(connection, next(reel for reel in reels(connection) if reel.survey_id == survey_id))
    return BoundarySource(tr("survey {survey}", survey=survey), [Outline("", [track], "track")])
