"""What a study's tables hold."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.stats import pearsonr

from crabcore.intervals import Interval
from trainer.research.study.advice import default_of
from trainer.research.study.analysis import Results
from trainer.research.study.cells import AT_RANDOM, BY_DOMAIN, Arm, Study
from trainer.research.study.data import StudyDataset
from trainer.research.study.screening import Screening, ranked
from trainer.research.study.table import Difference, ResultTable, Value
from trainer.research.study.treatments import RAW, StudyMethod

QUALIFYING = (0.60, 0.5)
GOOD = (0.85, 0.7)
"""The crab paper's least detection rate and mean confidence for each grade."""
LEAST_METHODS = 4
"""With fewer, a correlation has no interval."""


_ARM = {"data": "Data set", "detector": "Detector", "enhancement": "Enhancement"}


def _named(arm: Arm) -> list[Value]:
    return [arm.subset.name, arm.detector.name, arm.treatment.name]


def _by_domain(results: Results) -> Results:
    return {arm: result for arm, result in results.items() if arm.splitting == BY_DOMAIN}


def against_raw(results: Results) -> ResultTable:
    rows: list[list[Value]] = [
        [*_named(arm), len(own.seeds), own.ap(), own.figure("ap50_95"), Difference(own.less(results.get(_raw(arm))))]
        for arm, own in _by_domain(results).items()
    ]
    titles = {"seeds": "Seeds", "map50": "mAP50", "map50_95": "mAP50-95", "delta": "ΔmAP50 against raw"}
    return ResultTable("results", _ARM | titles, rows)


def against_default(study: Study, results: Results) -> ResultTable:
    detector, treatment = default_of(study)
    rows: list[list[Value]] = [
        [*_named(arm), arm.subset.data.role, Difference(gap)]
        for arm, own in _by_domain(results).items()
        if (gap := own.less(results.get(replace(arm, detector=detector, treatment=treatment))))
    ]
    return ResultTable(
        "against-default", _ARM | {"role": "Role", "delta": f"Less {detector.name} with {treatment.name}"}, rows
    )


def by_class(results: Results) -> ResultTable:
    rows: list[list[Value]] = [
        [*_named(arm), name, own.ap(class_id), Difference(own.less(results.get(_raw(arm)), class_id))]
        for arm, own in _by_domain(results).items()
        for class_id, name in enumerate(arm.subset.data.classes)
    ]
    return ResultTable("classes", _ARM | {"class": "Class", "ap50": "AP50", "delta": "ΔAP50 against raw"}, rows)


def random_split(results: Results) -> ResultTable:
    rows: list[list[Value]] = [
        [*_named(arm), own.ap(), other.ap(), Difference(own.less(other))]
        for arm, own in results.items()
        if arm.splitting == AT_RANDOM and (other := results.get(replace(arm, splitting=BY_DOMAIN)))
    ]
    titles = {"random_map50": "Split at random", "domain_map50": "Split by domain", "delta": "Random less by domain"}
    return ResultTable("random-split", _ARM | titles, rows)


def grade(detection_rate: float, confidence: float) -> str:
    for name, (least_rate, least_confidence) in (("good", GOOD), ("qualifying", QUALIFYING)):
        if detection_rate >= least_rate and confidence >= least_confidence:
            return name
    return "not qualifying"


def detections(results: Results) -> ResultTable:
    """The crab paper's Table 4."""
    rows: list[list[Value]] = []
    for arm, own in _by_domain(results).items():
        counts = [round(own.figure(name)) for name in ("boxes", "detections")]
        rate, confidence, *others = map(own.figure, ("detection_rate", "mean_confidence", "precision", "recall"))
        rows.append([*_named(arm), *counts, rate, confidence, grade(rate, confidence), *others])
    titles = ["Boxes", "Detections", "Detection rate", "Mean confidence", "Grade", "Precision", "Recall"]
    return ResultTable("detections", _ARM | {title.lower().replace(" ", "_"): title for title in titles}, rows)


def screening_table(study: Study, screening: Screening) -> ResultTable:
    metrics = list(next(iter(screening.values())).metrics)
    order = ranked(study, screening)
    rows: list[list[Value]] = []
    for data, method in product(study.data, order):
        own = screening[data, method]
        rows.append([data.name, method.name, own.nmss, own.time_ms, *own.metrics.values()])
    titles = {"data": "Data set", "enhancement": "Enhancement", "nmss": "NMSS", "time_ms": "ms"}
    return ResultTable("screening", titles | {name: name.upper() for name in metrics}, rows)


def gains(data: StudyDataset, results: Results) -> dict[StudyMethod, float]:
    """Each method's ΔmAP50, as the mean over the detectors. Raw's is 0."""
    found: dict[StudyMethod, list[float]] = {}
    for arm, own in _by_domain(results).items():
        plain = arm.subset.data is data and arm.treatment.train == arm.treatment.test
        if plain and (gap := own.less(results.get(_raw(arm)))):
            found.setdefault(arm.treatment.train, []).append(gap.interval.estimate)
    return {RAW.train: 0.0} | {method: float(np.mean(values)) for method, values in found.items()}


def correlations(study: Study, screening: Screening, results: Results) -> ResultTable:
    rows: list[list[Value]] = []
    for data in study.data:
        gained = gains(data, results)
        measured = [{"nmss": screening[data, each].nmss} | screening[data, each].metrics for each in gained]
        for name in measured[0]:
            pairs = np.column_stack([[each[name] for each in measured], list(gained.values())])
            pairs = pairs[np.isfinite(pairs).all(axis=1)]
            if len(pairs) >= LEAST_METHODS and np.ptp(pairs, axis=0).all():
                fit = pearsonr(*pairs.T)
                rows.append([data.name, name.upper(), len(pairs), Interval(fit.statistic, *fit.confidence_interval())])
    titles = {"data": "Data set", "measure": "Measure", "methods": "Methods", "r": "Pearson's r with ΔmAP50"}
    return ResultTable("correlations", titles, rows)


def _raw(arm: Arm) -> Arm:
    return replace(arm, treatment=RAW)
