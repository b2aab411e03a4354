"""The pictures that the starter's verifier learns from, and which of their boxes it is shown."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from crabcore.files import write_bytes
from crabcore.progress import Progress
from edge.detect.backends import Backend
from edge.detect.detections import Detections, box_iou
from edge.detect.detector import Detector
from edge.detect.model_file import INPUT_SIZE_PX
from edge.detect.verifier import shortlisted, square_crop
from edge.enhance import Enhancement
from edge.media.images import encode, read_image
from edge.media.letterbox import fit, size_of
from trainer.data.paste import DECOY, Cutouts
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Label, Sample
from trainer.nets.vit import CONTEXT, CROP_PX, TOKENS_SHAPE
from trainer.starter.folds import FOLDS, folds_of
from trainer.starter.scenes import composed_samples, in_pond_water
from trainer.starter.simulated import bare_mud, filmed_samples
from trainer.starter.sources import StarterData, underwater_cutouts
from trainer.train.verify import ScoredProposals

_NEAR_IOU = 0.15
_LIKELY_SCORE = 0.5
_VARIANTS = 14
_MOVED_PER_FOLD = 130
_FIRST_FILMED_SEED = 3_000_000


@dataclass(frozen=True)
class VerifierSource:
    """Pictures of one kind, which of their proposals are looked at, and what each counts for."""

    name: str
    samples: list[Sample]
    folds: dict[str, int]
    most_crops: int
    weights: tuple[float, float] = (1.0, 1.0)
    """For the probe, and for a plain regression, which has no room to fit the made-up pictures as well."""
    most_strays: int | None = 1
    """Of a picture's boxes that are on no crab, the strongest so many. With None, every box is looked at."""
    least_stray_score: float = 0.1
    every_crab: bool = False
    """Whether a crab that nothing was proposed for is shown too. A made-up one may be past seeing."""
    calibrates: bool = False
    """Whether its first fold is new to the detector too, and like what a boat sees."""
    crowding: float = 1.0
    """How many times as many crabs it has, for its clutter, as a usual pond."""

    def chosen(self, boxes: Detections, true_xyxy: np.ndarray, rng: np.random.Generator) -> Detections:
        """Each crab's strongest box, now and then another, and the strays."""
        if self.most_strays is None:
            return boxes
        overlaps = box_iou(true_xyxy, boxes.xyxy)
        strays = (overlaps.max(axis=0, initial=0) < _NEAR_IOU) & (boxes.scores >= self.least_stray_score)
        rows = set(np.flatnonzero(strays)[: self.most_strays])
        missed = []
        for xyxy, own in zip(true_xyxy, overlaps, strict=True):
            near = np.flatnonzero(own >= _NEAR_IOU)
            if len(near):
                rows |= {near[0], rng.choice(near)}
            elif self.every_crab:
                missed.append(xyxy + rng.uniform(-0.2, 0.2, 4) * np.tile(xyxy[2:] - xyxy[:2], 2))
        kept = boxes[np.array(sorted(rows), int)]
        xyxy = np.vstack([kept.xyxy, *missed])
        return Detections(xyxy, np.append(kept.scores, np.zeros(len(missed))), np.zeros(len(xyxy), int))


@dataclass(frozen=True)
class VerifierPicture:
    """One picture of a lesson."""

    examined: ScoredProposals
    lesson: VerifierSource

    @property
    def fold(self) -> int | None:
        """A composed scene goes with its bottom, and a varied picture with its original. Others have none."""
        return self.lesson.folds.get(self.examined.sample.domain)


def lessons_of(
    materials: StarterData, underwater: list[Sample], work: Path, progress: Progress
) -> list[VerifierSource]:
    """The first is the real pictures, whole, so that it can be scored."""
    crabs, empty = ([s for s in underwater if bool(s.labels) == has] for has in (True, False))
    bottoms = list({each.path: each for each in materials.bottoms}.values())
    seeds = range(_FIRST_FILMED_SEED, _FIRST_FILMED_SEED + max(1, len(materials.simulated) // 60))
    photographs = [*materials.photographs, *varied(materials.photographs, 1, work / "varied")]
    filmed = filmed_samples(seeds, work / "filmed", progress=progress)
    littered = filmed_samples(range(seeds.stop, seeds.stop + len(seeds)), work / "filmed", False, progress)
    elsewhere = moved(materials, underwater, bottoms, work, progress)
    lesson = partial(VerifierSource, folds=folds_of(underwater) | {f"pond{seed}": seed % FOLDS for seed in seeds})
    return [
        lesson("underwater", underwater, most_crops=6000, most_strays=None, calibrates=True),
        lesson("crabs, moved", elsewhere, most_crops=3000, weights=(0.5, 0.3), calibrates=True, crowding=3),
        lesson("filmed", filmed, most_crops=3300, weights=(0.35, 0.2), most_strays=3, calibrates=True, crowding=3),
        lesson(
            "crabs, varied",
            list(varied(crabs, _VARIANTS, work / "varied")),
            most_crops=4500,
            weights=(0.7, 0.5),
            least_stray_score=0.3,
            every_crab=True,
        ),
        lesson("litter", littered, most_crops=1500, most_strays=3, least_stray_score=0.3),
        lesson("scenes", materials.scenes, most_crops=5500, weights=(0.3, 0.15), most_strays=2),
        lesson("bottoms", [*bottoms, *varied(bottoms, 1, work / "varied")], most_crops=2000, most_strays=2),
        lesson("no crabs, varied", list(varied(empty, 3, work / "varied")), most_crops=2200, least_stray_score=0.15),
        lesson("photographs", photographs, most_crops=1100, every_crab=True),
        lesson("pondsim", materials.simulated, most_crops=1800, weights=(0.2, 0.1), most_strays=2),
    ]


def with_tokens(
    detector: Detector, vit: Backend, lesson: VerifierSource, work: Path, progress: Progress
) -> list[VerifierPicture]:
    """Each box's features are DINOv2's tokens. They take a tenth of a second and 110 kB, and are kept in `work`."""
    path = work / "lessons" / f"{lesson.name}.pickle"
    if path.exists():
        return list(pickle.loads(path.read_bytes()))
    rng = np.random.default_rng(0)
    examined = []
    crops = 0
    for index in rng.permutation(len(lesson.samples)):
        sample = lesson.samples[index]
        bgr = read_image(sample.path)
        boxes = shortlisted(detector.stream()(bgr), _LIKELY_SCORE)
        boxes = lesson.chosen(boxes, sample.xyxy * (size_of(bgr) * 2), rng)
        tokens = [vit.infer(square_crop(bgr, xyxy, CROP_PX, CONTEXT)[None]) for xyxy in boxes.xyxy]
        examined.append(
            ScoredProposals(sample, size_of(bgr), boxes, np.array(tokens, np.float16).reshape(-1, *TOKENS_SHAPE))
        )
        crops += len(boxes)
        progress(
            f"Looking at {lesson.name}", min(1, max(len(examined) / len(lesson.samples), crops / lesson.most_crops))
        )
        if crops >= lesson.most_crops:
            break
    write_bytes(path, pickle.dumps(taught := [VerifierPicture(each, lesson) for each in examined]))
    return taught


def moved(
    materials: StarterData, underwater: list[Sample], bottoms: list[Sample], work: Path, progress: Progress
) -> list[Sample]:
    """Underwater crabs on other bottoms. A scene holds one fold's crabs, and is given a domain of that fold."""
    folds = folds_of(underwater)
    samples = []
    raw = PreparedCache(Enhancement.named("none"), INPUT_SIZE_PX, work / "prepared")
    decoys = [each for each in materials.cutouts if each.items[0].class_id == DECOY]
    for fold in range(FOLDS):
        own = [sample for sample in underwater if folds[sample.domain] == fold and sample.labels]
        crabs = [item for kind in underwater_cutouts(own, True, work, progress) for item in kind.items]
        if crabs:
            grounds = [bottoms, bottoms, bare_mud(20, work / "frames")]
            kinds = [Cutouts("crabs", crabs, 0.6), *decoys]
            folder = work / "moved" / str(fold)
            scenes = composed_samples(_MOVED_PER_FOLD, grounds, kinds, raw, folder, progress, seed=fold)
            samples += [replace(scene, domain=own[0].domain) for scene in scenes]
    return samples


def varied(samples: list[Sample], variants: int, folder: Path) -> Iterator[Sample]:
    """Mirrored, turned by right angles, shrunk and seen through a pond's water."""
    for index, sample in enumerate(samples):
        for variant in range(1, variants + 1):
            rng = np.random.default_rng([index, variant])
            path = folder / f"{sample.path.stem}_{variant}.jpg"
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
