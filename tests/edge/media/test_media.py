import numpy as np
import pytest
from PIL import Image

from crabcore.errors import CrabmapError
from edge.media.images import read_image
from edge.media.inputs import find_inputs
from edge.media.video import Video
from tests.edge.media.encoding import ffmpeg, times_s

FORMS = {
    "h264.mp4": ["-c:v", "libx264", "-movflags", "faststart"],
    "index-last.mp4": ["-c:v", "libx264"],
    "h264.mkv": ["-c:v", "libx264"],
    "mjpeg.avi": ["-c:v", "mjpeg"],
}


@pytest.mark.parametrize("name", [*FORMS, "stream.ts", "螃蟹 100%d.MOV"])
def test_whole_videos_give_every_frame_its_time(tmp_path, name):
    path = ffmpeg(tmp_path / name, *FORMS.get(name, ["-c:v", "libx264"]))
    assert times_s(path) == pytest.approx(np.arange(60) / 10, abs=2e-3)


@pytest.mark.parametrize("name", ["dropped.mp4", "dropped.mkv", "dropped.avi"])
def test_dropped_frames_do_not_shift_later_times(tmp_path, name):
    path = ffmpeg(tmp_path / name, "-vf", r"select=not(between(n\,10\,29))", "-vsync", "vfr", "-c:v", "mpeg4")
    assert times_s(path) == pytest.approx(np.r_[0:10, 30:60] / 10, abs=2e-3)


def test_a_slightly_longer_sound_track_is_not_truncation(tmp_path):
    assert len(times_s(ffmpeg(tmp_path / "sound.mkv", "-f", "lavfi", "-i", "sine=duration=6.3"))) == 60


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_truncated_video_is_refused_before_any_work(tmp_path, name, share):
    content = ffmpeg(tmp_path / name, *FORMS[name]).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(CrabmapError, match="truncated"):
        Video(tmp_path / name)


def test_text_is_not_a_video(tmp_path):
    (tmp_path / "notes.txt").write_text("crabs\n" * 5000)
    with pytest.raises(CrabmapError, match="not a video"):
        Video(tmp_path / "notes.txt")


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20), (200, 0, 0)).save(tmp_path / "二号塘.JPG", exif=exif)
    picture = read_image(tmp_path / "二号塘.JPG")
    assert picture.shape == (40, 20, 3)
    assert picture[0, 0].tolist() == pytest.approx([0, 0, 200], abs=2)


@pytest.mark.parametrize(("mode", "colour"), [("L", 100), ("RGBA", (100, 100, 100, 255)), ("I;16", 100 * 257)])
def test_grey_alpha_and_16_bits(tmp_path, mode, colour):
    Image.new(mode, (4, 4), colour).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").tolist() == np.full((4, 4, 3), 100).tolist()


def test_cut_and_oversized_pictures_are_refused(tmp_path):
    Image.effect_noise((200, 200), 50).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:5000])
    Image.new("1", (9000, 9000)).save(tmp_path / "b.png")
    with pytest.raises(CrabmapError, match="damaged"):
        read_image(tmp_path / "a.jpg")
    with pytest.raises(CrabmapError, match="megapixels"):
        read_image(tmp_path / "b.png")


def test_inputs_leave_out_hidden_files_and_earlier_results(tmp_path):
    for name in ("a.JPG", "._a.JPG", "notes.txt", "day 2/a.png", "day 2/b.mp4", "out/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names = [item.output_name.as_posix() for item in find_inputs(tmp_path, tmp_path / "out")]
    assert names == ["a.png", "day 2/a.png", "day 2/b.mp4"]


@pytest.mark.parametrize(("names", "out", "cause"), [(["a.png"], ".", "overwrite"), (["a.bmp", "a.jpg"], "o", "both")])
def test_outputs_never_overwrite_inputs_or_each_other(tmp_path, names, out, cause):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(CrabmapError, match=cause):
        find_inputs(tmp_path, tmp_path / out)
