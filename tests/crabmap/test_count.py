"""`crabmap count`, with the shipped model."""

import csv
import json
from itertools import groupby

import av
import numpy as np
import pytest

import crabmap
from edge.media.images import read_image
from edge.media.video import video_writer
from pondsim.water import Water
from tests.support.cli import run
from tests.support.clips import PoleClip
from tests.support.targets import missed


def write_clip(path, frames, fps):
    with video_writer(path, fps) as write:
        for bgr in frames:
            write(bgr)
    return path


def film(clip, path, fps):
    return write_clip(path, (bgr for _, bgr in clip.frames()), fps)


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    clip = PoleClip("still", seed=20, seconds=2, fps=4)
    return film(clip, tmp_path_factory.mktemp("clip") / "池塘.mp4", 4), len(clip.true_crabs()[0])


@pytest.fixture(scope="module")
def dark(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "dark.mp4", np.zeros((4, 240, 136, 3), np.uint8), 4)


def test_the_command_counts_and_shows_two_clips(still, dark, tmp_path):
    clip, true = still
    outputs = {"--json": tmp_path / "count.json", "--sheet": tmp_path / "crabs.jpg", "--video": tmp_path / "seen.mp4"}
    told = run("count", clip, dark, *(part for option in outputs.items() for part in option))
    summary = json.loads(outputs["--json"].read_bytes())
    assert summary["crabs"] == true >= 2
    assert [each["number"] for each in summary["sightings"]] == list(range(1, true + 1))
    assert [(each["first_s"], each["last_s"]) for each in summary["sightings"]] == [(0, 1.75)] * true
    assert [each["no_bottom_s"] for each in summary["clips"]] == [0, 1]
    assert f"{true} crabs in 2.0 s" in told
    assert "This does not mean that there are no crabs." in told
    assert "No bottom showed for 1.0 s (100% of the clip): darkness or glare" in told
    assert "per m" not in told
    assert read_image(outputs["--sheet"]).shape[0] > 240
    with av.open(str(outputs["--video"])) as container:
        assert [frame.time for frame in container.decode(video=0)] == pytest.approx(np.arange(12) / 4)


def test_murk_that_hides_crabs_but_not_the_bottom_is_told(still, tmp_path):
    murky = PoleClip("still", seed=20, seconds=1, fps=4, water=Water(scattering_per_m=6))
    assert "only faintly" in run("count", film(murky, tmp_path / "murky.mp4", 4))
    assert crabmap.count(still[0]).clips[0].faint_share < 0.05


def test_its_own_video_is_replaced_and_footage_never_is(still, dark, tmp_path):
    seen = tmp_path / "seen.mp4"
    crabmap.count(dark, video=seen, sheet=tmp_path / "none.png", language="zh")
    assert crabmap.count(dark, video=seen, fps=2).duration_s == 2
    with av.open(str(seen)) as container:
        assert container.duration / av.time_base == pytest.approx(2, abs=0.01)
    footage = still[0].read_bytes()
    with pytest.raises(crabmap.CrabmapError, match="--video did not write it"):  # as `count --video *.mp4` would
        crabmap.count(dark, video=still[0])
    assert still[0].read_bytes() == footage


def test_refusals_come_before_the_work(dark, tmp_path):
    def no_progress(task, done):
        raise AssertionError(task)

    for videos, options, message in [
        ([], {}, "at least one video"),
        ([dark, dark], {}, "given twice"),
        (tmp_path / "a.jpg", {}, "still picture"),
        (dark, {"video": dark}, "would overwrite the input"),
        (dark, {"json_file": dark}, "would overwrite the input"),
        (dark, {"video": tmp_path / "a.avi"}, "ends in .mp4"),
        (dark, {"sheet": tmp_path / "a.gif"}, "ends in .png or .jpg"),
        (dark.parent, {"video": dark.parent / "a.mp4"}, "taken for a chapter"),
        (dark, {"fps": 0}, "--fps must be"),
        (dark, {"language": "fr"}, "en or zh"),
    ]:
        with pytest.raises(crabmap.CrabmapError, match=message):
            crabmap.count(videos, **options, progress=no_progress)
    assert list(tmp_path.iterdir()) == []


def test_simulated_clips(full, tmp_path, figure):
    if not full:
        pytest.skip("it runs with --full")
    rows = {}
    for seed in range(100, 116):
        path = ["still", "sway", "back", "sweep"][seed % 4]
        clip = PoleClip(path, seed, seconds=14, tilt_deg=[0, 15, 30, 40][seed // 4 % 4], crabs_per_m2=4)
        counted = crabmap.count(film(clip, tmp_path / f"{seed}.mp4", 10)).crabs
        plain, shown = map(len, clip.true_crabs())
        rows.setdefault(path, []).append((counted, plain, shown, abs(counted - np.clip(counted, plain, shown))))
    totals = {path: np.sum(each, axis=0).tolist() for path, each in rows.items()}
    figure(f"counted, plainly shown, shown at all, and summed error of each clip: {totals}")
    _, plain, _, error = np.sum(list(totals.values()), axis=0)
    assert error <= 0.15 * plain


@pytest.fixture(scope="module")
def transect(data, full, tmp_path_factory):
    """Real val footage, at the 15 fps that the survey's test gives it."""
    if not full:
        pytest.skip("it runs with --full")
    tmp_path = tmp_path_factory.mktemp("transect")
    folder = data / "crabs-transect"
    frames, tracks = (
        list(csv.DictReader((folder / f"{n}.csv").read_text().splitlines())) for n in ("domains", "tracks")
    )
    videos = []
    true = []
    for name, rows in groupby(frames, lambda row: row["run"]):
        files = {int(row["frame"]): row["file"] for row in rows}
        latest = (max(each for each in files if each <= number) for number in range(min(files), max(files) + 1))
        pictures = (read_image(folder / "images/val" / files[number]) for number in latest)
        videos.append(write_clip(tmp_path / f"{name}.mp4", pictures, 15))
        true.append(len({row["crab"] for row in tracks if row["file"] in files.values()}))
    return crabmap.count(videos), true


@pytest.mark.parametrize("most_extra", [1, missed(0)])
def test_the_transects_two_crabs_with_no_track(transect, most_extra, figure):
    report, true = transect
    counted = [len(clip.crabs) for clip in report.clips]
    found = [(each["first_s"], each["last_s"], each["confidence"]) for each in report.summary()["sightings"]]
    figure(f"by run, {counted} where there are {true}; first and last second and confidence: {found}")
    assert sum(true) == 2
    assert np.subtract(counted, true).min() == 0
    assert report.crabs <= 2 + most_extra
