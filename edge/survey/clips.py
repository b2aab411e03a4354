"""Counting the distinct crabs in clips that have no track, and the report of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crabcore.progress import Progress, silent
from crabcore.timing import untimed
from crabcore.translation import tr
from edge.camera.settings import CameraSettings
from edge.camera.sizing import working_picture
from edge.count.clip_counter import ClipCounter, DistinctCrab, most_at_once
from edge.count.frame_skipping import FrameSkipper
from edge.count.observation import FrameAnalyzer
from edge.detect.detector import Detector
from edge.media.video import Video
from edge.pipeline import Frame, observe
from maps.records import GapCause

_UNKNOWN_CAMERA = CameraSettings(name="clip", hfov_deg=70)
"""Only its lack of distortion is used."""


@dataclass(frozen=True)
class CountedClip:
    """One clip with its crabs. Times are in seconds from its first frame."""

    path: Path
    duration_s: float
    crabs: dict[int, DistinctCrab]
    """By number. The numbers run on from one clip to the next."""
    hidden: list[tuple[float, float, GapCause]]
    """From when until when no bottom showed, and why."""
    clear_share: float
    """The mean share of the picture that showed clear bottom."""
    faint_share: float
    """The share of that bottom that was so faint that many of its crabs would be missed."""
    unfollowed_s: float
    """The time in which the bottom showed and could not be followed, so that a crab may be counted twice."""

    @property
    def no_bottom_s(self) -> dict[str, float]:
        """Seconds by cause."""
        seconds: dict[str, float] = {}
        for start_s, end_s, cause in self.hidden:
            seconds[cause.value] = seconds.get(cause.value, 0.0) + end_s - start_s
        return seconds

    @property
    def most_at_once(self) -> int:
        return most_at_once(list(self.crabs.values()))


@dataclass(frozen=True)
class CountReport:
    """The distinct crabs that some clips showed. It is no density, and 0 does not mean that there are none."""

    clips: list[CountedClip]
    model_path: Path
    model_sha256: str

    @property
    def crabs(self) -> int:
        return sum(len(clip.crabs) for clip in self.clips)

    @property
    def duration_s(self) -> float:
        return sum(clip.duration_s for clip in self.clips)

    @property
    def no_bottom_s(self) -> float:
        return sum(sum(clip.no_bottom_s.values(), 0.0) for clip in self.clips)

    def summary(self) -> dict[str, Any]:
        """What `--json` writes."""
        return {
            "crabs": self.crabs,
            "duration_s": round(self.duration_s, 2),
            "no_bottom_s": round(self.no_bottom_s, 2),
            "model": self.model_path.name,
            "model_sha256": self.model_sha256,
            "clips": [_clip_summary(clip) for clip in self.clips],
            "sightings": [each for clip in self.clips for each in _sightings(clip)],
        }


def count_clips(videos: Sequence[Video], detector: Detector, progress: Progress = silent) -> CountReport:
    """Each video is a place of its own, so a crab that two of them show is counted twice."""
    total_s = sum(video.duration_s for video in videos)
    clips: list[CountedClip] = []
    done_s = 0.0
    first_number = 1
    for video in videos:
        counter = ClipCounter(video.fps)
        for time_s in _feed(counter, video, detector):
            progress(tr("Counting"), (done_s + time_s) / total_s)
        crabs = dict(enumerate(counter.finish(video.duration_s), first_number))
        clip = CountedClip(
            path=video.path,
            duration_s=video.duration_s,
            crabs=crabs,
            hidden=counter.hidden,
            clear_share=counter.clear_share,
            faint_share=counter.faint_share,
            unfollowed_s=counter.unfollowed_s,
        )
        clips.append(clip)
        done_s += video.duration_s
        first_number += len(crabs)
    return CountReport(clips, detector.model.path, detector.model.sha256)


def _feed(counter: ClipCounter, video: Video, detector: Detector) -> Iterator[float]:
    """Give the counter the frames that add something, and yield the time of each."""
    finder = detector.crab_stream()
    analyzer = FrameAnalyzer(tilt_deg=None)
    skipper = FrameSkipper()
    for time_s, bgr in video.frames(lambda time_s: time_s >= skipper.due_s):
        skipper.take(time_s)
        picture = working_picture(bgr, _UNKNOWN_CAMERA, finder.input_size_px)
        found = finder.find_crabs({_UNKNOWN_CAMERA.name: picture}, untimed)[0]
        observation = observe(Frame(_UNKNOWN_CAMERA.name, time_s, bgr), picture, found, _UNKNOWN_CAMERA, analyzer)
        skipper.update(observation)
        counter.add(observation)
        yield time_s


def _clip_summary(clip: CountedClip) -> dict[str, Any]:
    return {
        "video": str(clip.path),
        "crabs": len(clip.crabs),
        "most_at_once": clip.most_at_once,
        "duration_s": round(clip.duration_s, 2),
        "no_bottom_s": round(sum(clip.no_bottom_s.values(), 0.0), 2),
        "no_bottom": [
            {"start_s": round(start_s, 2), "end_s": round(end_s, 2), "cause": cause.value}
            for start_s, end_s, cause in clip.hidden
        ],
        "clear_share": round(clip.clear_share, 3),
        "faint_share": round(clip.faint_share, 3),
        "unfollowed_s": round(clip.unfollowed_s, 2),
    }


def _sightings(clip: CountedClip) -> Iterator[dict[str, Any]]:
    for number, crab in clip.crabs.items():
        yield {
            "number": number,
            "video": str(clip.path),
            "first_s": round(crab.spans_s[0][0], 2),
            "last_s": round(crab.spans_s[-1][1], 2),
            "spans_s": [[round(start_s, 2), round(end_s, 2)] for start_s, end_s in crab.spans_s],
            "best_s": round(crab.best_s, 2),
            "best_box": [round(float(side), 4) for side in dict(crab.path)[crab.best_s]],
            "confidence": round(crab.confidence, 3),
        }
