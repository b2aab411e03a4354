"""Enhancing pictures and videos on disk."""

from pathlib import Path

import cv2
import numpy as np

from crabcore.files import staged_folder
from crabcore.progress import Progress, silent
from crabcore.translation import tr
from edge.enhance import Enhancement
from edge.media.images import write_image
from edge.media.inputs import MediaClip, find_inputs
from edge.media.letterbox import fit

_PANEL_PX = (640, 480)
_PANELS_PER_ROW = 3


def enhance_files(source: Path, out: Path, method: str, sheets: bool = False, progress: Progress = silent) -> int:
    """Enhance every input into `out`, and return how many there were. If one cannot be read, nothing is written."""
    enhancement = Enhancement.named(method)
    inputs = find_inputs(source, out)
    with staged_folder(out) as scratch:
        for count, item in enumerate(inputs, 1):
            clip = MediaClip(item)
            enhance = enhancement.build_fast() if clip.video else enhancement.build()
            clip.write(scratch, ((time_s, enhance(bgr)) for time_s, bgr in clip.frames(progress)))
            if sheets:
                _, first = next(clip.frames(silent))
                stages = {"raw": first, **enhancement.build().stages(first)}
                write_image(scratch / "sheets" / item.name.with_name(f"{item.name.name}.png"), sheet(stages))
            progress(tr("Enhancing"), count / len(inputs))
    return len(inputs)


def sheet(pictures: dict[str, np.ndarray]) -> np.ndarray:
    """The pictures side by side, each under its name."""
    panels = []
    for name, picture in pictures.items():
        panel = cv2.copyMakeBorder(fit(picture, _PANEL_PX), 34, 4, 4, 4, cv2.BORDER_CONSTANT, value=[255] * 3)
        panels.append(cv2.putText(panel, name, (6, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 1, cv2.LINE_AA))
    columns = min(_PANELS_PER_ROW, len(panels))
    while len(panels) % columns:
        panels.append(np.full_like(panels[0], 255))
    return np.vstack([np.hstack(panels[start : start + columns]) for start in range(0, len(panels), columns)])
