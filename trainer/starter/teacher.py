"""Soft labels from OWL-ViT."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from crabcore.files import write_text
from crabcore.progress import Progress
from edge.detect.detections import box_iou
from edge.detect.letterbox import size_of
from edge.media.images import read_image
from trainer.data.samples import Label, Sample
from trainer.label.prelabel import OWL_VIT

_SIDE_PX = 480
_LEAST_SCORE = 0.12
_SURE_SCORE = 0.3
"""OWL-ViT's scores are low throughout: a plain crab gets about this."""


def with_soft_labels(samples: list[Sample], cache: Path, progress: Progress) -> list[Sample]:
    """Add the teacher's boxes where no label is, each as certain as the teacher was."""
    from trainer.label.open_vocabulary import OpenVocabulary

    teacher, taught = None, []
    for count, sample in enumerate(samples, 1):
        kept = cache / f"{sample.path.name}.json"
        if not kept.exists():
            teacher = teacher or OpenVocabulary(OWL_VIT, ["crab"], 0.02, _SIDE_PX)
            found = teacher(picture := read_image(sample.path))
            write_text(kept, json.dumps(np.column_stack([found.xyxy / (size_of(picture) * 2), found.scores]).tolist()))
        soft = [
            Label(0, (left, top, right, bottom), certainty=min(1, score / _SURE_SCORE))
            for left, top, right, bottom, score in json.loads(kept.read_text())
            if score >= _LEAST_SCORE and not box_iou(np.array([[left, top, right, bottom]]), sample.xyxy).any()
        ]
        taught.append(replace(sample, labels=sample.labels + soft))
        progress("Asking the teacher", count / len(samples))
    return taught
