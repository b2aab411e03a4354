"""Boxes from other models: OWL-ViT's round crabs, and a detector's round what it mistakes for one."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from crabcore.files import write_text
from crabcore.progress import Progress
from edge.detect.detections import Find
from edge.media.images import read_image
from edge.media.letterbox import size_of
from trainer.data.samples import Label, Sample
from trainer.label.prelabel import OWL_VIT

_SIDE_PX = 320
_LEAST_SCORE = 0.02
"""On so few pixels OWL-ViT's scores are low throughout: a plain crab gets about 0.1."""


def boxed_by_owl_vit(samples: list[Sample], folder: Path, progress: Progress) -> list[Sample]:
    """The photographs in which it finds a crab, each with its best box."""
    from trainer.label.open_vocabulary import OpenVocabulary

    return best_boxes(samples, lambda: OpenVocabulary(OWL_VIT, ["crab"], _LEAST_SCORE, _SIDE_PX), 0, folder, progress)


def best_boxes(
    samples: list[Sample], new_finder: Callable[[], Find], class_id: int, folder: Path, progress: Progress
) -> list[Sample]:
    """The pictures in which it finds something, each with its best box alone. Answers are kept in `folder`."""
    finder = cache(new_finder)
    boxed = []
    for count, sample in enumerate(samples, 1):
        kept = folder / f"{sample.path.name}.json"
        if not kept.exists():
            picture = read_image(sample.path)
            found = finder()(picture)
            write_text(kept, json.dumps(np.column_stack([found.xyxy / (size_of(picture) * 2), found.scores]).tolist()))
        for left, top, right, bottom, _ in json.loads(kept.read_text())[:1]:
            boxed.append(replace(sample, labels=[Label(class_id, (left, top, right, bottom))], model_labelled=True))
        progress("Boxing", count / len(samples))
    return boxed
