"""From a map's answers to its precision, its recall, and the factor that corrects it. docs/check.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, gammaincinv

from crabcore.intervals import Interval, multiplied
from maps.check.sample import CheckSample, SampleStratum

LEAST_ANSWERS = 30
"""Of each kind. With fewer, the correction's own noise is as large as the error that it is likely to remove."""
_LEAST_COVERED = 0.95


@dataclass(frozen=True)
class Correction:
    """The precision and recall that a field check found on the searched bottom.

    The first three fields are None where they would be 0 / 0.
    """

    precision: Interval | None
    recall: Interval | None
    crabs_per_sighting: Interval | None
    missed_per_m2: Interval
    stated_chance: float = 1.0
    """The recall that the map has allowed for already, by dividing by the effective area."""

    @property
    def factor(self) -> Interval | None:
        """What is left to correct: visible crabs for each one that the map has."""
        return self.crabs_per_sighting and self.crabs_per_sighting.times(self.stated_chance)

    def of_densities(self, estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The corrected estimates and limits, as three rows. The factor's error is independent of the count's."""
        factor = self.factor
        if factor is None:  # nothing was counted, so there is no pattern for missed crabs to follow
            missed = self.missed_per_m2
            return np.array([estimate + missed.estimate, low + missed.low, high + missed.high])
        return multiplied(np.array([estimate, low, high]), factor.estimate, factor.low, factor.high)

    def of_density(self, per_m2: Interval) -> Interval:
        rows = np.array([[per_m2.estimate], [per_m2.low], [per_m2.high]])
        return Interval(*self.of_densities(*rows)[:, 0].tolist())


@dataclass(frozen=True)
class FieldCheck:
    """The state of a map's field check: how many answers it has, and the correction that they give."""

    sightings: int = 0
    stretches: int = 0
    """How many answers there are of each kind, with the unsure ones."""
    unsure: int = 0
    correction: Correction | None = None
    """None until there are enough answers, from all of the map's trips."""

    def against(self, stated_chance: float) -> "FieldCheck":
        """The same check, for a map that has allowed for this chance of detection."""
        return replace(self, correction=self.correction and replace(self.correction, stated_chance=stated_chance))


def check_of(sample: CheckSample) -> FieldCheck:
    sightings = [verdict["crab"] for stratum in sample.sightings for verdict, _ in stratum.answers]
    stretches = [verdict["missed"] for stratum in sample.stretches for verdict, _ in stratum.answers]
    enough = bool(stretches) and _enough(sample.sightings, "crab") and _enough(sample.stretches, "missed")
    unsure = sightings.count(None) + stretches.count(None)
    return FieldCheck(len(sightings), len(stretches), unsure, _correction(sample) if enough else None)


def _is_judged(stratum: SampleStratum, key: str) -> bool:
    return any(verdict[key] is not None for verdict, _ in stratum.answers)


def _enough(strata: Sequence[SampleStratum], key: str) -> bool:
    """A short trip has few pictures, and then all of them are enough."""
    sure = sum(verdict[key] is not None for stratum in strata for verdict, _ in stratum.answers)
    covered = sum(stratum.size for stratum in strata if _is_judged(stratum, key))
    plenty = sure >= LEAST_ANSWERS or not any(stratum.unasked for stratum in strata)
    return plenty and covered >= _LEAST_COVERED * sum(stratum.size for stratum in strata)


def _correction(sample: CheckSample) -> Correction:
    """What little of the map no answer stands for is left as it was counted."""
    missed = _missed([stratum for stratum in sample.stretches if _is_judged(stratum, "missed")])
    missed_per_m2 = missed.times(1 / sum(stratum.size for stratum in sample.stretches))
    seen = sum(stratum.size for stratum in sample.sightings)
    if not seen:
        return Correction(None, Interval(0, 0, 0) if missed.estimate else None, None, missed_per_m2)
    judged = [stratum for stratum in sample.sightings if _is_judged(stratum, "crab")]
    precision = _precision(judged)
    judged_seen = sum(stratum.size for stratum in judged)
    found = precision.times(judged_seen)
    crabs = found.estimate + missed.estimate + seen - judged_seen
    below = math.hypot(found.estimate - found.low, missed.estimate - missed.low)
    above = math.hypot(found.high - found.estimate, missed.high - missed.estimate)
    per_sighting = Interval(crabs, crabs - below, crabs + above).times(1 / seen)
    return Correction(precision, _recall(found, missed), per_sighting, missed_per_m2)


def _precision(strata: Sequence[SampleStratum]) -> Interval:
    """Jeffreys's interval, for as many answers as the weighted ones are worth.

    The estimate leaves the unsure ones out. The low limit takes them all for no, and the high one for yes.
    """
    weights = np.array([stratum.size / len(stratum.answers) for stratum in strata for _ in stratum.answers])
    answers = [verdict["crab"] for stratum in strata for verdict, _ in stratum.answers]
    effective_count = weights.sum() ** 2 / (weights @ weights)
    yes = effective_count * np.average([each is True for each in answers], weights=weights)
    no = effective_count * np.average([each is False for each in answers], weights=weights)
    low = betaincinv(yes + 0.5, effective_count - yes + 0.5, 0.025) if yes else 0
    high = betaincinv(effective_count - no + 0.5, no + 0.5, 0.975) if no else 1
    estimate = yes / (yes + no)
    return Interval(float(estimate), float(min(low, estimate)), float(max(high, estimate)))


def _missed(strata: Sequence[SampleStratum]) -> Interval:
    """The crabs that the count missed on all of these strata.

    A hundred frames may hold only twenty crabs. So the misses are set against the frames' area, which is known,
    and not against the counted crabs in them, which would add the noise of a second small number.
    """
    rows: list[tuple[float, int]] = []
    for stratum in strata:
        # One frame is kept a second, and stands for the bottom of that second: more where the boat was faster.
        sure = [(verdict, row_m2) for verdict, row_m2 in stratum.answers if verdict["missed"] is not None]
        scale = stratum.size / sum(row_m2 for _, row_m2 in sure)
        rows += [(scale * row_m2 / verdict["area_m2"], verdict["missed"]) for verdict, row_m2 in sure]
    weights, taps = np.array(rows).T
    crabs = float(weights @ taps)
    one_more = float(weights.mean())
    # Poisson's variance, or the frames' own scatter where crabs huddle.
    variance = max(float(weights**2 @ taps), len(taps) * float(np.var(weights * taps)))
    # The gamma interval of a weighted count. With no miss found, it still has an upper limit.
    low = _gamma_quantile(crabs, variance, 0.025) if crabs else 0.0
    high = _gamma_quantile(crabs + one_more, variance + float(np.mean(weights**2)), 0.975)
    # A stretch that could not be judged may hold no miss, or twice as many as the rest.
    unsure = 1 - len(rows) / sum(len(stratum.answers) for stratum in strata)
    return Interval(crabs, low * (1 - unsure), high * (1 + unsure))


def _gamma_quantile(mean: float, variance: float, share: float) -> float:
    return float(gammaincinv(mean**2 / variance, share)) * variance / mean


def _recall(found: Interval, missed: Interval) -> Interval | None:
    if not found.estimate:
        return Interval(0, 0, found.high / (found.high + missed.low)) if missed.estimate else None

    def limit(found_limit: float, missed_limit: float) -> float:
        """From the interval of the odds, missed over found."""
        if not missed.estimate or not found_limit or not missed_limit:
            return found_limit / (found_limit + missed_limit)
        reach = math.hypot(math.log(found_limit / found.estimate), math.log(missed_limit / missed.estimate))
        odds = missed.estimate / found.estimate * math.exp(math.copysign(reach, missed_limit - missed.estimate))
        return 1 / (1 + odds)

    estimate = found.estimate / (found.estimate + missed.estimate)
    return Interval(estimate, limit(found.low, missed.high), limit(found.high, missed.low))
