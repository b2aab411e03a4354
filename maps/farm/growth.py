"""The crabs' size and mean weight through a season, from the camera and the farmer's weighings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from crabcore.intervals import Z_95, Interval
from crabcore.translation import Message, tr
from maps.density.days import date_of, number_of
from maps.farm.ration import MAX_WEIGHT_G
from maps.farm.record import season_start, stock_on
from maps.farm.spans import mean_log_span, nightly_spans
from maps.farm.weighings import screen_weighings, weighing_rows
from maps.farm.weight_model import STEP_DTYPE
from maps.store.entries import EntryKind, PondEntry

__all__ = ["GrowthCurve", "GrowthWeek", "fit_growth", "season_start"]

_LONGEST_SEASON = timedelta(days=550)
_SEED_WEIGHED_WITHIN = timedelta(days=14)
_FALLOW_DAYS = 120
_WEEKS_RUN_ON_DAYS = 56
_FRESH_DAYS = 7
_STOCKING_LASTS_DAYS = 30
_HARVEST_STEP, _SAME_SEED_STEP, _NEW_SEED_STEP = 0.04, 0.2, 1.5
"""Standard deviations of the change in log weight. Those of a stocking are multiplied by its share of the crabs."""
_NEW_CROP_SHARE = 0.9


@dataclass(frozen=True)
class GrowthWeek:
    """One week of a growth curve, from a Monday."""

    first_day: date
    crabs_measured: int
    span_cm: Interval | None
    """Across the legs, of a crab of the mean weight, from this week's sightings alone."""
    weight_g: Interval | None
    """On its Thursday, or on the curve's last day if that is earlier."""


class GrowthCurve:
    """The size and the mean weight of one pond's crabs in one season, as they were known on the day `until`."""

    def __init__(
        self, nights: np.ndarray, weighings: list[PondEntry], steps: np.ndarray, earliest_day: date, until: date
    ) -> None:
        screened = screen_weighings(weighings, nights, steps)
        self.earliest_day = earliest_day
        """No weight is given before it, since other crabs may have been in the pond."""
        self.until = until
        self.weighings = screened.kept
        self.doubted = screened.doubted
        """The weighings that are left out. Each has one of the `warnings`."""
        self.warnings = screened.warnings
        self._model = screened.model
        self._nights = nights
        self._weighed = weighing_rows(self.weighings)
        self._known_days = np.union1d(nights["day"], self._weighed["day"])

    @cached_property
    def weeks(self) -> list[GrowthWeek]:
        """From the first weighing or measurement on. They end eight weeks after the last, or at `until`."""
        if not len(self._known_days):
            return []
        first = self._known_days[0] - date_of(self._known_days[0]).weekday()
        last = min(number_of(self.until), self._known_days[-1] + _WEEKS_RUN_ON_DAYS)
        mondays = np.arange(first, last + 1, 7)
        weights_g = self._weights_g((mondays + 3).clip(number_of(self.earliest_day), number_of(self.until)))
        by_week = np.split(self._nights, np.searchsorted(self._nights["day"], mondays[1:]))
        return [
            GrowthWeek(date_of(monday), int(nights["crabs"].sum()), _span_cm(nights), weight_g)
            for monday, nights, weight_g in zip(mondays, by_week, weights_g, strict=True)
        ]

    def weight_g(self, day: date) -> Interval | None:
        """None with no weighing. After the last weighing or measurement it stays as it was, and its top limit rises."""
        return self._weights_g(np.array([number_of(day)]))[0] if day >= self.earliest_day else None

    def joint_weights_g(self, days: Sequence[date]) -> tuple[np.ndarray, np.ndarray] | None:
        """The weights on some days, and the mean products of the errors of their logarithms."""
        if not self._model or min(days) < self.earliest_day:
            return None
        numbers = np.array([number_of(day) for day in days])
        shown, expected, covariance = self._log_weights(numbers)
        shortfalls = expected - shown
        return np.exp(shown), covariance + np.outer(shortfalls, shortfalls)

    def basis(self, day: date) -> Message:
        """A sentence on what that day's weight rests on."""
        if not self.weighings or day < self.earliest_day:
            return tr("No crabs have been weighed this season, so their weight is not known.")
        weighing = next((entry for entry in reversed(self.weighings) if entry.day <= day), self.weighings[0])
        about = {"weight": weighing.value, "day": weighing.day}
        known_day = date_of(self._known_days[-1])
        if (day - known_day).days > _FRESH_DAYS:
            return tr(
                "The weight is that of {known_day}, when the crabs were last weighed or measured. "
                "They have probably grown in the {days} days since.",
                known_day=known_day,
                days=(day - known_day).days,
            )
        if not len(self._nights):
            return tr("The weight is from your weighing of {weight:.4g} g on {day}.", **about)
        return tr(
            "The weight is from your weighing of {weight:.4g} g on {day}, and the growth that the camera saw.", **about
        )

    def _log_weights(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What is shown, what is expected, and the covariance. Growth that nobody saw is not shown, and so not fed."""
        assert self._model
        count = len(days)
        # Far from all that is known the interval is at its widest anyway, and the prior holds only so far.
        days = days.clip(self._known_days[0] - _FALLOW_DAYS, self._known_days[-1] + _FALLOW_DAYS)
        held = days.clip(max=self._known_days[-1])
        means, covariance = self._model.log_weights(np.concatenate([days, held]))
        shown = means[count:]
        if not len(self._nights):
            # With no camera to add anything, the farmer's own figures stand as they are.
            shares = (self._weighed["day"] == self._known_days[:, None]) / self._weighed["variance"]
            own = np.interp(held, self._known_days, shares @ self._weighed["log_g"] / shares.sum(axis=1))
            shown = np.where(held >= self._known_days[0], own, shown)
        return shown, means[:count], covariance[:count, :count]

    def _weights_g(self, days: np.ndarray) -> Sequence[Interval | None]:
        if not self._model:
            return [None] * len(days)
        shown, expected, covariance = self._log_weights(np.append(days, self._known_days[-1]))
        reaches = Z_95 * np.sqrt(covariance.diagonal())
        lows = np.minimum(shown, expected) - reaches
        highs = np.minimum(np.maximum(shown, expected) + reaches, np.maximum(math.log(MAX_WEIGHT_G), shown + 0.1))
        # Crabs do not shrink, so time alone hardly lowers the bottom limit.
        later = np.append(days > self._known_days[-1], False)
        lows[later] = np.minimum(lows[-1], np.maximum(expected - reaches, lows[-1] - 0.1))[later]
        return [Interval(*limits) for limits in np.exp([shown, lows, highs]).T[:-1].tolist()]


def fit_growth(visits: np.ndarray, entries: Sequence[PondEntry], until: date) -> GrowthCurve:
    """The curve of the season that holds `until`, from one pond's visits and entries up to the end of that day."""
    kinds = (EntryKind.STOCKED, EntryKind.LOST, EntryKind.HARVESTED, EntryKind.STOCK, EntryKind.WEIGHT_G)
    entries = [entry for entry in entries if entry.kind in kinds and entry.day <= until]
    stocked_day, steps = _crop(entries, until)
    start = max(stocked_day or date.min, until - _LONGEST_SEASON)
    nights = nightly_spans(visits[(number_of(start) <= visits["day"]) & (visits["day"] <= number_of(until))])
    harvest_days = [entry.day for entry in entries if entry.kind is EntryKind.HARVESTED]
    old_crop_days = [entry.day for entry in entries if entry.kind is not EntryKind.WEIGHT_G and entry.day < start]
    seed_from = max([start - _SEED_WEIGHED_WITHIN, *(day + timedelta(1) for day in old_crop_days)])
    weighings = [entry for entry in entries if entry.kind is EntryKind.WEIGHT_G and entry.day >= seed_from]
    # A farmer may leave a stocking out. A long silence after a harvest, or with no stocking at all, is then the winter.
    days = np.union1d(nights["day"], [number_of(entry.day) for entry in weighings])
    open_from = min((day for day in harvest_days if day >= start), default=until) if stocked_day else date.min
    springs = days[1:][(np.diff(days) >= _FALLOW_DAYS) & (days[1:] > number_of(open_from))]
    if len(springs):
        start = date_of(springs[-1]) - timedelta(_FALLOW_DAYS // 2)
        nights = nights[nights["day"] >= springs[-1]]
        weighings = [entry for entry in weighings if entry.day >= start]
    return GrowthCurve(nights, weighings, steps, min([start, *(entry.day for entry in weighings)]), until)


def _crop(entries: list[PondEntry], until: date) -> tuple[date | None, np.ndarray]:
    """The day on which today's crabs were stocked, and the harvests and stockings that changed their mean since."""
    season_day = start = season_start(entries, until)
    steps = {}
    for entry in entries:
        if entry.kind is EntryKind.HARVESTED:
            steps[number_of(entry.day) + 1] = _HARVEST_STEP**2
        elif entry.kind is EntryKind.STOCKED and season_day and start and entry.day > season_day and entry.value:
            before = stock_on(entries, entry.day - timedelta(1))
            share = entry.value / (entry.value + (before.crabs if before else 0))
            is_late = (entry.day - start).days > _STOCKING_LASTS_DAYS
            if is_late and share >= _NEW_CROP_SHARE:
                start = entry.day
            steps[number_of(entry.day)] = (share * (_NEW_SEED_STEP if is_late else _SAME_SEED_STEP)) ** 2
    first = number_of(start or date.min)
    return start, np.array([step for step in steps.items() if step[0] > first], STEP_DTYPE)


def _span_cm(nights: np.ndarray) -> Interval | None:
    if not len(nights):
        return None
    mean, error = mean_log_span(nights)
    return Interval(*(100 * math.exp(mean + sigmas * error) for sigmas in (0, -Z_95, Z_95)))
