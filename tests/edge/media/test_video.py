import hashlib
import json
import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest

from crabcore.errors import CrabmapError
from edge.enhance.files import enhance_files
from edge.media.frame_clock import FrameClock, without_strays
from edge.media.video import Video, phone_video_writer
from tests.edge.media.encoding import ffmpeg, run_ffmpeg, times_s

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-g", "10"]
HEVC = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none:pools=none"]
EVERY_FRAME_S = pytest.approx(np.arange(60) / 10, abs=2e-3)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With reordered frames, and a key frame each second."""
    return ffmpeg(tmp_path_factory.mktemp("video") / "source.mp4", *H264)


def copy(source, path, *options):
    run_ffmpeg("-i", source, *options, "-c:v", "copy", path)
    return path


def first_frame(path):
    return next(Video(path).frames())[1]


def difference(bgr, other):
    assert bgr.shape == other.shape
    return np.abs(bgr.astype(int) - other).mean()


def as_ffmpeg_shows(path, size_px, *options):
    raw = run_ffmpeg("-i", path, *options, "-frames:v", "1", "-pix_fmt", "bgr24", "-f", "rawvideo", "-")
    return np.frombuffer(raw, np.uint8).reshape(*size_px[::-1], 3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("raw.h264", []),
        ("offset.MTS", ["-output_ts_offset", "5000"]),
        ("clock-wraps.ts", ["-output_ts_offset", "95440"]),
        ("offset.mkv", ["-output_ts_offset", "100"]),
        ("no-index.mkv", ["-live", "1"]),
        ("fragments.mp4", ["-movflags", "frag_keyframe+empty_moov"]),
        ("tag.mp4", ["-metadata", b"title=" + "二号塘".encode("gbk")]),
        *((f"sound.{kind}", ["-f", "lavfi", "-i", "sine=duration=9"]) for kind in ("mkv", "mp4", "flv", "ts")),
    ],
)
def test_every_container_gives_the_same_times(source, tmp_path, name, options, capfd):
    path = copy(source, tmp_path / name, *options)
    capfd.readouterr()
    assert times_s(path) == EVERY_FRAME_S
    assert Video(path).duration_s == pytest.approx(6, abs=2e-3)
    assert capfd.readouterr() == ("", "")


def test_reordered_frames_in_an_avi_keep_their_times(tmp_path):
    path = ffmpeg(tmp_path / "a.avi", *H264)
    assert times_s(path) == EVERY_FRAME_S
    assert Video(path).duration_s == pytest.approx(6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_a_raw_stream_that_was_copied_into_a_container_has_even_times(source, tmp_path, name):
    found_s = times_s(copy(copy(source, tmp_path / "a.h264"), tmp_path / name))
    assert len(found_s) >= 58  # its edit list hides the frames that were stamped before zero
    assert np.diff(found_s[3:]) == pytest.approx(0.1, abs=2e-3)


def test_an_avi_with_empty_frames_or_an_unfinished_header(source, tmp_path):
    assert Video(copy(source, tmp_path / "a.avi")).fps == 10
    (tmp_path / "b.avi").write_bytes(run_ffmpeg("-i", source, "-c:v", "mjpeg", "-f", "avi", "-"))
    assert times_s(tmp_path / "b.avi") == EVERY_FRAME_S


def test_the_tick_of_a_raw_streams_clock_is_not_its_rate(tmp_path):
    path = ffmpeg(tmp_path / "a.m4v", "-r", "30000/1001", "-c:v", "mpeg4", "-f", "m4v")
    assert Video(path).fps == pytest.approx(29.97, abs=0.01)
    path = ffmpeg(tmp_path / "a.h264", *H264, "-bsf:v", "h264_metadata=tick_rate=180000")
    with pytest.raises(CrabmapError, match="--fps"):
        Video(path)


def test_a_trimmed_file_begins_at_its_cut(source, tmp_path):
    run_ffmpeg("-ss", "1.7", "-i", source, "-c", "copy", tmp_path / "a.mp4")
    times, frames = zip(*Video(tmp_path / "a.mp4").frames(), strict=True)
    assert times == pytest.approx(np.arange(43) / 10)
    assert np.array_equal(frames, [bgr for _, bgr in Video(source).frames()][17:])
    assert Video(tmp_path / "a.mp4", fps=5).duration_s == pytest.approx(43 / 5)


def test_transport_streams_may_be_joined_or_cut_anywhere(source, tmp_path):
    content = copy(source, tmp_path / "a.ts").read_bytes()
    (tmp_path / "joined.ts").write_bytes(content * 3)
    (tmp_path / "cut.ts").write_bytes(content[len(content) // 10 :])
    assert times_s(tmp_path / "joined.ts") == pytest.approx(np.arange(180) / 10)
    assert Video(tmp_path / "joined.ts").duration_s == pytest.approx(18)
    assert times_s(tmp_path / "cut.ts") == pytest.approx(np.arange(50) / 10)


@pytest.mark.parametrize("seed", range(20))
def test_repeated_missing_and_stray_stamps_do_not_shift_other_frames(seed):
    random = np.random.default_rng(seed)
    true_s = np.cumsum(random.choice([0.1, 0.1, 0.1, 0.5, 3], 60))
    stamps_s = list(true_s + random.uniform(-100, 100))
    spoilt = list(range(3, 57, 5))
    for index in spoilt:
        stamps_s[index] = random.choice([None, stamps_s[index - 1], stamps_s[index] + 500, stamps_s[index] - 500])
    clock = FrameClock(10)
    found_s = np.array([clock.advance(stamp_s) for stamp_s, _ in without_strays((each, 0) for each in stamps_s)])
    assert (np.diff(found_s) > 0).all()
    assert np.delete(found_s, spoilt) == pytest.approx(np.delete(true_s - true_s[0], spoilt))


@pytest.mark.parametrize(
    ("name", "options"), [("a.mjpeg", []), ("a.h265", [*HEVC[:-1], HEVC[-1] + ":vui-timing-info=0"])]
)
def test_an_unknown_rate_is_refused_only_where_time_matters(tmp_path, name, options):
    path = ffmpeg(tmp_path / name, "-frames:v", "12", *options)
    with pytest.raises(CrabmapError, match="--fps"):
        Video(path)
    assert times_s(path, fps=4) == pytest.approx(np.arange(12) / 4)
    assert Video(path, fps=4).duration_s == 3
    enhance_files(path, tmp_path / "out", "none")
    assert len(times_s(tmp_path / "out" / "a.mp4")) == 12


def test_fps_overrides_the_stamps(source):
    video = Video(source, fps=2.5)
    assert (video.fps, video.duration_s) == (2.5, 24)
    assert times_s(source, fps=2.5) == pytest.approx(np.arange(60) / 2.5)
    for fps in (0, -1, float("nan"), float("inf")):
        with pytest.raises(CrabmapError, match="--fps"):
            Video(source, fps)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", H264), ("b.mp4", ["-c:v", "mpeg4"])])
def test_ordinary_files_give_the_pixels_that_opencv_gives(tmp_path, name, options):
    path = ffmpeg(tmp_path / name, *options)
    capture = cv2.VideoCapture(str(path))
    assert max(difference(bgr, capture.read()[1]) for _, bgr in Video(path).frames()) < 0.5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("709.mp4", ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709", *H264]),
        ("full.mp4", ["-pix_fmt", "yuvj420p", *H264]),
        ("full-10-bits.mp4", ["-vf", "scale=out_range=pc", "-color_range", "pc", "-pix_fmt", "yuv420p10le", *HEVC]),
        ("odd.avi", ["-vf", "scale=161:97,setsar=1", "-c:v", "mjpeg"]),
    ],
)
def test_colours_are_those_that_went_in(tmp_path, name, options):
    run_ffmpeg("-f", "lavfi", "-i", "color=0xd03820:size=160x96:duration=0.2", *options, tmp_path / name)
    bgr = first_frame(tmp_path / name)
    assert bgr.shape[1::-1] == Video(tmp_path / name).size_px == ((161, 97) if "odd" in name else (160, 96))
    assert bgr.flags.c_contiguous
    assert bgr[40, 80].tolist() == pytest.approx([0x20, 0x38, 0xD0], abs=6)  # after three conversions


@pytest.mark.parametrize("options", [["-vf", "scale=120:96"], ["-vf", "scale=120:96,setsar=1", "-aspect", "160:96"]])
def test_pixels_are_made_square(tmp_path, options):
    path = ffmpeg(tmp_path / "a.mkv", "-frames:v", "2", *options, *H264)
    assert Video(path).size_px == (160, 96)
    both = first_frame(path), as_ffmpeg_shows(path, (160, 96), "-vf", "scale=iw*sar:ih")
    assert difference(*(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) for bgr in both)) < 2  # versions site colour differently


@pytest.mark.parametrize(
    "matrix", [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1), (1, 0, 0, -1), (0, 1, 1, 0)]
)
def test_a_turned_or_mirrored_video_is_shown_as_ffmpeg_shows_it(source, tmp_path, matrix):
    def packed(a, b, c, d):
        return (np.array([a, b, 0, c, d, 0, 0, 0, 1 << 14]) << 16).astype(">i4").tobytes()

    head, tag, track = source.read_bytes().rpartition(b"tkhd")
    (tmp_path / "a.mp4").write_bytes(head + tag + track.replace(packed(1, 0, 0, 1), packed(*matrix), 1))
    video = Video(tmp_path / "a.mp4")
    assert video.size_px == ((160, 96) if matrix[0] else (96, 160))
    assert difference(first_frame(video.path), as_ffmpeg_shows(video.path, video.size_px)) < 2


def test_cover_art_is_not_the_video(source, tmp_path):
    cv2.imwrite(str(tmp_path / "cover.png"), np.zeros((400, 400, 3), np.uint8))
    both = ["-map", "0", "-map", "1", "-disposition:v:0", "attached_pic"]
    assert times_s(copy(tmp_path / "cover.png", tmp_path / "a.mp4", "-i", source, *both)) == EVERY_FRAME_S
    song = copy(tmp_path / "cover.png", tmp_path / "song.mp4", "-f", "lavfi", "-i", "sine=duration=1", *both)
    with pytest.raises(CrabmapError, match="not a video"):
        Video(song)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\na.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_list_of_other_files_is_not_followed(source, tmp_path, name, text):
    copy(source, tmp_path / "a.ts")
    (tmp_path / name).write_text(text)
    with av.open(str(tmp_path / name)) as unguarded:
        assert unguarded.streams.video
    with pytest.raises(CrabmapError, match="not a video"):
        Video(tmp_path / name)


def test_damage_in_the_middle_is_one_line(source, tmp_path, capfd):
    content = bytearray(source.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 5000] = bytes([255]) * 5000
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(CrabmapError, match=r"damaged: it stops at [23]\.\d s of 6\.0 s"):
        times_s(tmp_path / "a.mp4")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264"])
def test_spoilt_bytes_give_rising_times_or_a_refusal(source, tmp_path, name, capfd):
    content = np.frombuffer(copy(source, tmp_path / name).read_bytes(), np.uint8)
    capfd.readouterr()
    random = np.random.default_rng(0)
    for _ in range(8):
        spoilt = content.copy()
        spoilt[random.integers(-1500, 1500, 6)] = random.integers(0, 256, 6)  # where the headers and indexes are
        (tmp_path / name).write_bytes(spoilt.tobytes())
        try:
            assert (np.diff(times_s(tmp_path / name)) > 0).all()
        except CrabmapError as error:
            assert name in str(error)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_opening_does_not_read_a_long_file_through(source, tmp_path, name):
    run_ffmpeg("-stream_loop", "49", "-i", source, "-c", "copy", tmp_path / name)
    video = Video(tmp_path / name, progress=lambda *report: pytest.fail("every packet was read"))
    assert video.duration_s == pytest.approx(300, abs=0.01)


def test_the_creation_time_and_the_fingerprint(source, tmp_path):
    path = copy(source, tmp_path / "a.mov", "-metadata", "creation_time=2026-06-01T22:00:00+08:00")
    assert (Video(path).created_s, Video(source).created_s) == (1_780_322_400, None)
    assert Video(path).fingerprint() == hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_phone_video_is_h264_with_true_times(tmp_path):
    if not shutil.which("ffprobe"):
        pytest.skip("ffprobe is not on PATH")
    path = tmp_path / "new" / "a.mp4"
    shown_s = [0, 0.1, 0.25, 2, 2.1]
    with phone_video_writer(path, 10) as write:
        for time_s in shown_s:
            write(np.full((91, 161, 3), (32, 56, 208), np.uint8), 1_780_322_400 + time_s)
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_frames", path]
    probed = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    (stream,) = probed["streams"]
    assert [stream[key] for key in ("codec_name", "pix_fmt", "width", "height")] == ["h264", "yuv420p", 162, 92]
    assert [float(frame["pts_time"]) for frame in probed["frames"]] == shown_s
    assert float(stream["duration"]) == Video(path).duration_s == pytest.approx(2.2)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert as_ffmpeg_shows(path, (162, 92))[40, 80].tolist() == pytest.approx([32, 56, 208], abs=4)


def test_an_enhanced_video_keeps_uneven_times(tmp_path):
    path = ffmpeg(tmp_path / "a.mkv", "-vf", r"select=not(between(n\,5\,54))", "-vsync", "vfr", *H264)
    enhance_files(path, tmp_path / "out", "none")
    assert times_s(tmp_path / "out" / "a.mp4") == pytest.approx(np.r_[0:5, 55:60] / 10)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("frame_count", [3, 150])
def test_a_full_disk_is_one_line_and_keeps_the_old_file(tmp_path, frame_count):
    import resource

    (tmp_path / "a.mp4").write_text("old")
    frames = np.random.default_rng(0).integers(0, 256, (frame_count, 96, 160, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(CrabmapError, match="disk full"), phone_video_writer(tmp_path / "a.mp4", 10) as write:
            for number, bgr in enumerate(frames):
                write(bgr, number / 10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_stream_that_changes_its_size_keeps_the_first(source, tmp_path):
    larger = ffmpeg(tmp_path / "b.ts", "-frames:v", "5", "-vf", "scale=320:192", "-pix_fmt", "yuv444p", *H264)
    (tmp_path / "c.ts").write_bytes(copy(source, tmp_path / "a.ts").read_bytes() + larger.read_bytes())
    frames = [bgr for _, bgr in Video(tmp_path / "c.ts").frames()]
    assert np.shape(frames) == (65, 96, 160, 3)
    assert difference(frames[60], frames[0]) < difference(frames[59], frames[0]) / 2
