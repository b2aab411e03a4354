"""What can be said of each method without training: its NMSS and its pictures' quality."""

import json
import time
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np

from crabcore.files import write_text
from crabcore.parallel import in_parallel
from crabcore.progress import Progress
from edge.media.images import read_image
from edge.media.letterbox import fit
from trainer.research.quality.measure import metrics_of
from trainer.research.quality.niqe import NiqeModel, open_pristine
from trainer.research.study.cells import Study, key_of
from trainer.research.study.data import DISCOVERY, StudyDataset
from trainer.research.study.nmss import as_row, nmss, principal_components
from trainer.research.study.task import prepared_in
from trainer.research.study.treatments import StudyMethod

QUALITY_PICTURES = 16
"""The metrics cost more than most methods do."""


@dataclass(frozen=True)
class ScreeningResult:
    """One method's NMSS, picture quality and speed on one data set."""

    nmss: float
    domains: list[str]
    places: list[list[float]]
    """Along the first two principal components."""
    metrics: dict[str, float]
    time_ms: float


Screening = dict[tuple[StudyDataset, StudyMethod], ScreeningResult]


@dataclass(frozen=True)
class Sampling:
    """One method with the sample of a data set that it is screened on."""

    data: StudyDataset
    method: StudyMethod
    pictures: tuple[int, ...]
    size_px: tuple[int, int]
    components: int

    def path(self, out: Path) -> Path:
        key = key_of(self.data.fingerprint, self.method.enhancement, self.pictures, self.size_px, self.components)
        return out / "screening" / f"{key}.json"


def samplings(study: Study) -> list[Sampling]:
    settings = study.settings
    size_px = study.detectors[0].size_px
    chosen = {
        data: data.groups.spread(range(len(data.samples)), settings.screen_pictures, np.random.default_rng(0))
        for data in study.data
    }
    return [
        Sampling(data, method, chosen[data], size_px, settings.nmss_components)
        for data, method in product(study.data, dict.fromkeys(study.methods + study.candidates))
    ]


def screen(study: Study, out: Path, progress: Progress) -> Screening:
    every = samplings(study)
    if left := [each for each in every if not each.path(out).exists()]:
        for done, _ in enumerate(in_parallel(_Screener(out, open_pristine(None)), left), 1):
            progress("Screening", done / len(left))
    return {(each.data, each.method): ScreeningResult(**json.loads(each.path(out).read_bytes())) for each in every}


def ranked(study: Study, screening: Screening) -> list[StudyMethod]:
    """Rank the methods by NMSS, best first. Replication data sets have no say, or they would not be a fresh test."""

    def mean_nmss(method: StudyMethod) -> float:
        scores = [screening[data, method].nmss for data in study.data if data.role == DISCOVERY]
        return float(np.nan_to_num(np.mean(scores), nan=-np.inf))

    return sorted(dict.fromkeys(study.methods + study.candidates), key=mean_nmss, reverse=True)


@dataclass(frozen=True)
class _Screener:
    out: Path
    pristine: NiqeModel

    def __call__(self, sampling: Sampling) -> None:
        samples = [sampling.data.samples[index] for index in sampling.pictures]
        enhancement = sampling.method.enhancement
        rows = []
        measured = []
        times_s = []
        prepared = prepared_in(self.out, enhancement, sampling.size_px)
        scored = set(np.linspace(0, len(samples) - 1, QUALITY_PICTURES).astype(int))
        for number, sample in enumerate(samples):
            rows.append(as_row(prepared.picture(sample.path)))
            if number in scored:
                raw = fit(read_image(sample.path), sampling.size_px)
                started_s = time.process_time()
                enhanced = enhancement.build()(raw)
                times_s.append(time.process_time() - started_s)
                measured.append(metrics_of(enhanced, raw, self.pristine))
        places = principal_components(np.array(rows), max(sampling.components, 2))
        domains = [s.domain for s in samples]
        screened = ScreeningResult(
            nmss(places[:, : sampling.components], domains),
            domains,
            places[:, :2].round(1).tolist(),
            {name: _finite_mean([each[name] for each in measured]) for name in measured[0]},
            1000 * float(np.median(times_s)),
        )
        write_text(sampling.path(self.out), json.dumps(asdict(screened)))


def _finite_mean(values: list[float]) -> float:
    """A picture that a method leaves as it is has an infinite PSNR."""
    finite = [value for value in values if np.isfinite(value)]
    return float(np.mean(finite)) if finite else np.nan
