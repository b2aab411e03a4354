"""`crabmap anchors`: how well three sets of anchors fit a data set's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.ticker import NullFormatter, ScalarFormatter

from edge.detect.model_file import INPUT_SIZE_PX
from edge.media.images import read_header
from trainer.data.anchors import COCO_ANCHORS_PX, best_possible_recall, kmeans_anchors, mean_iou
from trainer.data.dataset import read_dataset
from trainer.plots import chart, png

STARTS = 20
_MOST_BOXES = 20_000


@dataclass(frozen=True)
class AnchorSet:
    """A set of anchors, and how well it fits a data set's boxes."""

    name: str
    anchors_px: np.ndarray
    """From the best start."""
    mean_iou: float
    best_possible_recall: float
    start_ious: list[float]
    """The mean IoU from each start. Seeding matters in how seldom a start is bad."""


def box_sizes_px(datasets: Sequence[Path]) -> np.ndarray:
    """Return the width and height of the training boxes, at the size that the network sees them."""
    sizes = [np.empty((0, 2))]
    samples = [sample for path in datasets for sample in read_dataset(path).for_training() if sample.labels]
    for sample in samples:
        size_px = np.array(read_header(sample.path)[0])
        sizes.append((sample.xyxy[:, 2:] - sample.xyxy[:, :2]) * size_px * (INPUT_SIZE_PX / size_px).min())
    all_sizes = np.vstack(sizes)
    return all_sizes[:: len(all_sizes) // _MOST_BOXES + 1]


def anchor_sets(sizes_px: np.ndarray) -> list[AnchorSet]:
    def scored(name: str, starts: list[np.ndarray]) -> AnchorSet:
        ious = [mean_iou(sizes_px, anchors_px) for anchors_px in starts]
        best = starts[int(np.argmax(ious))]
        return AnchorSet(name, best, max(ious), best_possible_recall(sizes_px, best), ious)

    def clustered(init: Literal["k-means++", "random"]) -> list[np.ndarray]:
        return [kmeans_anchors(sizes_px, seed=seed, init=init, tries=1) for seed in range(STARTS)]

    return [
        scored("K-means++", clustered("k-means++")),
        scored("K-means", clustered("random")),
        scored("COCO", [COCO_ANCHORS_PX]),
    ]


def as_text(sets: list[AnchorSet]) -> str:
    lines = [f"{'Anchors':<11}{'Mean IoU':<10}{'Worst start':<13}{'Best possible recall':<22}Width x height in pixels"]
    for each in sets:
        worst = f"{min(each.start_ious):.3f}" if len(each.start_ious) > 1 else ""
        sizes = " ".join(f"{width:.0f}x{height:.0f}" for width, height in each.anchors_px)
        lines.append(f"{each.name:<11}{each.mean_iou:<10.3f}{worst:<13}{each.best_possible_recall:<22.3f}{sizes}")
    return "\n".join(lines)


def as_png(sizes_px: np.ndarray, sets: list[AnchorSet]) -> bytes:
    figure, (axes,) = chart(size_in=(6.5, 6))
    axes.scatter(
        sizes_px[:, 0], sizes_px[:, 1], s=7, color="0.6", alpha=0.5, linewidths=0, label=f"{len(sizes_px)} boxes"
    )
    for each, marker in zip(sets, "oxs", strict=True):
        label = f"{each.name}: mean IoU {each.mean_iou:.3f}"
        axes.plot(*each.anchors_px.T, marker, markersize=10, fillstyle="none", markeredgewidth=2, label=label)
    axes.set(xlabel="Width in pixels", ylabel="Height in pixels")
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        set_scale("log", base=2)
        axis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.legend(loc="upper left")
    return png(figure)
