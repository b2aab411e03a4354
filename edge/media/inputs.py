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
from edge.media.video import VIDEO_SUFFIXES, Video, phone_video_writer


@dataclass(frozen=True)
class MediaInput:
    """One picture or video that a command is to read."""

    path: Path
    name: Path
    """Its path within the folder that was given."""

    @property
    def output_name(self) -> Path:
        return self.name.with_suffix(".png" if is_image(self.path) else ".mp4")


def find_inputs(source: Path, out: Path | None) -> list[MediaInput]:
    """List one file, or all in and below a folder. Refuse outputs that would overwrite an input or each other."""
    if source.is_dir():
        paths = find_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        if out and source.resolve() in out.resolve().parents:  # earlier results are not input
            paths = [path for path in paths if out.resolve() not in path.resolve().parents]
        if not paths:
            raise CrabmapError(Code.MEDIA_UNREADABLE, tr("there are no pictures or videos in {folder}", folder=source))
        inputs = [MediaInput(path, path.relative_to(source)) for path in paths]
    else:
        inputs = [MediaInput(source, Path(source.name))]
    if out:
        _refuse_clashes(inputs, out)
    return inputs


def _refuse_clashes(inputs: list[MediaInput], out: Path) -> None:
    by_output: dict[Path, MediaInput] = {}
    for item in inputs:
        refuse_overwrite(out / item.output_name, item.path)
        if item.output_name in by_output:
            message = tr(
                "{first} and {second} would both become {output}; rename one",
                first=by_output[item.output_name].name,
                second=item.name,
                output=item.output_name,
            )
            raise CrabmapError(Code.OUTPUT_REFUSED, message)
        by_output[item.output_name] = item


class MediaClip:
    """A picture or a video, as a run of frames that can be written back in the same form."""

    def __init__(self, item: MediaInput) -> None:
        self.item = item
        self.video = None if is_image(item.path) else Video(item.path, needs_time=False)

    def frames(self, progress: Progress) -> Iterator[tuple[float, np.ndarray]]:
        if self.video is None:
            yield 0.0, read_image(self.item.path)
            return
        for time_s, bgr in self.video.frames():
            progress(tr("This video"), time_s / self.video.duration_s)
            yield time_s, bgr

    def write(self, folder: Path, frames: Iterator[tuple[float, np.ndarray]]) -> None:
        """Write the frames, each with its time, under the input's name."""
        path = folder / self.item.output_name
        if self.video is None:
            ((_, picture),) = frames
            write_image(path, picture)
            return
        with phone_video_writer(path, self.video.fps) as write:
            for time_s, bgr in frames:
                write(bgr, time_s)


def sampled_frames(source: Path, every_s: float, progress: Progress) -> Iterator[np.ndarray]:
    """Yield every picture, and from each video one frame in every `every_s` seconds."""
    inputs = find_inputs(source, None)
    for done, item in enumerate(inputs):
        progress(tr("Reading"), done / len(inputs))
        frames = MediaClip(item).frames(progress)
        for _, period in groupby(frames, key=lambda frame: frame[0] // every_s):
            _, bgr = next(period)
            yield bgr
