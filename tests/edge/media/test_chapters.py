import shutil
from datetime import datetime, timedelta, timezone
from functools import cache

import av
import cv2
import numpy as np
import pytest

from crabcore.errors import CrabmapError
from edge.media.video import Video, are_chapters
from tests.edge.media.encoding import ffmpeg, run_ffmpeg, times_s

FPS = 2
START = datetime(2026, 6, 1, 14, tzinfo=timezone.utc)


@cache
def bottom():
    noise = np.random.default_rng(0).integers(0, 256, (72, 3000), np.uint8)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 1), None, 0, 255, cv2.NORM_MINMAX)


def film(path, created_s=None, seconds=10, from_px=None, width_px=128):
    """A camera that moves along the bottom from `from_px`, at 100 px in 10 s. Without that it sees only murk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format="mp4") as container:
        if created_s is not None:
            container.metadata["creation_time"] = (START + timedelta(seconds=created_s)).isoformat()
        stream = container.add_stream("mpeg4", FPS)
        stream.codec_context.width = width_px
        stream.codec_context.height = 72
        for number in range(seconds * FPS):
            grey = np.full((72, width_px), 90, np.uint8)
            if from_px is not None:
                grey = bottom()[:, from_px + 5 * number :][:, :width_px].copy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(grey, format="gray")))
        container.mux(stream.encode(None))
    return path


def seconds(*spans):
    return pytest.approx(np.concatenate([np.arange(start, end, 1 / FPS) for start, end in spans]))


@pytest.mark.parametrize(
    ("names", "created_s"),
    [
        (["GOPR0001.MP4", "GP010001.MP4", "GP020001.MP4"], [0, 0, 0]),
        (["GH010007.MP4", "gh020007.mp4", "GH030007.MP4"], [0, 10, 21]),
        (["GX010007.MP4", "GX020007.MP4", "GX030007.MP4"], [None] * 3),
        (["DJI_0009.MP4", "DJI_0010.MP4", "DJI_0011.MP4"], [0, 11, 20]),
        (["DJI_0009_001.MP4", "DJI_0009_002.MP4", "DJI_0009_003.MP4"], [0, 0, 0]),
        ([f"DJI_202606012200{n}0_000{n + 1}_D.MP4" for n in range(3)], [None] * 3),
        ([f"VID_20260601_220000_00_00{n}.mp4" for n in (4, 5, 6)], [None] * 3),
        ([f"2026_0601_2200{n}0_00{2 * n}F.MOV" for n in range(3)], [None] * 3),
        (["pond 2 part 9.mp4", "Pond 2 part 10.mp4", "pond 2 part 11.mp4"], [None] * 3),
        (["FILE9999.MOV", "FILE0001.MOV", "FILE0002.MOV"], [0, 10, 20]),
    ],
)
def test_a_cameras_chapters_follow_each_other(tmp_path, names, created_s):
    paths = [film(tmp_path / name, time_s) for name, time_s in zip(names, created_s, strict=True)]
    for name in ("GL010007.LRV", "GH010007.THM", "._GH010007.MP4", "LRV_20260601_220000_01_004.mp4", "out/a.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("side file")
    video = Video(tmp_path)
    assert (video.path, video.files, video.duration_s, video.fps) == (tmp_path, paths, 30, FPS)
    assert times_s(tmp_path) == seconds((0, 30))
    assert are_chapters(paths[1], paths[2])
    assert are_chapters(paths[2], paths[1])


@pytest.mark.parametrize(
    ("files", "spans"),
    [
        ({"GH010001.MP4": 0, "GH020001.MP4": 0, "GH010002.MP4": 60}, [(0, 20), (60, 70)]),
        ({"VID_20260601_220000.mp4": 12, "VID_20260601_220100.mp4": 75}, [(0, 10), (60, 70)]),
        ({"part1.mp4": 0, "part2.mp4": 60}, [(0, 10), (60, 70)]),
        ({f"{n}.mp4": 9 * n for n in range(5)}, [(0, 46)]),  # each repeats a second, which must not add up
    ],
)
def test_separate_recordings_are_placed_by_their_own_times(tmp_path, files, spans):
    for name, created_s in files.items():
        film(tmp_path / name, created_s)
    assert times_s(tmp_path) == seconds(*spans)
    assert Video(tmp_path).duration_s == spans[-1][1]


def test_creation_times_may_be_those_of_the_ends(tmp_path):
    film(tmp_path / "1.mp4", created_s=10)
    film(tmp_path / "2.mp4", created_s=17, seconds=7)
    assert times_s(tmp_path) == seconds((0, 17))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"port.mp4": None, "starboard.mp4": None}, "names"),
        ({"cam1.mp4": None, "cam2.mp4": None}, "names"),
        ({"cam1_part1.mp4": None, "cam2_part2.mp4": None}, "names"),
        ({"ch01_0001.mp4": None, "ch02_0001.mp4": None}, "names"),
        ({"port.mp4": 0, "starboard.mp4": 600}, "names"),
        ({"1.mp4": 0, "2.mp4": 1}, "same time"),
        ({"GH010001.MP4": 0, "GH010002.MP4": 0}, "same time"),
        ({"20260601_220000_F.mp4": 0, "20260601_220000_R.mp4": 0}, "same time"),
        ({"GH010001.MP4": None, "GH010002.MP4": None}, "separate recordings"),
        ({"DJI_0001.MP4": 0, "DJI_0002.MP4": 86_400}, "hour apart"),
        ({"port/GH010001.MP4": 0, "starboard/GH010001.MP4": 0}, "several folders"),
    ],
)
def test_two_cameras_are_not_chapters(tmp_path, files, cause):
    paths = [film(tmp_path / name, created_s) for name, created_s in files.items()]
    assert not are_chapters(*paths)
    with pytest.raises(CrabmapError, match=cause):
        Video(tmp_path)


@pytest.mark.parametrize("created_s", [None, 0])
def test_a_missing_chapter_is_named(tmp_path, created_s):
    film(tmp_path / "GH010001.MP4", created_s)
    film(tmp_path / "GH030001.MP4", created_s)
    with pytest.raises(CrabmapError, match="chapter may be missing"):
        Video(tmp_path)


def test_an_empty_folder_another_size_and_a_damaged_chapter_are_refused(tmp_path):
    with pytest.raises(CrabmapError, match="no videos"):
        Video(tmp_path)
    film(tmp_path / "part1.mp4")
    second = film(tmp_path / "part2.mp4", width_px=96)
    with pytest.raises(CrabmapError, match="differ in size"):
        Video(tmp_path)
    second.write_bytes(second.read_bytes()[:300])
    with pytest.raises(CrabmapError, match=r"part2\.mp4.*truncated"):
        Video(tmp_path)


@pytest.mark.parametrize("created_s", [(None, None), (0, 0), (0, 300)])
def test_the_pictures_show_that_plain_names_are_chapters(tmp_path, created_s):
    first = film(tmp_path / "1.mp4", created_s[0], from_px=0)
    second = film(tmp_path / "2.mp4", created_s[1], from_px=100)
    assert are_chapters(first, second)
    assert times_s(tmp_path) == seconds((0, 20))


def test_the_pictures_show_that_plain_names_are_not_chapters(tmp_path):
    assert not are_chapters(film(tmp_path / "1.mp4", from_px=0), film(tmp_path / "2.mp4", from_px=1000))
    with pytest.raises(CrabmapError, match="separate recordings"):
        Video(tmp_path)


def test_segments_give_the_frames_of_the_whole(tmp_path):
    whole = ffmpeg(tmp_path / "whole.mp4", "-c:v", "libx264", "-preset", "veryfast", "-g", "10")
    folder = tmp_path / "card" / "STREAM"
    folder.mkdir(parents=True)
    run_ffmpeg("-i", whole, "-c", "copy", "-f", "segment", "-segment_time", "2", folder / "%05d.ts")
    times, frames = zip(*Video(tmp_path / "card").frames(), strict=True)
    assert times == pytest.approx(times_s(whole))
    assert np.array_equal(frames, [bgr for _, bgr in Video(whole).frames()])
    assert are_chapters(folder / "00001.ts", folder / "00002.ts")
    assert times_s(folder, fps=5) == pytest.approx(np.arange(60) / 5)
    assert [time_s for time_s, _ in Video(folder).frames(lambda time_s: time_s > 1.85, 22)] == pytest.approx(
        [1.9, 2, 2.1]
    )


def test_a_folders_fingerprint_is_that_of_its_content(tmp_path):
    first = film(tmp_path / "a" / "part1.mp4")
    assert Video(tmp_path / "a").fingerprint() == Video(first).fingerprint()
    film(tmp_path / "a" / "part2.mp4")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert Video(tmp_path / "a").fingerprint() == Video(tmp_path / "b").fingerprint() != Video(first).fingerprint()
