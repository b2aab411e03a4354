"""The result that every exporter takes."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from crabcore.intervals import Interval
from crabcore.times import iso_utc
from maps.check.correction import FieldCheck
from maps.density.cells import MapCells
from maps.density.history import DayFigure, DensityChange
from maps.density.observations import Observations
from maps.geo import MU_M2, LocalPlane
from maps.ponds.pond import Pond
from maps.store.models import CountingModel

_SPAN_PER_SHELL = 2.95
"""From the simulator, and unchecked on real crabs, so it is never shown."""
_WIDEST_SHELL_CM = 12
_WIDEST_SPAN_CM = 36
SHORT_TRIP = "trip too short"


@dataclass(frozen=True)
class DensityMap:
    """A map of crab density on some survey days, with its totals and the observations that it rests on."""

    days: tuple[date, date] | None
    """The first and last survey day that it covers. None if the store has no survey to count."""
    surveys: int
    observations: Observations
    plane: LocalPlane
    cells: MapCells
    last_effort_day: date | None = None
    pond: Pond | None = None
    total: Interval | None = None
    """Visible crabs in the part of the pond that is surveyed."""
    pattern_total: Interval | None = None
    """The same, without the error of the chance of detection that the whole map shares."""
    patch_range_m: float | None = None
    visible_fraction: float | None = None
    trend: list[DayFigure] = field(default_factory=list)
    change: DensityChange | None = None
    """This and the trend are never corrected, since each day has a check of its own, or none."""
    check: FieldCheck = field(default_factory=FieldCheck)
    uncorrected: "DensityMap | None" = None
    """The map from before the check's correction, if it has had one."""
    models_by_survey: dict[str, CountingModel] = field(default_factory=dict)
    """Of the surveys that gave effort, or with none, of those that tried."""
    mixes_methods: bool = False
    """Whether it, its trend or its change has surveys both with a chance of detection and from before that."""

    def with_check(self, check: FieldCheck) -> "DensityMap":
        """This map, corrected by its field check if that has enough answers.

        The check measures the shared error of the chance of detection, so its own error takes that one's place.
        """
        cells = self.cells
        check = check.against(cells.stated_chance)
        correction = check.correction
        if not correction:
            return replace(self, check=check)
        mean = self.pattern_total and self.pattern_total.times(1 / self.surveyed_m2)
        density, low, high = correction.of_densities(
            cells.density_per_m2, cells.pattern_low_per_m2, cells.pattern_high_per_m2
        )
        return replace(
            self,
            cells=replace(cells, density_per_m2=density, low_per_m2=low, high_per_m2=high),
            total=mean and correction.of_density(mean).times(self.surveyed_m2),
            check=check,
            uncorrected=self,
        )

    @property
    def checked(self) -> bool:
        return self.check.correction is not None

    @property
    def cells_as_counted(self) -> MapCells:
        """The cells before any correction, for comparing places.

        A correction moves all cells together, so its error says nothing of the pattern.
        """
        return (self.uncorrected or self).cells

    @property
    def sightings(self) -> np.ndarray:
        return self.observations.sightings

    @property
    def crabs_seen(self) -> int:
        return len(self.sightings)

    @property
    def area_viewed_m2(self) -> float:
        """The effective area: searched bottom, times the chance that a crab on it was counted."""
        return float(self.observations.efforts["area_m2"].sum())

    @property
    def area_searched_m2(self) -> float:
        return float(self.observations.efforts["searched_m2"].sum())

    @property
    def area_passed_m2(self) -> float:
        """The bottom passed over, searched or not. Surveys from before the chance of detection did not record it."""
        return float(self.cells.passed_m2.sum())

    @property
    def seen_share(self) -> float | None:
        """How well the bottom was seen: effective area over the bottom passed."""
        share = self.cells.seen_share_of()
        return share and round(share, 4)

    @property
    def models(self) -> list[CountingModel]:
        return list(dict.fromkeys(self.models_by_survey.values()))

    @property
    def unmapped_cause(self) -> str | None:
        """Why its days gave too little for a map: a gap's cause, or `SHORT_TRIP`."""
        if not self.models_by_survey or self.cells.surveyed.any():
            return None
        return self.observations.main_gap_cause or SHORT_TRIP

    @property
    def density_per_m2(self) -> float | None:
        """The density where the boat looked. None with no effort: nothing seen is not the same as no crabs."""
        return self.crabs_seen / self.area_viewed_m2 if self.area_viewed_m2 else None

    @property
    def corrected_per_m2(self) -> float | None:
        """The density on the searched bottom, by the check. None without one."""
        correction = self.check.correction
        if not correction or not self.area_searched_m2:
            return None
        if not correction.crabs_per_sighting:
            return correction.missed_per_m2.estimate
        return self.crabs_seen / self.area_searched_m2 * correction.crabs_per_sighting.estimate

    @property
    def surveyed_m2(self) -> float:
        return float(self.cells.areas_m2[self.cells.surveyed].sum())

    @property
    def surveyed_share(self) -> float:
        return min(self.surveyed_m2 / self.pond.area_m2, 1) if self.pond else 0.0

    @property
    def viewed_share(self) -> float:
        """The share of the pond that was searched.

        Bottom counts once if it was seen twice in a day. Over several days, it is the best day's share.
        """
        efforts = self.observations.efforts
        if not self.pond or not len(efforts):
            return 0.0
        by_day_m2 = np.bincount(efforts["day"] - efforts["day"].min(), efforts["searched_m2"] / efforts["repeats"])
        return min(float(by_day_m2.max()) / self.pond.area_m2, 1)

    @property
    def mean_per_m2(self) -> Interval | None:
        return self.total and self.total.times(1 / self.surveyed_m2)

    @property
    def stock(self) -> Interval | None:
        return self.total.times(1 / self.visible_fraction) if self.total and self.visible_fraction else None

    @property
    def spans_by_cm(self) -> list[int]:
        """How many crabs are 0 to 1 cm across the legs, 1 to 2 cm, and so on. The last also holds all wider ones."""
        return self._by_size(1, _WIDEST_SPAN_CM)

    @property
    def shells_by_cm(self) -> list[int]:
        """The same for a guess at the shell's width. It is kept only for programs that already read it."""
        return self._by_size(_SPAN_PER_SHELL, _WIDEST_SHELL_CM)

    def _by_size(self, step_cm: float, last_step: int) -> list[int]:
        steps = self.sightings["size_m"][self.sightings["height_measured"]] * 100 / step_cm
        return np.bincount(steps.clip(0, last_step).astype(int)).tolist()

    def summary(self) -> dict[str, Any]:
        efforts = self.observations.efforts
        density = self.density_per_m2
        return {
            "crabs_seen": self.crabs_seen,
            "area_viewed_m2": round(self.area_viewed_m2, 4),
            "density_per_m2": None if density is None else round(density, 6),
            "surveys": self.surveys,
            "first_day": self.days and self.days[0].isoformat(),
            "last_day": self.days and self.days[1].isoformat(),
            "start_utc": iso_utc(efforts["start_s"].min()) if len(efforts) else None,
            "end_utc": iso_utc(efforts["end_s"].max()) if len(efforts) else None,
            "gaps_s": {cause: round(seconds, 1) for cause, seconds in self.observations.gaps_s.items()},
            "shells_by_cm": self.shells_by_cm,
            "checked": self.checked,
            "check": self._check_summary(),
            **(self._pond_summary(self.pond) if self.pond else {}),
            "area_searched_m2": round(self.area_searched_m2, 4),
            "area_passed_m2": round(self.area_passed_m2, 2) or None,
            "seen_share": self.seen_share,
            "models": [asdict(model) for model in self.models],
            "unmapped_cause": self.unmapped_cause,
            "spans_by_cm": self.spans_by_cm,
        }

    def _check_summary(self) -> dict[str, Any] | None:
        check = self.check
        correction = self.check.correction
        density = self.corrected_per_m2
        if not check.sightings + check.stretches:
            return None
        return {
            "sightings": check.sightings,
            "stretches": check.stretches,
            "unsure": check.unsure,
            **{name: _rounded(getattr(correction, name, None), 4) for name in ("precision", "recall", "factor")},
            "density_per_m2": None if density is None else round(density, 6),
            "total_as_counted": _rounded((self.uncorrected or self).total, 2),
            "stated_chance": correction and round(correction.stated_chance, 4),
        }

    def _pond_summary(self, pond: Pond) -> dict[str, Any]:
        mean = self.mean_per_m2
        change = self.change
        return {
            "pond": pond.name,
            "pond_area_m2": round(pond.area_m2, 2),
            "surveyed_m2": round(self.surveyed_m2, 2),
            "surveyed_share": round(self.surveyed_share, 4),
            "viewed_share": round(self.viewed_share, 4),
            "total": _rounded(self.total, 2),
            "mean_per_m2": _rounded(mean, 5),
            "mean_per_mu": _rounded(mean and mean.times(MU_M2), 2),
            "visible_fraction": self.visible_fraction,
            "stock": _rounded(self.stock, 2),
            "hot_spots_m2": round(float(self.cells.areas_m2[self.cells.hot].sum()), 2),
            "patch_range_m": self.patch_range_m and round(self.patch_range_m, 1),
            "trend": [
                {
                    "day": each.day.isoformat(),
                    "mean_per_m2": _rounded(each.per_m2, 5),
                    "surveyed_share": round(each.surveyed_share, 4),
                }
                for each in self.trend
            ],
            "change": change
            and {
                "since": change.since.isoformat(),
                "shared_m2": round(change.shared_m2, 2),
                "total": _rounded(change.total, 2),
                "risen_m2": round(float(self.cells.areas_m2[change.marks > 0].sum()), 2),
                "fallen_m2": round(float(self.cells.areas_m2[change.marks < 0].sum()), 2),
            },
        }


def _rounded(interval: Interval | None, digits: int) -> dict[str, float] | None:
    return None if interval is None else {name: round(value, digits) for name, value in asdict(interval).items()}
