"""The pictures and videos that a command is pointed at."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_overwrite
from crabcore.progress import Progress
from crabcore.translation import tr
from edge.media.images import IMAGE_SUFFIXES, find_files, is_image, read_image, write_image
from edge.media.video import VIDEO_SUFFIXES, Video, video_writer


@dataclass(frozen=True)
class MediaInput:
    path: Path
    name: Path
    """Within the folder that was given."""

    @property
    def output_name(self) -> Path:
        return self.name.with_suffix(".png" if is_image(self.path) else ".mp4")


def find_inputs(source: Path, out: Path | None) -> list[MediaInput]:
    """A file, or all in and below a folder. Refuses outputs that would overwrite an input or each other."""
    if source.is_dir():
        paths = find_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        if out and source.resolve() in out.resolve().parents:  # earlier results are not input
            paths = [path for path in paths if out.resolve() not in path.resolve().parents]
        if not paths:
            raise CrabmapError(Code.MEDIA_UNREADABLE, tr("there are no pictures or videos in {source}", source=source))
        inputs = [MediaInput(path, path.relative_to(source)) for path in paths]
    else:
        inputs = [MediaInput(source, Path(source.name))]
    if out:
        taken: dict[Path, MediaInput] = {}
        for item in inputs:
            refuse_overwrite(out / item.output_name, item.path)
            if (other := taken.setdefault(item.output_name, item)) is not item:
                raise CrabmapError(
                    Code.MEDIA_UNREADABLE,
                    tr(
                        "{name} and {name2} would both become {output_name}; rename one",
                        name=other.name,
                        name2=item.name,
                        output_name=item.output_name,
                    ),
                )
    return inputs


class MediaClip:
    """A picture or a video, as a run of frames that can be written back in the same form."""

    def __init__(self, item: MediaInput) -> None:
        self.item = item
        self.video = None if is_image(item.path) else Video(item.path)

    def frames(self, progress: Progress) -> Iterator[tuple[float, np.ndarray]]:
        if self.video is None:
            yield 0.0, read_image(self.item.path)
            return
        for time_s, bgr in self.video.frames():
            progress(tr("This video"), time_s / self.video.duration_s)
            yield time_s, bgr

    def write(self, folder: Path, frames: Iterator[np.ndarray]) -> None:
        path = folder / self.item.output_name
        if self.video is None:
            (picture,) = frames
            write_image(path, picture)
            return
        with video_writer(path, self.video.fps) as write:
            for bgr in frames:
                write(bgr)


def sampled_frames(source: Path, every_s: float, progress: Progress) -> Iterator[np.ndarray]:
    """Every picture, and from each video a frame now and then."""
    inputs = find_inputs(source, None)
    for done, item in enumerate(inputs):
        progress(tr("Reading"), done / len(inputs))
        for _, frames in groupby(MediaClip(item).frames(progress), lambda frame: frame[0] // every_s):
            yield next(frames)[1]
