"""Adding a pond or a whole farm's from files, a receiver's log or a survey."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.translation import Message, tr
from edge.nav.pose import is_usable
from firmware_bridge.readings import Fix
from firmware_bridge.tracks import is_track, open_lap
from firmware_bridge.tracks.formats import TrackFormat, detect_format
from maps.ponds.boundary import BoundaryOptions, BoundarySource, make_pond, make_ponds, with_zones_of
from maps.ponds.choice import INSIDE_ROLES
from maps.ponds.datums import Datum
from maps.ponds.formats import read_outlines
from maps.ponds.formats.outline import Outline
from maps.ponds.importing import PondImport, refuse_overlaps, sort_import
from maps.ponds.placement import find_farm_mismatch
from maps.ponds.pond import Pond
from maps.ponds.rings import MAX_TOTAL_POINTS, is_recorded
from maps.store import ponds
from maps.store.database import reading, writing
from maps.store.location import Db
from maps.store.read import read_track, sample_track
from maps.store.supersede import reels
from maps.store.surveys import survey_named

_LOG_SUFFIXES = (".nmea", ".nma", ".log", ".ubx", ".gps", ".tlog", ".bin")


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
    inside: str | None = None,
) -> tuple[Pond, str | None]:
    """Store a pond's boundary, as `crabmap pond add` does.

    Args:
        name: The pond's name.
        boundary: GeoJSON, KML, KMZ, GPX, a Shapefile, a CSV of corners, or the track of a lap.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        survey: In place of `boundary`: the id, or its start, of a survey that was one lap.
        datum: "wgs84", or "gcj02" for points from Amap or Tencent. With None they are taken for WGS 84, unless the
            file or the boat's track shows otherwise.
        feature: Which outline of the file, by name or number.
        islands: Files of land to leave out.
        no_go: Files of water for the boat to keep out of.
        lap: Whether the file's line or rows are a boat's lap.
        bank_m: How far from the bank the lap was run.
        replace: Give an existing pond of that name this boundary. It keeps its islands and no-go zones.
        drop_zones: With `replace`: forget those islands and no-go zones.
        inside: "island", "no-go" or "water": what the file's other outlines in the pond are, if their names do not say.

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
    options = _options(datum, inside, bank_m, lap, is_survey=bool(survey))
    source = _lap_of(db, survey or "") if boundary is None else _source(boundary, bank_m)
    island_sources = [_source(each) for each in islands]
    no_go_sources = [_source(each) for each in no_go]
    pond = make_pond(name, source, options, feature, island_sources, no_go_sources)
    with writing(db) as connection:
        if replace and not drop_zones and (old := ponds.find_pond(connection, name)):
            pond = with_zones_of(old, pond)
        others = [other for other in ponds.list_ponds(connection) if other.name != name]
        remark = _check_placement(connection, [pond], others, surely_wgs84=datum == "wgs84" or bool(survey))
        ponds.add_pond(connection, pond, replace)
    return pond, remark


def import_ponds(
    file: str | PathLike[str],
    *,
    db: Db,
    datum: str | None = None,
    inside: str | None = None,
    bank_m: float = 0,
    replace: bool = False,
    drop_zones: bool = False,
) -> PondImport:
    """Store every named outline in a file as a pond, as `crabmap pond import` does. It stores all or none.

    Args:
        file: GeoJSON, KML, KMZ, GPX, a Shapefile, or a CSV of corners that names their ponds.
        db: The store: a file, or a PostgreSQL URL. It is made if need be.
        datum: As for `add_pond`.
        inside: As for `add_pond`.
        bank_m: How far from the bank any laps in the file were run.
        replace: Give the store's ponds the file's boundaries, where they differ. They keep their islands and zones.
        drop_zones: With `replace`: forget those islands and no-go zones.

    Returns:
        The ponds that were added, replaced and left as they were, and what was passed over.

    Raises:
        CrabmapError: If the file names no pond, an outline cannot be used, two ponds share a name or overlap, a
            name is taken, or the boat's track shows that the coordinates are swapped or in another datum.
        OSError: If the file cannot be read.
    """
    found, notes = make_ponds(_source(file, bank_m), _options(datum, inside, bank_m))
    found = [dataclasses.replace(pond, name=_checked_name(pond.name)) for pond in found]
    refuse_overlaps(found)
    with writing(db) as connection:
        stored = ponds.list_ponds(connection)
        result = sort_import(found, stored, ponds.ponds_by_former_name(connection), replace, drop_zones)
        changed = [*result.added, *result.replaced]
        others = [pond for pond in stored if pond.name not in {each.name for each in changed}]
        remark = _check_placement(connection, changed, others, surely_wgs84=datum == "wgs84")
        ponds.put_ponds(connection, changed)
    return dataclasses.replace(result, notes=[*result.notes, *notes], remark=remark)


def _checked_name(name: str) -> str:
    try:
        return ponds.checked_name(name)
    except CrabmapError as error:
        raise CrabmapError(error.code, tr("cannot use {label}: {error}", label=repr(name[:70]), error=error)) from error


def _options(
    datum: str | None, inside: str | None, bank_m: float, lap: bool = False, is_survey: bool = False
) -> BoundaryOptions:
    if datum not in (None, "wgs84", "gcj02") or (datum == "gcj02" and is_survey):
        message = tr("the datum is wgs84, or gcj02 for a file of points from a Chinese map")
        raise CrabmapError(Code.OPTION_INVALID, message)
    if inside is not None and inside not in INSIDE_ROLES:
        raise CrabmapError(Code.OPTION_INVALID, tr("an outline inside the pond is an island, no-go or water"))
    return BoundaryOptions(Datum(datum) if datum else None, lap, bank_m, inside)


def _check_placement(connection: Connection, new: list[Pond], others: list[Pond], surely_wgs84: bool) -> Message | None:
    """Refuse ponds that the boat's track shows to be misplaced. Returns a remark if no survey has entered them."""
    if not new:
        return None
    track = sample_track(connection, [reel for reel in reels(connection) if reel.counts])[:, :2]
    miss = find_farm_mismatch(new, track, others, surely_wgs84)
    if miss and miss.explained:
        raise CrabmapError(miss.message.code, miss.message)
    return miss.message if miss else None


def _source(file: str | PathLike[str], bank_m: float = 0) -> BoundarySource:
    path = Path(file)
    if path.suffix.lower() not in _LOG_SUFFIXES and not is_track(path):
        outlines = read_outlines(path)
    elif detect_format(path) is TrackFormat.CSV:
        outlines = _timed_table(path, bank_m)
    else:
        outlines = [_track(path)]
    return BoundarySource(str(path), outlines)


def _track(path: Path) -> Outline:
    fixes = (each for each in open_lap(path).readings() if isinstance(each, Fix) and is_usable(each))
    lon_lat = [(fix.lon, fix.lat) for fix in islice(fixes, MAX_TOTAL_POINTS + 1)]
    return Outline("", [np.reshape(lon_lat, (-1, 2))], "track")


def _timed_table(path: Path, bank_m: float) -> list[Outline]:
    """A table with times is a logger's lap if its points lie close together, and otherwise a surveyor's corners."""
    with suppress(CrabmapError):  # the reader of corners can convert a datum, and names a faulty row
        track = _track(path)
        if is_recorded(track.rings[0]):
            return [track]
    outlines = read_outlines(path)
    return [
        dataclasses.replace(each, kind="track") if bank_m or is_recorded(each.rings[0]) else each for each in outlines
    ]


def _lap_of(db: Db, survey: str) -> BoundarySource:
    with reading(db) as connection:
        survey_id = survey_named(connection, survey)
        track = read_track(connection, next(reel for reel in reels(connection) if reel.survey_id == survey_id))
    return BoundarySource(tr("survey {survey}", survey=survey), [Outline("", [track], "track")])
