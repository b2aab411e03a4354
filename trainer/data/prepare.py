"""Fitting and enhancing pictures once, ahead of training, exactly as the boat does."""

import hashlib
from dataclasses import replace
from pathlib import Path

from crabcore.files import atomic_path
from crabcore.progress import Progress, silent
from edge.detect.letterbox import fit
from edge.enhance import Enhancement
from edge.media.images import read_image, write_image
from trainer.data.samples import Sample


def prepare(
    samples: list[Sample],
    enhancement: Enhancement,
    size_px: tuple[int, int],
    cache: Path,
    progress: Progress = silent,
) -> list[Sample]:
    """The same samples, pointing at prepared pictures in `cache`. A changed picture or method is prepared anew."""
    prepared = []
    for count, sample in enumerate(samples, 1):
        key = hashlib.sha256(repr((enhancement, size_px)).encode() + sample.path.read_bytes()).hexdigest()
        path = cache / f"{key[:24]}.jpg"
        if not path.exists():
            with atomic_path(path) as scratch:
                write_image(scratch, enhancement.build()(fit(read_image(sample.path), size_px)))
        prepared.append(replace(sample, path=path))
        progress("Enhancing", count / len(samples))
    return prepared
