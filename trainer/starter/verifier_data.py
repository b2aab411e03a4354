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
    """A source of the verifier's training pictures, with the rule for choosing their proposals and their weights."""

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
        """Choose the boxes to train on: each crab's strongest, now and then another, and the strays."""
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
    """One training picture's proposals, with the source that it came from."""

    proposals: ScoredProposals
    source: VerifierSource

    @property
    def fold(self) -> int | None:
        """A composed scene goes with its bottom, and a varied picture with its original. Others have none."""
        return self.source.folds.get(self.proposals.sample.domain)


def verifier_sources(
    data: StarterData, underwater: list[Sample], work: Path, progress: Progress
) -> list[VerifierSource]:
    """Return every source of training pictures. The first is the real pictures, whole, so that it can be scored."""
    crabs = [sample for sample in underwater if sample.labels]
    empty = [sample for sample in underwater if not sample.labels]
    bottoms = list({each.path: each for each in data.bottoms}.values())
    seeds = range(_FIRST_FILMED_SEED, _FIRST_FILMED_SEED + max(1, len(data.simulated) // 60))
    photographs = [*data.photographs, *augmented_variants(data.photographs, 1, work / "varied")]
    filmed = filmed_samples(seeds, work / "filmed", progress=progress)
    littered = filmed_samples(range(seeds.stop, seeds.stop + len(seeds)), work / "filmed", False, progress)
    elsewhere = _crabs_on_other_bottoms(data, underwater, bottoms, work, progress)
    source = partial(VerifierSource, folds=folds_of(underwater) | {f"pond{seed}": seed % FOLDS for seed in seeds})
    return [
        source("underwater", underwater, most_crops=6000, most_strays=None, calibrates=True),
        source("crabs, moved", elsewhere, most_crops=3000, weights=(0.5, 0.3), calibrates=True, crowding=3),
        source("filmed", filmed, most_crops=3300, weights=(0.35, 0.2), most_strays=3, calibrates=True, crowding=3),
        source(
            "crabs, varied",
            list(augmented_variants(crabs, _VARIANTS, work / "varied")),
            most_crops=4500,
            weights=(0.7, 0.5),
            least_stray_score=0.3,
            every_crab=True,
        ),
        source("litter", littered, most_crops=1500, most_strays=3, least_stray_score=0.3),
        source("scenes", data.scenes, most_crops=5500, weights=(0.3, 0.15), most_strays=2),
        source("bottoms", [*bottoms, *augmented_variants(bottoms, 1, work / "varied")], most_crops=2000, most_strays=2),
        source(
            "no crabs, varied",
            list(augmented_variants(empty, 3, work / "varied")),
            most_crops=2200,
            least_stray_score=0.15,
        ),
        source("photographs", photographs, most_crops=1100, every_crab=True),
        source("pondsim", data.simulated, most_crops=1800, weights=(0.2, 0.1), most_strays=2),
    ]


def with_tokens(
    detector: Detector, vit: Backend, source: VerifierSource, work: Path, progress: Progress
) -> list[VerifierPicture]:
    """Propose boxes in a source's pictures, with DINOv2's tokens as each box's features.

    A box's tokens take a tenth of a second and 110 kB, and are kept in `work`.
    """
    path = work / "tokens" / f"{source.name}.pickle"
    if path.exists():
        return list(pickle.loads(path.read_bytes()))
    rng = np.random.default_rng(0)
    proposals = []
    crops = 0
    for index in rng.permutation(len(source.samples)):
        sample = source.samples[index]
        bgr = read_image(sample.path)
        boxes = shortlisted(detector.stream()(bgr), _LIKELY_SCORE)
        boxes = source.chosen(boxes, sample.xyxy * (size_of(bgr) * 2), rng)
        tokens = [vit.infer(square_crop(bgr, xyxy, CROP_PX, CONTEXT)[None]) for xyxy in boxes.xyxy]
        proposals.append(
            ScoredProposals(sample, size_of(bgr), boxes, np.array(tokens, np.float16).reshape(-1, *TOKENS_SHAPE))
        )
        crops += len(boxes)
        progress(
            f"Looking at {source.name}", min(1, max(len(proposals) / len(source.samples), crops / source.most_crops))
        )
        if crops >= source.most_crops:
            break
    pictures = [VerifierPicture(each, source) for each in proposals]
    write_bytes(path, pickle.dumps(pictures))
    return pictures


def _crabs_on_other_bottoms(
    data: StarterData, underwater: list[Sample], bottoms: list[Sample], work: Path, progress: Progress
) -> list[Sample]:
    """Paste underwater crabs on other bottoms. A scene holds one fold's crabs, and is given a domain of that fold."""
    folds = folds_of(underwater)
    samples = []
    raw = PreparedCache(Enhancement.named("none"), INPUT_SIZE_PX, work / "prepared")
    decoys = [each for each in data.cutouts if each.items[0].class_id == DECOY]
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


def augmented_variants(samples: list[Sample], variants: int, folder: Path) -> Iterator[Sample]:
    """Yield variants of each picture: mirrored, turned by right angles, shrunk and seen through a pond's water."""
    for index, sample in enumerate(samples):
        for variant in range(1, variants + 1):
            rng = np.random.default_rng([index, variant])
            path = folder / f"{sample.path.stem}_{variant}.jpg"
            flip_x, flip_y, transposed = rng.random(3) < (0.5, 0.35, 0.3)
            if not path.exists():
                bgr = fit(read_image(sample.path), INPUT_SIZE_PX)
                if flip_y:
                    bgr = bgr[::-1]
                if flip_x:
                    bgr = bgr[:, ::-1]
                if transposed:
                    bgr = bgr.transpose(1, 0, 2)
                bgr = np.ascontiguousarray(bgr)
                if rng.random() < 0.4:
                    bgr = in_pond_water(bgr, rng)
                scale = rng.uniform(0.6, 1)
                small = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                write_bytes(path, encode(small, ".jpg", int(rng.integers(55, 95))))
            corners = np.abs(np.array([flip_x, flip_y]) - sample.xyxy.reshape(-1, 2, 2))
            boxes = np.sort(corners[..., ::-1] if transposed else corners, axis=1).reshape(-1, 4)
            yield replace(sample, path=path, labels=[Label(0, tuple(box)) for box in boxes.tolist()])
