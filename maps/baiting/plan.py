"""A baiting plan, and the JSON in which it is stored."""

import json
import math
from datetime import date
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID, uuid4

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError, model_validator

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.toml import explain_value
from crabcore.translation import tr
from crabcore.versions import refuse_newer_version
from maps.baiting.route_matcher import Dose, RouteMatcher
from maps.baiting.settings import BaitingSettings
from maps.baiting.strips import fed_water_m
from maps.ponds.pond import Pond
from maps.store.models import CountingModel

FORMAT = "crabmap-plan"
FORMAT_VERSION = 2
MAX_BYTES = 20_000_000
_UNNAMED = tr("this")
_STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
_SINCE_FORMAT_2: dict[str, Any] = {
    "models": True,
    "seen_share": True,
    "unmapped": True,
    "trust": True,
    "legs": {"__all__": {"seen_share"}},
}


def _shape(value: Any) -> shapely.Geometry:
    shape = value if isinstance(value, shapely.Geometry) else shapely.from_geojson(json.dumps(value), "ignore")
    if shape is None or not (shape.is_empty or shape.geom_type.endswith("Polygon")):
        raise ValueError(tr("not a GeoJSON polygon"))
    if not (np.abs(shapely.get_coordinates(shape)) <= [180, 90]).all():
        raise ValueError(tr("not in degrees"))
    return shape


_Shape = Annotated[Any, PlainValidator(_shape), PlainSerializer(shapely.geometry.mapping, return_type=Any)]
_Lat = Annotated[float, Field(ge=-90, le=90)]
_Lon = Annotated[float, Field(ge=-180, le=180)]
_Share = Annotated[float, Field(ge=0, le=1)]


class Leg(BaseModel):
    """A straight run, along which its feed is spread evenly. A transit has none."""

    model_config = _STRICT

    start_lat: _Lat
    start_lon: _Lon
    end_lat: _Lat
    end_lon: _Lon
    speed_m_s: float = Field(gt=0, le=3)
    bait_kg: float = Field(default=0, ge=0)
    water_m2: float = Field(default=0, ge=0)
    """The water that it feeds. Legs that feed the same water share it."""
    seen_share: _Share | None = None
    """How well the map saw the bottom that it feeds, where that is known."""


class UnmappedDay(BaseModel):
    """A survey day that gave too little for a map."""

    model_config = _STRICT

    day: date
    cause: str


class MapTrust(BaseModel):
    """The nights that a plan follows, how far it trusts their pattern, and why it does not trust it more."""

    model_config = _STRICT

    nights: tuple[date, ...] = Field(min_length=1)
    share: _Share
    """Of the pattern, the share that the feed follows. The rest is spread evenly."""
    lasting_share: _Share | None = None
    """Of the pattern, the share that lasts from one night to the next. None if these nights cannot tell."""
    age_days: int = Field(default=1, ge=1)
    """From the last of the nights to the one that the plan is for."""
    age_share: _Share = 1
    """The factor in `share` for that age."""
    pull: float = Field(default=0, ge=0)
    """The share of the crabs that were found to come to the feed of the day before."""
    starter_share: _Share = 0
    """Of the effort, the share that a starter model counted."""
    starter_precision: _Share | None = None
    """Of that model's sightings in this pond, the share that were crabs. None if too few have been checked."""


class Plan(BaseModel):
    """A baiting plan: a route through one pond, with the feed and the speed along each leg."""

    model_config = _STRICT

    id: str = Field(default_factory=lambda: str(uuid4()))
    created_s: float = Field(ge=0, le=1e11)
    pond_name: str
    water: _Shape
    no_go: _Shape = shapely.MultiPolygon()
    """Both in WGS-84 longitude and latitude, as they were when the plan was made."""
    ration_kg: float = Field(gt=0)
    settings: BaitingSettings = BaitingSettings()
    map_days: tuple[date, date] | None = None
    """The first and last survey day of the map that it follows. None for even feeding."""
    map_stale: bool = False
    surveyed_share: float = Field(default=0, ge=0, le=1)
    """Of the pond, by that map."""
    legs: tuple[Leg, ...] = Field(min_length=1)
    """Each starts where the one before it ends. The first starts, and the last ends, off the dock."""
    refills: tuple[int, ...] = ()
    """The index of each leg before which the boat stops to be filled."""
    models: tuple[CountingModel, ...] = ()
    """Those that counted the map."""
    seen_share: _Share | None = None
    """How well the map saw the bottom that the boat passed over."""
    unmapped: UnmappedDay | None = None
    """The latest survey day, if it gave no map to follow."""
    trust: MapTrust | None = None
    """None for even feeding, and in a plan that followed its map wholly, as all did before format 2."""

    @model_validator(mode="after")
    def _check_consistent(self) -> "Plan":
        UUID(self.id)
        if any((a.end_lat, a.end_lon) != (b.start_lat, b.start_lon) for a, b in pairwise(self.legs)):
            raise ValueError(tr("its legs do not join"))
        if any(a >= b for a, b in pairwise((0, *self.refills, len(self.legs)))):
            raise ValueError(tr("its refills are not between its legs, in order"))
        total_kg = sum(leg.bait_kg for leg in self.legs)
        if not math.isclose(total_kg, self.ration_kg, rel_tol=0.005):
            message = tr(
                "its legs hold {total_kg:g} kg, and its ration is {ration_kg:g} kg",
                total_kg=total_kg,
                ration_kg=self.ration_kg,
            )
            raise ValueError(message)
        if self.water.is_empty or not (self.lengths_m > 0).all():
            raise ValueError(tr("it has no water, or a leg of no length"))
        return self

    @cached_property
    def pond(self) -> Pond:
        return Pond(self.pond_name, self.water, self.no_go)

    @property
    def places(self) -> list[tuple[float, float]]:
        """The latitude and longitude of each corner. Leg `i` runs from place `i` to the next."""
        return [(self.legs[0].start_lat, self.legs[0].start_lon), *((leg.end_lat, leg.end_lon) for leg in self.legs)]

    @property
    def points_m(self) -> np.ndarray:
        """The places on the pond's plane."""
        return np.column_stack(self.pond.plane.east_north_m(*np.transpose(self.places)))

    @property
    def lengths_m(self) -> np.ndarray:
        return np.asarray(np.hypot(*np.diff(self.points_m, axis=0).T))

    @property
    def along_m(self) -> np.ndarray:
        """How far along the route each place is."""
        return np.cumsum([0, *self.lengths_m])

    @property
    def bait_kg(self) -> np.ndarray:
        return np.array([leg.bait_kg for leg in self.legs])

    @property
    def durations_s(self) -> np.ndarray:
        return np.asarray(self.lengths_m / [leg.speed_m_s for leg in self.legs])

    @property
    def loads_kg(self) -> list[float]:
        """What to put in the hopper at the start, and at each refill."""
        return [float(load.sum()) for load in np.split(self.bait_kg, self.refills)]

    def points_at_m(self, along_m: np.ndarray) -> np.ndarray:
        """The points that lie so far along the route, on the pond's plane."""
        return np.column_stack([np.interp(along_m, self.along_m, each) for each in self.points_m.T])

    @cached_property
    def fed_m(self) -> shapely.Geometry:
        """The water within half the spread of a leg that feeds, on the pond's plane."""
        places = self.points_m @ [1, 1j]
        paths = [places[leg : leg + 2] for leg in np.flatnonzero(self.bait_kg)]
        return fed_water_m(paths, self.settings.spread_width_m, self.pond.water_m)

    @cached_property
    def _matcher(self) -> RouteMatcher:
        return RouteMatcher(self.points_m, self.bait_kg, self.settings.spread_width_m)

    def dose_at(
        self,
        lat: float,
        lon: float,
        course_deg: float,
        last: Dose | None = None,
        likely_m: tuple[float, float] | None = None,
    ) -> Dose:
        """How much to feed per metre, for a boat at this place on this course over the ground.

        `last` is the answer for the fix before, which tells a lane from a transit that runs along it.
        `likely_m` is a span of the route that is searched before any other.
        """
        return self._matcher.dose_at(np.array(self.pond.plane.east_north_m(lat, lon)), course_deg, last, likely_m)

    def to_json(self) -> str:
        """The plan as JSON. It is in format 1 if that holds all of it, so that an older boat can still take it."""
        shares = [self.seen_share, *(leg.seen_share for leg in self.legs)]
        fits_format_1 = not (self.models or self.unmapped or self.trust) and all(share is None for share in shares)
        head = {"format": FORMAT, "version": 1 if fits_format_1 else FORMAT_VERSION}
        body = self.model_dump(mode="json", exclude=_SINCE_FORMAT_2 if fits_format_1 else None)
        if self.settings.max_map_age_days is None:
            del body["settings"]["max_map_age_days"]  # an older boat would refuse a null
        return json.dumps(head | body, ensure_ascii=False, indent=1) + "\n"

    def counting_summary(self) -> dict[str, Any]:
        """What is known of the count behind it, for another format to carry."""
        return self.model_dump(mode="json", include={"models", "seen_share", "unmapped"})

    @classmethod
    def from_json(cls, text: str | bytes, name: str = _UNNAMED) -> "Plan":
        """Read a stored plan. `name` is what a refusal calls it."""
        try:
            table = json.loads(text)
        except (ValueError, RecursionError):
            table = None
        if not isinstance(table, dict) or table.pop("format", None) != FORMAT:
            message = tr("{name} is not a whole crabmap plan; `crabmap plan --out plan.json` writes one", name=name)
            raise CrabmapError(Code.PLAN_INVALID, message)
        version = table.pop("version", None)
        if isinstance(version, int):
            refuse_newer_version(version, FORMAT_VERSION, tr("{name} is a plan", name=name))
        if version not in range(1, FORMAT_VERSION + 1):
            raise CrabmapError(Code.PLAN_INVALID, tr("{name} is a plan with no format version", name=name))
        try:
            return cls.model_validate({"id": None} | table)
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{part}: " for part in problem["loc"])
            why = explain_value(problem)
            message = tr("{name} is a damaged plan: {where}{why}", name=name, where=where, why=why)
            raise CrabmapError(Code.PLAN_INVALID, message) from error


def read_plan(path: Path) -> Plan:
    if path.stat().st_size > MAX_BYTES:
        message = tr("{path} is larger than the limit of {limit} MB for a plan", path=path, limit=MAX_BYTES // 10**6)
        raise CrabmapError(Code.PLAN_INVALID, message)
    return Plan.from_json(path.read_bytes(), str(path))
