"""The functions and types behind `import crabmap`."""

from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

import maps.density.read
import maps.export.map
from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.intervals import Interval as Interval
from crabcore.progress import Progress as Progress
from crabcore.progress import silent
from crabcore.translation import tr
from crabmap.wiring.backup import back_up as back_up
from crabmap.wiring.baiting import export_plan as export_plan
from crabmap.wiring.baiting import plan as plan
from crabmap.wiring.count import count as count
from crabmap.wiring.ponds import add_pond as add_pond
from crabmap.wiring.ponds import import_ponds as import_ponds
from crabmap.wiring.record import log_entries as log_entries
from crabmap.wiring.record import read_status as read_status
from crabmap.wiring.recordings import AnyPath
from crabmap.wiring.recordings import replay_recordings as replay_recordings
from crabmap.wiring.replay import replay as replay
from crabmap.wiring.report import write_report as write_report
from crabmap.wiring.round import FarmRound as FarmRound
from crabmap.wiring.round import plan_all as plan_all
from edge.count.clip_counter import DistinctCrab as DistinctCrab
from edge.detect.detections import Detections as Detections
from edge.detect.detector import Detector as Detector
from edge.detect.model_file import load_model
from edge.detect.stream import DetectorStream as DetectorStream
from edge.enhance import Enhancement
from edge.media import images
from edge.survey.clips import CountedClip as CountedClip
from edge.survey.clips import CountReport as CountReport
from edge.survey.report import SurveyReport as SurveyReport
from maps.baiting.plan import Leg as Leg
from maps.baiting.plan import Plan as Plan
from maps.check.correction import Correction as Correction
from maps.check.correction import FieldCheck as FieldCheck
from maps.density.cells import MapCells as MapCells
from maps.density.density_map import DensityMap as DensityMap
from maps.farm.report import FarmReport as FarmReport
from maps.farm.status import PondStatus as PondStatus
from maps.geo import LocalPlane as LocalPlane
from maps.ponds.importing import PondImport as PondImport
from maps.ponds.pond import Pond as Pond
from maps.store.backup import BackupSummary as BackupSummary
from maps.store.entries import EntryKind as EntryKind
from maps.store.entries import PondEntry as PondEntry
from maps.store.feeding import FeedRecord as FeedRecord
from maps.store.models import CountingModel as CountingModel


def read_image(path: AnyPath) -> np.ndarray:
    """Read a picture from a file.

    Args:
        path: A JPEG, a PNG, or another common format.

    Returns:
        A uint8 array of shape (height, width, 3), in BGR order.

    Raises:
        CrabmapError: If the file is not a picture.
        OSError: If the file cannot be read.
    """
    return images.read_image(Path(path))


def enhance(bgr: np.ndarray, method: AnyPath = "two-step") -> np.ndarray:
    """Clear one murky underwater picture.

    Args:
        bgr: A uint8 array of shape (height, width, 3), in BGR order.
        method: A method that `crabmap methods` lists, with any parameters, or the file of a learned one.

    Returns:
        The enhanced picture, of the same shape and type.

    Raises:
        CrabmapError: If the method is unknown, or the array is not such a picture.
    """
    enhancer = Enhancement.named(str(method)).build()
    return enhancer(_checked_picture(bgr))


def open_detector(model: AnyPath | None = None, confidence: float | None = None) -> Detector:
    """Load a model once, to use for many pictures. It runs on the CPU.

    Args:
        model: A model file, or a starter's name: "slim" or "full". None is the slim starter.
        confidence: The least score of a box, in place of the model's own threshold.

    Returns:
        The detector. Give it to `detect`, or take one `stream()` of it for each video.

    Raises:
        CrabmapError: If the file is not a crabmap model, or the confidence is out of range.
        OSError: If the file cannot be read.
    """
    return Detector(load_model(model), confidence)


def detect(bgr: np.ndarray, detector: Detector | None = None) -> Detections:
    """Find the crabs in one picture.

    Args:
        bgr: A raw picture, as a uint8 array of shape (height, width, 3) in BGR order. Do not enhance it, since a
            model applies its own enhancement.
        detector: What `open_detector` gave. None is the slim starter.

    Returns:
        The boxes, in the picture's pixels, with their scores and classes.

    Raises:
        CrabmapError: If the array is not such a picture.
    """
    stream = (detector or _default_detector()).stream()
    return stream(_checked_picture(bgr))


def read_map(
    db: AnyPath,
    cell_m: float | None = None,
    *,
    pond: str | None = None,
    first_day: date | str | None = None,
    last_day: date | str | None = None,
    compare: date | str | None = None,
    visible_fraction: float | None = None,
    trend: bool = True,
    progress: Progress = silent,
) -> DensityMap:
    """Estimate a map of crab density from a store, as `crabmap export` does.

    Args:
        db: The store: a file, or a PostgreSQL URL.
        cell_m: The side of a cell. By default it suits the pond.
        pond: The pond's name. By default it is the pond that the boat was in.
        first_day: The first survey day to pool. With neither day, the map is of the latest.
        last_day: The last survey day to pool.
        compare: A survey day, to mark what has changed since.
        visible_fraction: The share of the crabs that show, for an estimate of the whole stock.
        trend: Whether to estimate the season's other survey days too, which takes longer.
        progress: Called as the work goes on.

    Returns:
        The map. Where too little was seen, a figure is None and a cell is NaN, and never zero.

    Raises:
        CrabmapError: If there is no such store or pond, or an argument is out of range.
    """
    request = maps.density.read.MapRequest(pond, first_day, last_day, compare, visible_fraction, cell_m, trend)
    return maps.density.read.read_map(db, request, progress)


def export(density_map: DensityMap, path: AnyPath, sightings: bool = False, language: str | None = None) -> None:
    """Write a map, or its sightings, in the format that the file's extension names.

    Args:
        density_map: What `read_map` gave.
        path: Ends in .html, .png, .pdf, .json, .csv, .geojson, .kml, .gpkg, .shp or .tif.
        sightings: Write one row for each crab, in place of the cells. Only for the formats that hold tables.
        language: "en" or "zh". With None, a web page follows its browser, and the rest are in English.

    Raises:
        CrabmapError: If the extension or the language is unknown, or the folder is read-only.
        ModuleNotFoundError: For .gpkg, .shp or .tif, if the `gis` extra is not installed.
        OSError: If the file cannot be written.
    """
    maps.export.map.export(density_map, Path(path), sightings, language)


@cache
def _default_detector() -> Detector:
    return open_detector()


def _checked_picture(bgr: np.ndarray) -> np.ndarray:
    if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8 or bgr.shape[2:] != (3,) or not bgr.size:
        message = tr("a picture must be a uint8 array of shape (height, width, 3), in BGR order")
        raise CrabmapError(Code.MEDIA_UNREADABLE, message)
    return np.ascontiguousarray(bgr)
