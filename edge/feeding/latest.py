"""The last feeding that was made current on this boat, and what is left of it."""

from dataclasses import dataclass
from functools import lru_cache

from crabcore.errors import CrabmapError
from edge.feeding.ledger import FeedingFolder, Ledger
from maps.baiting.plan import Plan
from maps.records import Feeding

NEGLIGIBLE_SHARE = 0.02
"""Of a ration. With less left, its feeding is over."""


@dataclass(frozen=True)
class LatestFeeding:
    """The last feeding that was made current on this boat, even if it has since been dropped."""

    feeding: Feeding
    plan: Plan
    ledger: Ledger
    is_current: bool

    @property
    def left_kg(self) -> float:
        """What is left of its ration, or zero if that is negligible."""
        left_kg = self.plan.ration_kg - self.ledger.real.drawn_kg
        return left_kg if left_kg > NEGLIGIBLE_SHARE * self.plan.ration_kg else 0.0

    @property
    def is_partly_fed(self) -> bool:
        """Whether some of its ration has been given, and some is left."""
        return bool(self.ledger.real.drawn_kg and self.left_kg)


def read_latest(folder: FeedingFolder, now_s: float = 0.0, lapse_h: float = 0.0) -> LatestFeeding | None:
    """The latest feeding, unless it has lapsed. With no time given, even if it has."""
    try:
        latest = folder.latest()
        if not latest:
            return None
        ledger = folder.ledger(latest.feeding)
        if ledger.has_lapsed(now_s, lapse_h):
            return None
        return LatestFeeding(latest.feeding, _parse_plan(latest.feeding.plan), ledger, bool(folder.stamp()))
    except CrabmapError:  # a new feeding is the remedy, and the store still tells what was fed
        return None


@lru_cache(maxsize=1)
def _parse_plan(text: str) -> Plan:
    """The page asks every second, and a plan has thousands of legs."""
    return Plan.from_json(text)
