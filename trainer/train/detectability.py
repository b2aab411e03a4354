"""Giving a trained model its own chance of detection."""

from collections.abc import Iterator, Sequence

import numpy as np

from crabcore.errors import CrabmapError
from crabcore.progress import Progress, silent
from edge.count.detectability import Labelled, calibrated
from edge.detect.detector import Detector
from edge.detect.model_file import Detectability, ModelFile
from edge.media.images import read_image
from edge.media.letterbox import size_of
from trainer.data.samples import Sample, clear_of_edge


def detectability_on(
    model: ModelFile, samples: Sequence[Sample], most_crabs: int, progress: Progress = silent
) -> Detectability | None:
    """Calibrate a model's chance of detection on pictures that it has not learned from.

    Returns None if they show too little, or it has no class to count.
    """
    detector = Detector(model)
    try:
        crab_id = detector.model.crab_class_id()
    except CrabmapError:
        return None

    def pictures() -> Iterator[Labelled]:
        crabs = 0
        for index in np.random.default_rng(0).permutation(len(samples)):
            xyxy = samples[index].xyxy[samples[index].class_ids == crab_id]
            # A track is judged on a whole view, so a crab that the edge cuts says nothing of a count.
            xyxy = xyxy[clear_of_edge(xyxy)][: most_crabs - crabs]
            if len(xyxy):
                bgr = read_image(samples[index].path)
                yield bgr, xyxy * (size_of(bgr) * 2)
                crabs += len(xyxy)
                progress("Calibrating the chance of detection", crabs / most_crabs)

    return calibrated(detector, pictures())
