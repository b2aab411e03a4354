"""What the starter learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.detect.model_file import INPUT_SIZE_PX
from edge.enhance import Enhancement
from trainer.data.augment import Mix, Source
from trainer.data.dataset import read_dataset, renumbered
from trainer.data.paste import DECOY, Cutouts, decoy_patches, masked_cutouts
from trainer.data.prepare import Prepared
from trainer.data.samples import Sample
from trainer.starter.cutouts import drawn_cutouts, grabbed_cutouts
from trainer.starter.drawn import drawn_crab, drawn_other
from trainer.starter.simulated import bare_mud, simulated_samples
from trainer.starter.teacher import with_soft_labels

# Seeds below a million are left for tests and users, as ponds that the model has never seen.
FIRST_TRAINING_SEED = 1_000_000
FIRST_THRESHOLD_SEED = 2_000_000
FRAMES_PER_POND = 30
GENTLE_TWO_STEP = {"max_dark": 0.35, "base_window": 0.004}
"""The look that pleases the eye burns out pale crabs, turns grit into clutter and smears a red leg's colour."""
_DRAWINGS_PER_POND = 25
_PASTED_SIDES_PX = (48, 560)
_POND_SIDES_PX = (42, 170)
"""Crabs of 10 to 20 cm, from 0.5 to 1 m above them."""
_ON_MUD = {"drawn crabs": 0.22, "crabs-closeup, cut out": 0.3, "drawn look-alikes": 0.08, "patches of bottom": 0.03}


@dataclass(frozen=True)
class Ingredients:
    """Each can be left out, to measure what it brings."""

    enhancement: str = "two-step@1"
    gentle: bool = True
    ponds: int = 160
    simulated: bool = True
    drawn: bool = True
    pasted: bool = True
    closeups: bool = True
    negatives: bool = True
    soft_labels: bool = False
    mud: bool = True


def real_frames(paths: list[Path]) -> list[Sample]:
    """The training pictures of these data sets, with only their crabs labelled."""
    frames = []
    for dataset in map(read_dataset, paths):
        own = renumbered(dataset.for_training(), dataset.classes, ["crab"])
        if not any(sample.labels for sample in own):
            raise CrabmapError(f"{dataset.path} has no boxes of a class named crab")
        frames += [sample for sample in own if not sample.crowds]
    return frames


def starter_mix(
    crabs: list[Sample], public: Path | None, ingredients: Ingredients, work: Path, progress: Progress = silent
) -> Mix:
    """`crabs` are real underwater frames, with and without crabs. `public` holds the other public data sets."""
    if ingredients.soft_labels:
        crabs = with_soft_labels(crabs, work / "teacher", progress)
    sources = [
        Source("real frames with crabs", [s for s in crabs if s.labels], 0.10, scales=(0.5, 1.8), pastes=0.5),
        Source("real frames without crabs", [s for s in crabs if not s.labels], 0.42, scales=(0.6, 1.6), pastes=1.8),
    ]
    cutouts = []
    if ingredients.simulated:
        seeds = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + ingredients.ponds)
        ponds = simulated_samples(seeds, FRAMES_PER_POND, work / "frames", progress=progress)
        sources.append(Source("pondsim", ponds, 0.3, scales=(0.75, 1.3), waters=0, pastes=0.7))
    if ingredients.drawn:
        count, folder = _DRAWINGS_PER_POND * ingredients.ponds, work / "cutouts"
        others = drawn_cutouts(drawn_other, count * 3 // 8, DECOY, folder, progress)
        cutouts.append(
            Cutouts("drawn crabs", drawn_cutouts(drawn_crab, count, 0, folder, progress), 0.58, _PASTED_SIDES_PX)
        )
        cutouts.append(Cutouts("drawn look-alikes", others, 0.14, _PASTED_SIDES_PX))
    if ingredients.pasted:
        # Masks of small crabs are too coarse to enlarge.
        large = [cutout for cutout in masked_cutouts(crabs) if cutout.label.xyxy[2] - cutout.label.xyxy[0] > 0.15]
        cutouts.append(Cutouts("real crabs by their masks", large, 0.12, _PASTED_SIDES_PX))
    if public and ingredients.negatives:
        prawns = _backgrounds(public / "prawn-ponds")
        reef = _backgrounds(public / "urchins-voc") + _backgrounds(public / "green-water")
        sources.append(Source("prawn-ponds, as background", prawns, 0.06, (0.5, 1.3), waters=0, pastes=1.5))
        sources.append(Source("urchins-voc and green-water, as background", reef, 0.06, waters=0, pastes=1.5))
    if public and ingredients.closeups:
        closeups = read_dataset(public / "crabs-closeup").for_training()
        # Their own boxes are uneven, and many show no whole crab. Every second one is enough, as many repeat.
        closeups = with_soft_labels([s.as_background() for s in closeups[::2]], work / "teacher", progress)
        closeups = [replace(s, model_labelled=True) for s in closeups if s.labels]
        if ingredients.pasted:
            grabbed = grabbed_cutouts(closeups, work / "grabbed", progress)
            cutouts.append(Cutouts("crabs-closeup, cut out", grabbed, 0.05, (90, 560)))
        sources.append(Source("crabs-closeup", closeups, 0.05, scales=(0.4, 1.2), waters=1, pastes=0))

    sources = [source for source in sources if source.samples]
    real = [sample for source in sources if source.name != "pondsim" for sample in source.samples]
    if cutouts and real:
        patches = decoy_patches(real, 3000, np.random.default_rng(0))
        cutouts.append(Cutouts("patches of bottom", patches, 0.11, _PASTED_SIDES_PX))
    if ingredients.mud:
        sources += _on_mud(crabs, sources, cutouts, ingredients.ponds, work)
    enhancement = Enhancement.named(ingredients.enhancement)
    if ingredients.gentle:
        enhancement = replace(enhancement, parameters=enhancement.parameters | GENTLE_TWO_STEP)
    prepared = Prepared(enhancement, INPUT_SIZE_PX, work / "prepared")
    return Mix(prepared, sources, [each for each in cutouts if each.items])


def _on_mud(crabs: list[Sample], sources: list[Source], cutouts: list[Cutouts], count: int, work: Path) -> list[Source]:
    """Real crabs as the boat would meet them. Without these, the only crab on mud is the simulator's own."""
    pasted = [replace(each, weight=_ON_MUD[each.name]) for each in cutouts if each.name in _ON_MUD]
    pasted.append(Cutouts("real crabs by their masks", masked_cutouts(crabs), 0.37))
    pasted = [replace(each, sides_px=_POND_SIDES_PX, cast=0.17, reliefs=(0.4, 1.2)) for each in pasted if each.items]
    mud = Source("bare mud", bare_mud(count, work / "frames"), 0.07, waters=1, pastes=1.5, cutouts=pasted)
    ponds = [source for source in sources if source.name == "pondsim"]
    return [
        mud,
        *(replace(each, name="pondsim, with real crabs", weight=0.13, pastes=1.8, cutouts=pasted) for each in ponds),
    ]


def _backgrounds(path: Path) -> list[Sample]:
    return [sample.as_background() for sample in read_dataset(path).for_training()]
