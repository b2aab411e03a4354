"""What the starter learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.detect.detector import Detector
from edge.detect.model_file import INPUT_SIZE_PX, load_model
from edge.enhance import Enhancement
from trainer.data.augment import TileMix, TileSource
from trainer.data.dataset import read_dataset, renumbered
from trainer.data.paste import DECOY, Cutouts, decoy_patches, masked_cutouts
from trainer.data.prepare import PreparedCache
from trainer.data.samples import Sample
from trainer.starter.cutouts import drawn_cutouts, segmented_cutouts
from trainer.starter.drawn import drawn_crab, drawn_other
from trainer.starter.scenes import composed_samples
from trainer.starter.simulated import bare_mud, simulated_samples
from trainer.starter.teacher import best_boxes, boxed_by_owl_vit

# Seeds below a million are left for tests and users, as ponds that the model has never seen.
FIRST_TRAINING_SEED = 1_000_000
FIRST_THRESHOLD_SEED = 2_000_000
FRAMES_PER_POND = 30
UNDERWATER_SETS = ("crabs-seabed", "crabs-rov")
_DRAWINGS_PER_POND = 25
_SCENES_PER_POND = 50
_PASTED_SIDES_PX = (32, 560)


@dataclass(frozen=True)
class StarterDataSettings:
    """The settings of a starter's training data."""

    enhancement: str = "two-step"
    ponds: int = 100
    """How many are simulated. The drawings and the composed scenes grow with it."""
    other_animals: bool = True
    """Whether the prawns and the urchins are seen, as bottoms with no crab."""


@dataclass(frozen=True)
class StarterData:
    """A starter's labelled frames by kind, and the cut-outs to paste on them."""

    underwater: list[Sample]
    bottoms: list[Sample]
    photographs: list[Sample]
    scenes: list[Sample]
    simulated: list[Sample]
    cutouts: list[Cutouts]

    def mix(self, enhancement: str, work: Path) -> TileMix:
        crabs = [sample for sample in self.underwater if sample.labels]
        empty = [sample for sample in self.underwater if not sample.labels]
        sources = [
            TileSource("real frames with crabs", crabs, 0.17, scales=(0.45, 1.9), waters=4, pastes=0.4),
            TileSource("real frames without crabs", empty, 0.21, scales=(0.6, 1.6), waters=1, pastes=1.8),
            TileSource("real bottoms", self.bottoms, 0.08, scales=(0.6, 1.4), waters=0, pastes=1.5),
            TileSource("photographs of crabs", self.photographs, 0.05, scales=(0.25, 1.0), waters=1, pastes=0),
            TileSource("composed scenes", self.scenes, 0.27, scales=(0.8, 1.25), waters=0, pastes=0.5),
            TileSource("pondsim", self.simulated, 0.22, scales=(0.65, 1.3), waters=0, pastes=0.7),
        ]
        prepared = PreparedCache(Enhancement.named(enhancement), INPUT_SIZE_PX, work / "prepared")
        return TileMix(prepared, [each for each in sources if each.samples], self.cutouts)


def real_frames(paths: list[Path]) -> list[Sample]:
    """The training pictures of these data sets, with only their crabs labelled."""
    frames = []
    for dataset in map(read_dataset, paths):
        own = renumbered(dataset.for_training(), dataset.classes, ["crab"])
        if not any(sample.labels for sample in own):
            raise CrabmapError(Code.DATASET_INVALID, f"{dataset.path} has no boxes of a class named crab")
        frames += [sample for sample in own if not sample.crowds]
    return frames


def gather(
    underwater: list[Sample],
    public: Path | None,
    settings: StarterDataSettings,
    work: Path,
    progress: Progress = silent,
) -> StarterData:
    """Read, render and compose a starter's training data.

    `underwater` are real frames, with and without crabs. `public` holds the other public data sets.
    """
    ponds = settings.ponds
    empty = [sample for sample in underwater if not sample.labels]
    seeds = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + ponds)
    simulated = simulated_samples(seeds, FRAMES_PER_POND, work / "frames", progress=progress)
    count = _DRAWINGS_PER_POND * ponds
    folder = work / "drawn"
    cutouts = [
        Cutouts("drawn crabs", drawn_cutouts(drawn_crab, count, 0, folder, progress), 0.25),
        Cutouts("drawn look-alikes", drawn_cutouts(drawn_other, count * 3 // 8, DECOY, folder, progress), 0.08),
    ]
    bottoms: list[list[Sample]] = [[]]
    photographs: list[Sample] = []
    if public:
        bottoms = [_train(public / "bottom-silt"), _train(public / "weed")]
        if settings.other_animals:
            names = ("prawn-ponds", "urchins-voc", "green-water")
            bottoms.append([each.as_background() for name in names for each in _train(public / name)[::3]])
        photographs, photographed = _photographs(public, work, progress)
        cutouts += [*photographed, _mistakes(empty, work, progress)]
    if real := [*empty, *(sample for kind in bottoms for sample in kind)]:
        cutouts.append(Cutouts("patches of bottom", decoy_patches(real, 3000, np.random.default_rng(0)), 0.05))

    # No underwater crab is in a scene, so that a verifier which learns from the scenes can be scored on those crabs.
    grounds = [kind for kind in (empty, empty, empty, *bottoms, bare_mud(ponds, work / "frames")) if kind]
    raw = PreparedCache(Enhancement.named("none"), INPUT_SIZE_PX, work / "prepared")
    cutouts = [each for each in cutouts if each.items]
    scenes = composed_samples(_SCENES_PER_POND * ponds, grounds, cutouts, raw, work / "scenes", progress)

    cutouts += underwater_cutouts(underwater, bool(public), work, progress)
    pasted = [replace(each, sides_px=_PASTED_SIDES_PX, cast=0.1, reliefs=(0.6, 1.7)) for each in cutouts if each.items]
    # The silt and the weed are few, and are what a pond looks like.
    largest = max(map(len, bottoms))
    balanced = []
    for kind in bottoms:
        if kind:
            balanced += kind * max(1, largest // len(kind) // 2)
    return StarterData(underwater, balanced, photographs, scenes, simulated, pasted)


def underwater_cutouts(frames: list[Sample], segment: bool, work: Path, progress: Progress) -> list[Cutouts]:
    """Cut out the crabs of real frames. With `segment`, SAM 2 is downloaded for those that have only a box."""
    cutouts = [Cutouts("underwater crabs, by their masks", masked_cutouts(frames), 0.07)]
    if segment:
        boxed = [sample for sample in frames if sample.labels and not sample.labels[0].outline]
        cut = segmented_cutouts(boxed, work / "segmented" / "underwater", progress)
        cutouts.append(Cutouts("underwater crabs, by SAM 2", cut, 0.14))
    return cutouts


def _photographs(public: Path, work: Path, progress: Progress) -> tuple[list[Sample], list[Cutouts]]:
    """Crabs that are mostly out of water: as whole pictures, and cut out."""
    masked = _train(public / "crabs-masked")
    mitten = _train(public / "crabs-mitten")
    photos = boxed_by_owl_vit(_train(public / "crabs-photos"), work / "boxes" / "crabs-photos", progress)
    cutouts = [Cutouts("crabs-masked", masked_cutouts(masked), 0.18)]
    for name, samples, weight in (("crabs-photos", photos, 0.17), ("crabs-mitten", mitten, 0.05)):
        cutouts.append(Cutouts(name, segmented_cutouts(samples, work / "segmented" / name, progress), weight))
    return masked + mitten + photos, cutouts


def _mistakes(empty: list[Sample], work: Path, progress: Progress) -> Cutouts:
    """Hard negatives: brittle stars, fish and rubbish that a starter takes for crabs."""
    detector = Detector(load_model("full"), 0.1)
    wrong = best_boxes(empty, lambda: lambda bgr: detector.stream()(bgr), DECOY, work / "boxes" / "mistakes", progress)
    return Cutouts("mistaken for crabs", segmented_cutouts(wrong, work / "segmented" / "mistakes", progress), 0.14)


def _train(path: Path) -> list[Sample]:
    return read_dataset(path).for_training()
