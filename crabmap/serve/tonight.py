"""Tonight's round: which pond the boat lies in, and how much each pond still needs."""

from collections.abc import Sequence
from enum import Enum

import shapely

from edge.ipc.status import FixStatus
from firmware_bridge.readings import FixQuality
from maps.farm.daily_ration import DailyRation
from maps.farm.status import FarmBook
from maps.ponds.pond import Pond

ASHORE_M = 8.0
"""A boat on a pond's bank, or on its slip, is still that pond's."""
_DOUBT_M = 2.5
_RTK_DOUBT_M = 0.5
_NEAR_DEG = 1e-3
_HANDFUL_KG = 0.15


class RoundStage(str, Enum):
    """The point that a pond has reached in the round."""

    TO_FEED = "to-feed"
    PARTLY_FED = "partly-fed"
    FED = "fed"
    NONE_DUE = "none-due"
    UNKNOWN = "unknown"
    """It has no ration, and has had no feed."""

    @classmethod
    def of(cls, ration: DailyRation) -> "RoundStage":
        if ration.left_kg and not (ration.given_kg and ration.left_kg < _HANDFUL_KG):
            return cls.PARTLY_FED if ration.given_kg else cls.TO_FEED
        if ration.given_kg and (ration.day_kg is not None or ration.boat_kg):
            return cls.FED
        return cls.UNKNOWN if ration.day_kg is None else cls.NONE_DUE


def due_kg(ration: DailyRation) -> float:
    """What a pond is offered. A handful that is left over is not worth a trip."""
    return (ration.left_kg or 0.0) if RoundStage.of(ration) in (RoundStage.TO_FEED, RoundStage.PARTLY_FED) else 0.0


class TonightsRound:
    """The farm at one moment, with each pond's ration worked out once, when it is first asked for."""

    def __init__(self, farm: FarmBook, now_s: float) -> None:
        self.farm = farm
        self.now_s = now_s
        self.ponds = {pond.name: pond for pond in farm.index.ponds}
        self._rations: dict[str, DailyRation] = {}

    def ration(self, pond: Pond) -> DailyRation:
        if pond.name not in self._rations:
            self._rations[pond.name] = self.farm.status(pond, self.now_s).ration
        return self._rations[pond.name]

    def rations(self) -> dict[str, DailyRation]:
        """Every pond's, in natural order."""
        return {name: self.ration(pond) for name, pond in self.ponds.items()}


def ponds_at(ponds: Sequence[Pond], fix: FixStatus | None) -> list[Pond]:
    """The pond that the boat lies in or beside. There are several if the fix cannot tell them apart, as on a dyke."""
    if not fix:
        return []
    boat = shapely.Point(fix.lon, fix.lat)
    near = [(away_m(pond, fix), pond) for pond in ponds if pond.water.dwithin(boat, _NEAR_DEG)]
    nearest_m = min((metres for metres, _ in near), default=ASHORE_M + 1)
    if nearest_m > ASHORE_M:
        return []
    doubt_m = _RTK_DOUBT_M if fix.quality is FixQuality.RTK_FIXED else _DOUBT_M
    return [pond for metres, pond in near if metres <= nearest_m + doubt_m]


def away_m(pond: Pond, fix: FixStatus) -> float:
    """How far the boat is from a pond's water, which is 0 in it."""
    return float(pond.water_m.distance(shapely.Point(pond.plane.east_north_m(fix.lat, fix.lon))))


def dock_for(farm: FarmBook, pond: Pond, fix: FixStatus | None) -> tuple[float, float] | None:
    """Where a plan starts: at the pond's dock, or else by the boat, if that is there. None leaves it to the planner."""
    by_boat = (fix.lat, fix.lon) if fix and away_m(pond, fix) <= ASHORE_M else None
    return farm.docks.get(pond.name, by_boat)
