"""Telling from its content whether a file is one of our plans of a pond, so that no other is removed or replaced."""

import csv
import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

import shapely

from crabcore.text import spreadsheet_text
from maps.baiting.plan import MAX_BYTES
from maps.export.plan.report import PlanReport

_HEAD_BYTES = 100_000
_FED_COLUMNS = ("fed_kg", "dry_run_kg")
_PLAN = re.compile(r'\{\s*"format": "crabmap-plan",.{0,200}?"pond_name": ("(?:[^"\\]|\\.)*")', re.DOTALL)
_GEOJSON = re.compile(r'\{"type": "FeatureCollection", "summary": \{"plan": .{0,200}?"pond": ("(?:[^"\\]|\\.)*")')
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_HOMES = (
    # Home, a waypoint on the same spot and then a speed, as no ground station writes them.
    re.compile(
        rf"QGC WPL 110\s+0\t1\t0\t16\t(?:0\.0{{7}}\t){{4}}{_NUMBER}\t{_NUMBER}\t.*\s+1\t.*\t\1\t\2\t.*\s+2\t0\t2\t178\t"
    ),
    re.compile(
        rf'.{{0,99}}"groundStation": "crabmap",.*?"plannedHomePosition": \[\s*{_NUMBER},\s*{_NUMBER}', re.DOTALL
    ),
)


def mark_of(report: PlanReport) -> str | None:
    """The word by which a page or a picture says that it is a plan of its pond."""
    return _mark(report.plan.pond_name) if report.fed is None else None


def _mark(pond_name: str) -> str:
    return f"crabmap-plan-{hashlib.sha256(pond_name.encode()).hexdigest()[:16]}"


def is_plan_of(path: Path, pond_name: str, water: shapely.Geometry) -> bool:
    """Whether crabmap wrote this file as a plan of the pond. What `crabmap fed` wrote is a record, and no plan."""
    suffix = path.suffix.lower()
    if suffix in (".html", ".png", ".pdf"):
        return _mark(pond_name).encode() in _content(path, MAX_BYTES)
    head = _head(path)
    if suffix == ".csv":
        return _is_table_of(head, pond_name)
    if suffix == ".json":
        return _name_in(_PLAN, head) == pond_name
    if suffix == ".geojson":
        return _name_in(_GEOJSON, head) == pond_name and not any(f'"{name}": ' in head for name in _FED_COLUMNS)
    # A mission has no room for a name.
    home = next((match for pattern in _HOMES if (match := pattern.match(head))), None)
    return home is not None and bool(shapely.contains_xy(water, float(home[2]), float(home[1])))


def planned_pond(path: Path) -> str | None:
    """The name of the pond that a plan's JSON is for, or None if the file is no such thing."""
    return _name_in(_PLAN, _head(path))


def _content(path: Path, most_bytes: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(most_bytes)
    return b""


def _head(path: Path) -> str:
    return _content(path, _HEAD_BYTES).decode("utf-8-sig", "replace")


def _name_in(pattern: re.Pattern[str], head: str) -> str | None:
    match = pattern.match(head)
    try:
        return json.loads(match[1]) if match else None
    except ValueError:
        return None


def _is_table_of(head: str, pond_name: str) -> bool:
    if not head.startswith("leg,kind,start_lat,start_lon,"):
        return False
    row = next(csv.DictReader(head.splitlines()[:2]), {})
    return row.get("pond") == spreadsheet_text(pond_name) and not any(name in row for name in _FED_COLUMNS)
