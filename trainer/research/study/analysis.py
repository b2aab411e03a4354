"""Each arm's scores, from its detections pooled over the folds, and the paired difference between two arms."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.intervals import Interval
from crabcore.progress import Progress
from trainer.evaluate.intervals import ENOUGH_VIDEOS, bootstrap_weights, percentile_interval
from trainer.evaluate.matching import IOU_THRESHOLDS, MatchedPicture
from trainer.evaluate.scores import DetectionMetrics, interpolate_precision, mean_ap
from trainer.research.study.cell_results import CellResult, is_finished, read_result
from trainer.research.study.cells import Arm, StudyCell

BETTER = "better"
WORSE = "worse"
NO_DIFFERENCE = "no difference shown"
TOO_FEW = "too few domains to tell"
DRAWS = 2000


@dataclass(frozen=True)
class SeedScores:
    """The scores of one arm with one seed, pooled over its folds."""

    aps: np.ndarray
    """AP50 by class and draw. Draw 0 is the data as it is."""
    figures: dict[str, float]
    precisions: np.ndarray
    """At each of 101 recalls."""
    losses: np.ndarray
    """Steps and the loss, as the mean over the folds."""

    def draws(self, class_id: int | None = None) -> np.ndarray:
        return mean_ap(self.aps) if class_id is None else self.aps[class_id]


@dataclass(frozen=True)
class SeedMean:
    """A mean over seeds, with its interval."""

    interval: Interval
    deviation: float
    """Between seeds. NaN with one."""
    domains: int
    """How many tested domains have a box."""

    @property
    def verdict(self) -> str:
        """What the interval shows, where this is the mean of a difference."""
        if self.domains < ENOUGH_VIDEOS:
            return TOO_FEW
        if self.interval.low > 0:
            return BETTER
        if self.interval.high < 0:
            return WORSE
        return NO_DIFFERENCE


@dataclass(frozen=True)
class ArmResult:
    """The scores of one arm, by seed."""

    arm: Arm
    seeds: dict[int, SeedScores]
    """Those with every fold. A part of the folds would be other pictures than the other arms'."""
    domains: list[int]
    """How many tested domains have a box of each class, and last of any."""
    first: StudyCell

    def ap(self, class_id: int | None = None) -> SeedMean:
        return self._mean_over_seeds([scores.draws(class_id) for scores in self.seeds.values()], class_id)

    def less(self, other: "ArmResult | None", class_id: int | None = None) -> SeedMean | None:
        """Return this arm's AP50 less the other's, over the seeds that both have."""
        if other is None or other is self:
            return None
        shared = [seed for seed in self.seeds if seed in other.seeds]
        if not shared:
            return None
        gaps = [self.seeds[seed].draws(class_id) - other.seeds[seed].draws(class_id) for seed in shared]
        return self._mean_over_seeds(gaps, class_id)

    def figure(self, name: str) -> float:
        return float(np.mean([scores.figures[name] for scores in self.seeds.values()]))

    def _mean_over_seeds(self, by_seed: list[np.ndarray], class_id: int | None) -> SeedMean:
        values = np.array(by_seed)
        domains = self.domains[-1 if class_id is None else class_id]
        estimates = values[:, 0]
        count = len(values)
        deviation = float(estimates.std(ddof=1)) if count > 1 else np.nan
        # Each draw takes its domains for all seeds alike, and then adds the error of the mean over so few seeds.
        draws = values[:, 1:].mean(axis=0)
        if count > 1:
            draws += deviation / np.sqrt(count) * np.random.default_rng(1).standard_t(count - 1, len(draws))
        if domains < 2:
            draws = draws[:0]
        return SeedMean(percentile_interval(np.append(estimates.mean(), draws)), deviation, domains)


Results = dict[Arm, ArmResult]


def analyse(cells: list[StudyCell], out: Path, progress: Progress) -> Results:
    """Score every arm from its finished cells. An arm with no whole seed is left out."""
    by_arm: dict[Arm, dict[int, list[StudyCell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        by_arm[cell.arm][cell.seed].append(cell)
    results = {}
    for done, (arm, by_seed) in enumerate(by_arm.items(), 1):
        whole = {seed: folds for seed, folds in by_seed.items() if all(is_finished(cell, out) for cell in folds)}
        if whole:
            folds = next(iter(whole.values()))
            classes = range(len(arm.subset.data.classes))
            tested = [sample for cell in folds for sample in cell.samples(cell.split.test)]
            domains = [len({s.domain for s in tested if class_id in s.class_ids}) for class_id in classes]
            seeds = {seed: _pool_folds([read_result(c, out) for c in own], len(classes)) for seed, own in whole.items()}
            results[arm] = ArmResult(arm, seeds, [*domains, len({s.domain for s in tested if s.labels})], folds[0])
        progress("Analysing", done / len(by_arm))
    return results


def _pool_folds(fold_results: list[CellResult], class_count: int) -> SeedScores:
    matched = [each for result in fold_results for each in result.matched]
    metrics = DetectionMetrics(matched)
    # Each fold's network has a threshold of its own.
    kept = [_above(each, result.threshold) for result in fold_results for each in result.matched]
    figures = DetectionMetrics(kept).figures(0) | {"ap50_95": metrics.ap(range(len(IOU_THRESHOLDS)))}
    figures["detections"] = sum(len(each.found) for each in kept)
    figures["boxes"] = sum(len(each.sample.labels) for each in kept)
    curve = metrics.curve()
    weights = bootstrap_weights(len(metrics.domains), DRAWS)
    rows = min(len(result.losses) for result in fold_results)
    return SeedScores(
        np.array([metrics.resampled_class_ap(weights, class_id) for class_id in range(class_count)]),
        figures,
        interpolate_precision(curve.precision, curve.recall),
        np.mean([np.reshape(result.losses[:rows], (-1, 2)) for result in fold_results], axis=0).T,
    )


def _above(matched: MatchedPicture, threshold: float) -> MatchedPicture:
    kept = matched.found.scores >= threshold
    return MatchedPicture(matched.sample, matched.found[kept], matched.claims[:, kept])
