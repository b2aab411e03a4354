"""`crabmap synthesise`: each clear picture in each water, scored against the real one where that is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled, staged_folder
from crabcore.progress import Progress, silent
from edge.enhance.methods.pixels import to_bytes, to_float
from edge.enhance.network import SYNTHESISERS, LearnedMethodFile, load_network_file, run_network
from edge.media.images import read_image, write_image
from edge.media.letterbox import size_of
from pondsim.jerlov import LEFT_PER_M_BGR, under_water
from trainer.data import physical_water
from trainer.data.duplicates import digest
from trainer.data.pairs import partners, pictures_of, read_partner
from trainer.research.quality.measure import FULL_REFERENCE, QualityRow
from trainer.research.quality.report import write_rows

CLEAR = "clear"


@dataclass(frozen=True)
class SynthesisResult:
    """A summary of the pictures that were synthesised, with their scores against the real ones."""

    count: int
    names: list[str]
    rows: list[QualityRow]
    notes: list[str]


def with_range(picture: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """Stack a picture and its range, as every synthesising network takes them."""
    return np.dstack([picture, range_m]).astype(np.float32)


def synthesise(
    source: Path,
    out: Path,
    waters: Sequence[str] = (),
    models: Sequence[Path] = (),
    ranges: Path | None = None,
    real: Path | None = None,
    depth_m: float = physical_water.DEPTH_M,
    progress: Progress = silent,
) -> SynthesisResult:
    """Write each picture under each water and model. With neither waters nor models, it takes all ten waters."""
    refuse_filled(out)
    pictures = pictures_of(source)
    synthesisers = _synthesisers(waters, models)
    paths = list(pictures.values())
    outputs = [Path(name).with_suffix(".png") for name in pictures]
    if len(set(outputs)) < len(outputs):
        raise CrabmapError(Code.DATASET_INVALID, f"two pictures in {source} differ only in their format; rename one")
    range_paths = partners(paths, ranges, physical_water.RANGE_SUFFIXES) if ranges else None
    real_paths = partners(paths, real) if real else None
    rows = []
    with staged_folder(out) as scratch:
        for index, (file, path) in enumerate(pictures.items()):
            bgr = read_image(path)
            range_m = (
                physical_water.read_range_m(range_paths[index], size_of(bgr))
                if range_paths
                else physical_water.estimated_range_m(bgr)
            )
            made = {
                name: _synthesise_one(synthesiser, to_float(bgr), range_m, depth_m)
                for name, synthesiser in synthesisers.items()
            }
            for name, result in made.items():
                write_image(scratch / name / outputs[index], result)
            if real_paths:
                truth = read_partner(real_paths[index], bgr)
                for name, result in ({CLEAR: bgr} | made).items():
                    rows.append(
                        QualityRow(
                            file, name, {key: metric(result, truth) for key, metric in FULL_REFERENCE.items()}, None
                        )
                    )
            progress("Synthesising", (index + 1) / len(paths))
        if rows:
            write_rows(scratch / "scores.csv", rows)
    digests = [digest(path) for path in real_paths or []]
    seen = {
        name: sum(each in synthesiser.info.seen for each in digests)
        for name, synthesiser in synthesisers.items()
        if not isinstance(synthesiser, str)
    }
    notes = [
        f"{name} was trained on {count} of these pictures, which flatters it." for name, count in seen.items() if count
    ]
    return SynthesisResult(len(paths), list(synthesisers), rows, notes)


def _synthesisers(waters: Sequence[str], models: Sequence[Path]) -> dict[str, str | LearnedMethodFile]:
    """By the name of their folder."""
    synthesisers: dict[str, str | LearnedMethodFile] = {}
    for water in waters or ([] if models else ["all"]):
        name = water.strip().upper().removesuffix("C")
        if name not in (*LEFT_PER_M_BGR, "ALL"):
            raise CrabmapError(
                Code.OPTION_INVALID,
                f"there is no Jerlov water {water!r}; choose from {', '.join(LEFT_PER_M_BGR)} and all",
            )
        synthesisers |= {f"jerlov-{each}": each for each in (LEFT_PER_M_BGR if name == "ALL" else [name])}
    for path in models:
        if path.stem in (*synthesisers, CLEAR):
            raise CrabmapError(Code.OPTION_INVALID, f"the name {path.stem} is taken; rename {path}")
        synthesisers[path.stem] = load_network_file(path, SYNTHESISERS)
    return synthesisers


def _synthesise_one(
    synthesiser: str | LearnedMethodFile, clear: np.ndarray, range_m: np.ndarray, depth_m: float
) -> np.ndarray:
    if isinstance(synthesiser, str):
        return to_bytes(under_water(clear, range_m, synthesiser, depth_m))
    return to_bytes(run_network(synthesiser.content, with_range(clear, range_m)))
