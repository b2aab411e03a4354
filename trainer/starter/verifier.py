"""The starter's verifier: frozen DINOv2, under a last layer that is chosen by cross-validation over train scenes."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import write_bytes
from crabcore.progress import Progress
from edge.detect.detector import Detector
from edge.detect.last_layer import LastLayer
from edge.detect.letterbox import fit
from edge.detect.model_file import INPUT_SIZE_PX, ModelFile, VerifierInfo
from edge.media.images import encode, read_image
from trainer.data.samples import Label, Sample
from trainer.evaluate.scores import Pool
from trainer.nets.export import verifier_graph
from trainer.nets.vit import CropViT, pretrained_vit
from trainer.starter.folds import FOLDS, folds_of, held_out
from trainer.starter.scenes import in_pond_water
from trainer.starter.simulated import litter_samples
from trainer.starter.sources import Materials
from trainer.train.verify import Examined, Examples, beyond_doubt, calibrated_layers, examine, taught_layer

CROP_PX, CONTEXT = 168, 1.6
PROPOSAL_SCORE, TRACK_SCORE, LIKELY_SCORE = 0.05, 0.17, 0.5
_TAUGHT_SCORE = 0.02
"""It learns from weaker proposals than it will be given."""
THRESHOLD = 0.5
"""Where a calibrated probability breaks even. The best F0.5 lies higher, and loses many simulated crabs."""
STIFFNESSES = (30.0, 100.0)
_VARIANTS = 7


@dataclass(frozen=True)
class Lesson:
    """Pictures of one kind, how many of their proposals are looked at, and what each counts for."""

    name: str
    samples: list[Sample]
    most_crops: int
    count: float = 1.0
    most_strays: int | None = 1
    least_crab_px: int = 0
    """A made-up crab that is smaller is only a blot, and would teach that blots are crabs."""

    def legible(self, each: Examined) -> Examined:
        sides_px = (each.boxes.xyxy[:, 2:] - each.boxes.xyxy[:, :2]).max(axis=1, initial=0)
        kept = (each.nearest()[1] < 0.1) | (sides_px >= self.least_crab_px)
        return replace(each, boxes=each.boxes[kept], features=each.features[kept])


def with_blank_verifier(model: ModelFile) -> ModelFile:
    """It downloads DINOv2. Until its last layer is fitted, a box's probability is the detector's score."""
    info = VerifierInfo(
        architecture="dinov2-small",
        crop_px=CROP_PX,
        context=CONTEXT,
        layers=[LastLayer(weights=[0.0] * CropViT.feature_count)],
        proposal_score=_TAUGHT_SCORE,
        likely_score=LIKELY_SCORE,
    )
    return model.revised(verifier_graph(pretrained_vit(CROP_PX, CONTEXT), CROP_PX), verifier=info)


def lessons_of(materials: Materials, underwater: list[Sample], work: Path) -> list[Lesson]:
    crabs, empty = ([s for s in underwater if bool(s.labels) == has] for has in (True, False))
    return [
        Lesson("underwater", underwater, 6000, most_strays=None),
        Lesson("crabs, varied", list(varied(crabs, _VARIANTS, work / "varied")), 2400, 0.5),
        Lesson("no crabs, varied", list(varied(empty, 1, work / "varied")), 600),
        Lesson("bottoms", list({each.path: each for each in materials.bottoms}.values()), 700, most_strays=2),
        Lesson("photographs", materials.photographs, 500, 0.5),
        Lesson("scenes", materials.scenes, 2500, 0.25, least_crab_px=64),
        Lesson("pondsim", materials.simulated, 2200, 0.5, most_strays=2, least_crab_px=48),
        Lesson("litter", litter_samples(len(materials.simulated) // 10, work / "frames"), 900, most_strays=3),
    ]


def examined_once(detector: Detector, lesson: Lesson, folder: Path, progress: Progress) -> list[Examined]:
    """It takes a tenth of a second for each crop, so the result is kept in `folder`."""
    path = folder / f"{lesson.name}.pickle"
    if not path.exists():
        write_bytes(
            path, pickle.dumps(examine(detector, lesson.samples, lesson.most_crops, progress, lesson.most_strays))
        )
    return list(pickle.loads(path.read_bytes()))


def fitted_layer(taught: list[tuple[Examined, float]], stiffness: float) -> LastLayer:
    """Each picture comes with what its boxes count for."""
    examples = Examples.of([each for each, _ in taught])
    counts = np.concatenate([np.full(len(each.boxes), count) for each, count in taught])
    blank = LastLayer(weights=[0.0] * examples.features.shape[1], score_weight=1)
    return taught_layer(blank, examples, stiffness, counts)


def without_fold(
    taught: list[tuple[Examined, float]], folds: dict[str, int], fold: int
) -> list[tuple[Examined, float]]:
    """A composed scene leaves with its bottom, and a varied picture with its original."""
    return [(each, count) for each, count in taught if folds.get(each.sample.domain) != fold]


def out_of_fold(scored: list[Examined], layers: list[LastLayer], folds: dict[str, int]) -> Pool:
    """Each picture through the layer that has not learned from its fold."""
    return Pool([each.matched([layers[folds[each.sample.domain]]]) for each in scored])


def fit_verifier(
    model: ModelFile,
    unaware: ModelFile,
    materials: Materials,
    underwater: list[Sample],
    ponds: list[Sample],
    work: Path,
    progress: Progress,
) -> ModelFile:
    """`model` with a verifier. The `unaware` detector, which has not seen the first fold, proposes what it learns."""
    blank, folds = with_blank_verifier(unaware), folds_of(underwater)
    assert blank.verifier and blank.info.verifier
    detector, lessons = Detector(blank), lessons_of(materials, underwater, work)
    examined = [examined_once(detector, lesson, work / "examined", progress) for lesson in lessons]
    taught = [
        (lesson.legible(each), lesson.count) for lesson, own in zip(lessons, examined, strict=True) for each in own
    ]
    trials = {
        stiffness: [fitted_layer(without_fold(taught, folds, fold), stiffness) for fold in range(FOLDS)]
        for stiffness in STIFFNESSES
    }

    def verifiers_own_ap(stiffness: float) -> float:
        """Without the detector's score, since that has learned from most of these pictures."""
        return out_of_fold(examined[0], [each.scaled(1, 0, each.bias) for each in trials[stiffness]], folds).ap()

    stiffness = max(STIFFNESSES, key=verifiers_own_ap)
    new = Lesson("new to both", [*held_out(underwater)[1], *ponds], 5000, most_strays=None)
    checked, first = examined_once(detector, new, work / "examined", progress), trials[stiffness][0]
    (scaled,) = calibrated_layers([first], checked)
    gain = float(np.linalg.norm(scaled.weights) / np.linalg.norm(first.weights))

    def calibrated_alike(layer: LastLayer) -> LastLayer:
        return layer.scaled(gain, scaled.score_weight, scaled.bias + gain * (layer.bias - first.bias))

    layer = calibrated_alike(fitted_layer(taught, stiffness))
    crossed = out_of_fold(examined[0], list(map(calibrated_alike, trials[stiffness])), folds)
    examples = Examples.of(checked)
    gates = {
        "proposal_score": PROPOSAL_SCORE,
        "track_score": TRACK_SCORE,
        **beyond_doubt(examples.scores, examples.right),
    }
    info = blank.info.verifier.model_copy(update={"layers": [layer], **gates})
    real = Pool([each.matched([scaled]) for each in checked if each.sample.domain in folds])
    scores = {"cross_validated_ap50": round(crossed.ap(), 3), "held_out_ap50": round(real.ap(), 3)}
    return model.revised(blank.verifier.content, verifier=info, threshold=THRESHOLD, scores=scores)


def varied(samples: list[Sample], variants: int, folder: Path) -> Iterator[Sample]:
    """Mirrored, turned by right angles, shrunk and seen through a pond's water."""
    for index, sample in enumerate(samples):
        for variant in range(1, variants + 1):
            rng, path = np.random.default_rng([index, variant]), folder / f"{sample.path.stem}_{variant}.jpg"
            mirrored, upended, transposed = rng.random(3) < (0.5, 0.35, 0.3)
            if not path.exists():
                bgr = fit(read_image(sample.path), INPUT_SIZE_PX)[:: -1 if upended else 1, :: -1 if mirrored else 1]
                bgr = np.ascontiguousarray(bgr.transpose(1, 0, 2) if transposed else bgr)
                bgr = in_pond_water(bgr, rng) if rng.random() < 0.4 else bgr
                scale = rng.uniform(0.6, 1)
                small = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                write_bytes(path, encode(small, ".jpg", int(rng.integers(55, 95))))
            corners = np.abs(np.array([mirrored, upended]) - sample.xyxy.reshape(-1, 2, 2))
            boxes = np.sort(corners[..., ::-1] if transposed else corners, axis=1).reshape(-1, 4)
            yield replace(sample, path=path, labels=[Label(0, tuple(box)) for box in boxes.tolist()])
