"""Dividing the real train pictures by scene, for cross-validation."""

from trainer.data.samples import Sample

FOLDS = 4


def folds_of(samples: list[Sample]) -> dict[str, int]:
    """Each scene's fold. Scenes with crabs and scenes without are dealt out in turn, so each fold has both."""
    with_crabs = {sample.domain for sample in samples if sample.labels}
    kinds = (with_crabs, {sample.domain for sample in samples} - with_crabs)
    return {scene: index % FOLDS for kind in kinds for index, scene in enumerate(sorted(kind))}


def held_out(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Split into the pictures that a detector learns from and the first fold, whose scenes are then new to it."""
    folds = folds_of(samples)
    return [s for s in samples if folds[s.domain]], [s for s in samples if not folds[s.domain]]
