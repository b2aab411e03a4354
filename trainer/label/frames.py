"""`crabmap frames`: sharp, varied frames from videos, to be labelled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import refuse_filled, staged_folder
from crabcore.progress import Progress, silent
from edge.media.images import find_files, is_image, write_image
from edge.media.letterbox import fit
from edge.media.video import VIDEO_SUFFIXES, Video
from edge.recording.format import recordings_in
from edge.recording.read import RecordedCamera, Recording
from trainer.data.domains import write_domains
from trainer.data.duplicates import NEAR_DUPLICATE, signature

_WINDOW_S = 0.3
_LEAST_LUMA = 12
_LEAST_SHARPNESS = 0.5
"""As a share of the upper quartile of its video."""
_LEAST_DETAIL_LEVELS = 0.15
_APART_S = 10.0
"""Frames nearer in time than this may show the same crab, though their pixels differ."""
_SECOND_CAMERA = 10_000_000
"""Added to the frame numbers of a recording's second camera, which shares its domain."""

_Footage = Video | RecordedCamera


@dataclass(frozen=True)
class _Candidate:
    video: int
    index: int
    time_s: float
    sharpness: float
    colour: np.ndarray
    signature: np.ndarray


def pick_frames(sources: Sequence[Path], out: Path, count: int, progress: Progress = silent) -> dict[str, int]:
    """Write at most `count` frames and their `domains.csv`. Returns how many came from each domain."""
    refuse_filled(out)
    videos = _by_domain(sources)
    candidates = [each for number, (_, video) in enumerate(videos) for each in _candidates(number, video, progress)]
    if not candidates:
        raise CrabmapError(Code.MEDIA_UNREADABLE, "every frame is dark or blank")
    chosen = _most_varied(candidates, count)
    domains = {}
    with staged_folder(out) as scratch:
        for number, (domain, video) in enumerate(videos):
            first = 1 + _SECOND_CAMERA * [name for name, _ in videos[:number]].count(domain)
            wanted = {each.index for each in chosen if each.video == number}
            for index, (time_s, bgr) in enumerate(islice(video.frames(), max(wanted, default=-1) + 1)):
                if index in wanted:
                    # The name carries the domain through labelling tools, which drop domains.csv.
                    name = f"{domain}_frame{first + index:06d}.jpg"
                    domains[name] = domain
                    write_image(scratch / "images" / name, bgr)
                progress(f"Writing from video {number + 1}", time_s / video.duration_s)
        write_domains(scratch, domains)
    return {domain: list(domains.values()).count(domain) for domain, _ in videos}


def _by_domain(sources: Sequence[Path]) -> list[tuple[str, _Footage]]:
    """Named by stem and content, since cameras use the same names again. A copy counts once."""
    found: dict[tuple[str, str], _Footage] = {}
    for source in sources:
        recordings = recordings_in(source) if source.is_dir() else []
        paths = find_files(source, VIDEO_SUFFIXES) if source.is_dir() else [source]
        if not (paths or recordings) or (paths and is_image(paths[0])):
            raise CrabmapError(
                Code.MEDIA_UNREADABLE, f"{source} is neither a video nor a folder with a video or a recording"
            )
        for path in paths:
            video = Video(path, needs_time=False)
            found.setdefault((video.fingerprint(), ""), video)
        for recording in map(Recording, recordings):
            for camera in recording.cameras:  # one domain, as both see the same water and the same crabs
                found.setdefault((recording.manifest.survey_id, camera), RecordedCamera(recording, camera))
    return [
        (re.sub(r"[^\w-]+", "-", video.path.stem[:60]).strip("-") + f"-{key[:6]}", video)
        for (key, _), video in found.items()
    ]


def _candidates(number: int, video: _Footage, progress: Progress) -> list[_Candidate]:
    """The sharpest frame of each short window, less those that are dark, blank or blurred."""

    def measure(index: int, time_s: float, bgr: np.ndarray) -> _Candidate:
        small = fit(bgr, (320, 320))
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)
        # Between two blurs, so that the sensor's noise does not pass for sharpness.
        detail = float((cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 1.6)).std())
        usable = grey.mean() >= _LEAST_LUMA and detail >= _LEAST_DETAIL_LEVELS
        progress(f"Reading video {number + 1}", time_s / video.duration_s)
        sharpness = detail / float(grey.mean()) if usable else 0.0
        return _Candidate(number, index, time_s, sharpness, np.array(cv2.mean(small)[:3]) / 255, signature(small))

    frames = (measure(index, *frame) for index, frame in enumerate(video.frames()))
    windows = groupby(frames, lambda each: each.time_s // _WINDOW_S)
    sharpest = [max(window, key=lambda each: each.sharpness) for _, window in windows]
    best = [each for each in sharpest if each.sharpness]
    least = _LEAST_SHARPNESS * np.percentile([each.sharpness for each in best] or [0], 75)
    return [each for each in best if each.sharpness >= least]


def _most_varied(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    """Videos take turns, each giving its frame that is least like any chosen so far."""
    signatures = np.array([each.signature for each in candidates], np.float32)
    colours = np.array([each.colour for each in candidates])
    videos, times_s, sharpness = np.array([(each.video, each.time_s, each.sharpness) for each in candidates]).T
    novelty = 10 + sharpness
    left = np.ones(len(candidates), bool)
    chosen: list[_Candidate] = []
    video = -1.0
    while len(chosen) < count and left.any():
        waiting = videos[left]
        video = waiting[waiting > video].min() if (waiting > video).any() else waiting.min()
        index = int(np.where(left & (videos == video), novelty, -1).argmax())
        chosen.append(candidates[index])
        likeness = signatures @ signatures[index]
        apart = np.where(videos == video, np.minimum(np.abs(times_s - times_s[index]) / _APART_S, 1), 1)
        novelty = np.minimum(novelty, 1 - likeness.clip(0, 1) + apart + np.abs(colours - colours[index]).sum(axis=1))
        left &= likeness < NEAR_DUPLICATE
        left[index] = False
    return chosen
