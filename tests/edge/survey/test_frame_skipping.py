"""Skipping frames, decoding ahead, and `crabmap bench`."""

import json

import numpy as np
import pytest

from crabcore.errors import CrabmapError
from edge.count.frame_skipping import FrameSkipper
from edge.count.motion import PointMatches
from edge.count.observation import FrameObservation
from edge.detect.detections import Detections
from edge.media.video import Video, video_writer
from edge.pipeline import Frame, Pipeline
from edge.survey.benchmark import STAGES
from edge.survey.replay import CameraVideo, counted
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.receiver import Receiver
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes
from pondsim.world import PondSettings
from tests.support.cli import refused, run
from tests.support.ponds import ALL_CLEAR, Outcome, StandInFinder, perfect_estimator, readings_of, settings_for

NOTHING = Detections.certain(np.zeros((0, 4)))
CAMERA, POND = Camera(width_px=320, height_px=180), PondSettings(crabs_per_m2=5, clustered_share=0, weed_share=0)


def trip_of(seed, seconds, speed_m_s=1.0, stops=0):
    boat = BoatSettings(speed_m_s, stops=stops)
    return Trip(Scenario(seed, POND, boat, (CAMERA,), Receiver(dropouts=0), fps=30, max_duration_s=seconds))


def taken_s(fps, place_at, followed=lambda time_s: True):
    """The frames that a pacer takes in 4 s, where the bottom has moved by `place_at(time)` pictures."""
    skipper, taken = FrameSkipper(), [0.0]
    for time_s in np.arange(1, 4 * fps) / fps:
        if time_s >= skipper.due_s:
            skipper.take(time_s)
            matches = PointMatches(np.array([[0, place_at(taken[-1])]]), np.array([[0, place_at(time_s)]]))
            skipper.update(
                FrameObservation(time_s, (640, 360), NOTHING, ALL_CLEAR, matches if followed(time_s) else None)
            )
            taken.append(time_s)
    return np.array(taken)


@pytest.mark.parametrize("fps", [5, 10, 25, 30, 60])
@pytest.mark.parametrize("pictures_per_s", [0, 0.5, 1.5, 4])
def test_skipping_never_leaves_a_long_step(fps, pictures_per_s):
    spans_s = np.diff(taken_s(fps, lambda time_s: pictures_per_s * time_s))
    skipped = spans_s > 1.5 / fps
    assert spans_s.max() < 0.21
    assert (spans_s[skipped] * pictures_per_s < 0.16).all()
    assert skipped[-1] == (fps > 5 and pictures_per_s / fps < 0.08)


def test_a_lost_bottom_or_a_repeated_frame_brings_no_long_step():
    lost = taken_s(30, lambda time_s: 0.5 * time_s, followed=lambda time_s: not 2 < time_s < 3)
    assert np.diff(lost[(lost > 2.4) & (lost < 3)]) == pytest.approx(1 / 30)
    assert np.diff(taken_s(30, lambda time_s: 3 * (round(30 * time_s) // 2) / 15)).max() * 3 < 0.31


def test_skipping_does_not_bias_the_count(full, figure):
    """The same rendered frames with true boxes, at 30 fps."""
    totals, taken = np.zeros((2, 2)), np.zeros(2)
    for seed in range(12 if full else 1):
        trip = trip_of(seed, 60 if full else 14, (1.0, 0.4, 1.5)[seed % 3], stops=2 if full else 0)
        renderer, readings, now, records = Renderer(trip), readings_of(trip), [], ([], [])

        def find(frames, index, now=now):
            taken[index] += 1
            return now[-1:]

        pipelines = [
            Pipeline(
                [settings_for(CAMERA)], StandInFinder(lambda f, i=i: find(f, i), (320, 192)), perfect_estimator, not i
            )
            for i in (0, 1)
        ]
        for time_s in trip.frame_times_s:
            now.append(Detections.certain(true_boxes(trip.view(CAMERA, time_s), time_s)[0]))
            frame = Frame("port", trip.start_utc_s + time_s, renderer.frame(CAMERA, time_s))
            due = [readings.pop(0) for each in list(readings) if each.time_s < frame.time_s + 2]
            for pipeline, own in zip(pipelines, records, strict=True):
                own += pipeline.step([frame], due)
        totals += [Outcome(trip, own + p.finish(), []).totals()[:2] for p, own in zip(pipelines, records, strict=True)]
    crabs, area = totals[1] / totals[0] - 1
    figure(
        f"{taken[1] / taken[0]:.0%} of frames taken: {crabs:+.1%} of {totals[0, 0]:.0f} crabs, {area:+.1%} of the area"
    )
    assert taken[1] < 0.7 * taken[0]
    assert abs(crabs) <= (0.01 if full else 0.04)
    assert abs(area) <= 0.01


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    trip, path = trip_of(1, 3), tmp_path_factory.mktemp("filmed") / "port.mp4"
    renderer = Renderer(trip)
    with video_writer(path, 30) as write:
        for time_s in trip.frame_times_s:
            write(renderer.frame(CAMERA, time_s))
    return trip, path


def test_decoding_ahead_gives_the_same_records_as_every_frame_in_turn(filmed):
    (trip, path), batches = filmed, []

    def find(frames):
        batches.append(len(frames))
        return [NOTHING] * len(frames)

    cameras = [settings_for(CAMERA, name=name) for name in ("port", "starboard")]
    takes = [
        CameraVideo(each, Video(path), trip.start_utc_s + late_s)
        for each, late_s in zip(cameras, (0, 0.51), strict=True)
    ]
    ahead = list(
        counted(Pipeline(cameras, StandInFinder(find, (320, 192)), perfect_estimator), takes, readings_of(trip))
    )
    assert batches.count(2) > batches.count(1) > 0
    assert sum(batches) < 0.8 * 2 * len(trip.frame_times_s)
    for take in takes:
        alone = Pipeline([take.camera], StandInFinder(find, (320, 192)), perfect_estimator)
        frames = (Frame(take.camera.name, take.start_s + time_s, bgr) for time_s, bgr in take.video.frames())
        expected = alone.step(frames, readings_of(trip)) + alone.finish()
        assert [each for each in ahead if each.camera == take.camera.name] == expected != []


def test_a_decoders_error_ends_the_replay(filmed):
    trip, path = filmed
    take = CameraVideo(settings_for(CAMERA), Video(path), trip.start_utc_s)
    take.video.duration_s *= 2
    with pytest.raises(CrabmapError, match="truncated"):
        list(
            counted(
                Pipeline([take.camera], StandInFinder(lambda frames: [NOTHING], (320, 192)), perfect_estimator),
                [take],
                [],
            )
        )


def test_bench(filmed, tmp_path):
    said = run("bench", filmed[1], "--json", tmp_path / "bench.json", "--frames", 20, cwd=tmp_path)
    figures = json.loads((tmp_path / "bench.json").read_text())
    assert (figures["frames"], figures["frame_px"], figures["compiled"]) == (20, [320, 180], True)
    for stage in (*STAGES, "frame"):
        assert 0 < figures[f"{stage}_ms"] <= figures[f"{stage}_p95_ms"]
        assert figures[f"{stage}_ms"] <= figures["frame_ms"]
        assert f"{figures[f'{stage}_ms']:.2f}" in said
    assert min(figures["replay_fps"], figures["peak_memory_mb"]) > 0
    assert [path.name for path in tmp_path.iterdir()] == ["bench.json"]
    assert "choose from auto, cpu" in refused("bench", filmed[1], "--backend", "cuda")
    assert "would overwrite" in refused("bench", filmed[1], "--json", filmed[1])
