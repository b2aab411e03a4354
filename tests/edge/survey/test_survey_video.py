"""The video of a replay, on a simulated trip with true boxes."""

import errno
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import av
import numpy as np
import pytest

from crabcore.errors import CrabmapError
from edge.media.video import Video, video_writer
from edge.recording.format import recordings_in
from edge.recording.read import Recording
from edge.recording.replay import replay_recording
from edge.survey import annotated_video, survey_video
from edge.survey.annotated_video import BOX_BGR, COUNTED, NOT_RECORDED, box_at
from edge.survey.lettering import Lettering
from edge.survey.replay import CameraVideo, replay
from pondsim.truth import true_boxes
from tests.support.ponds import readings_of, settings_for
from tests.support.warp import CAMERA, TRIP, TrueDetector, WarpedBoat, film

SECONDS = 8
DARK_S = (4, 5.5)
START_S = TRIP.start_utc_s


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Two cameras see the same, but the second goes dark for a while."""
    folder = tmp_path_factory.mktemp("videos")
    with video_writer(folder / "port.mp4", 5) as port, video_writer(folder / "starboard.mp4", 5) as starboard:
        for time_s, bgr in film()[: 5 * SECONDS]:
            port(bgr)
            starboard(0 * bgr if DARK_S[0] <= time_s < DARK_S[1] else bgr)
    return folder


@pytest.fixture
def shown(monkeypatch):
    """The panels and the running counts of the video that is written, which is made small to save time."""
    seen = SimpleNamespace(panels=[], counts=[])
    write, header = survey_video.write_annotated_video, annotated_video._header

    def noting_write(path, scenes, *rest):
        seen.panels += scenes[0]
        write(path, scenes, *rest)

    def noting_header(width_px, count, *rest):
        seen.counts.append(count)
        return header(width_px, count, *rest)

    monkeypatch.setattr(survey_video, "write_annotated_video", noting_write)
    monkeypatch.setattr(annotated_video, "_header", noting_header)
    monkeypatch.setattr(annotated_video, "_LARGEST_PX", (400, 225))
    return seen


def replayed(videos, db, annotated=None, names=("port", "starboard"), most_frames=None):
    sources = [
        CameraVideo(settings_for(CAMERA, name=name), Video(videos / f"{name}.mp4"), START_S, most_frames)
        for name in names
    ]
    detector = TrueDetector()
    stream = detector.crab_stream()
    find = stream.find_crabs
    stream.find_crabs = lambda pictures, timer: [
        found[np.full(len(found), bgr.mean() > 5)]
        for found, bgr in zip(find(pictures, timer), pictures.values(), strict=True)
    ]
    detector.crab_stream = lambda: stream
    log = SimpleNamespace(readings=lambda: readings_of(TRIP))
    return replay(sources, log, detector, db, "boat", {}, annotated=annotated)


def rows_of(db, survey_id):
    with closing(sqlite3.connect(db)) as connection:
        tables = [
            connection.execute(f"SELECT * FROM {name}").fetchall() for name in ("effort", "sighting", "gap", "picture")
        ]
    return [[tuple(value for value in row if value != survey_id) for row in rows] for rows in tables]


def test_the_video_shows_what_is_stored_and_changes_none_of_it(videos, shown, tmp_path):
    plain = replayed(videos, tmp_path / "plain.db")
    report = replayed(videos, tmp_path / "shown.db", tmp_path / "seen.mp4")
    rows = rows_of(tmp_path / "shown.db", report.survey_id)
    assert all(rows)
    assert rows == rows_of(tmp_path / "plain.db", plain.survey_id)

    port, starboard = shown.panels
    assert sorted([*port.crabs, *starboard.crabs]) == list(range(1, len(rows[1]) + 1))
    assert len(port.crabs) > len(starboard.crabs) > 5
    assert shown.counts == sorted(shown.counts)
    assert shown.counts[0] < 0.3 * shown.counts[-1]
    assert shown.counts[-1] == report.crabs_seen

    dark = starboard.caption_at(START_S + 4.8)
    assert dark.text == "Not counting: darkness or glare"
    assert dark.credited is None or not dark.credited.any()
    clear = port.caption_at(START_S + 4.8)
    assert clear.text == COUNTED
    assert clear.credited.mean() > 0.85

    with av.open(str(tmp_path / "seen.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", 800)
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(5 * SECONDS) / 5, abs=1e-3)
    # A crab is boxed while it is in view, where the simulator put it.
    boxed = []
    for frame in frames[5:-5]:
        picture = frame.to_ndarray(format="bgr24")[44 : 44 + 225, :400].astype(int)
        marked = np.abs(picture - BOX_BGR).max(axis=2) < 90
        for box in true_boxes(TRIP.view(CAMERA, frame.time), frame.time)[0] * 400 / CAMERA.width_px:
            left, top, right, bottom = box.round().astype(int)
            if min(left, top) > 5 and right < 395 and bottom < 220:
                boxed.append(marked[bottom - 2 : bottom + 3, left:right].any(axis=0).mean() > 0.8)
    assert len(boxed) > 20
    assert np.mean(boxed) > 0.95


def test_a_video_that_fails_leaves_the_survey_whole_and_no_file(videos, shown, tmp_path, monkeypatch):
    def full_disk(width_px, count, total, time_s, lettering):
        if time_s > 1:
            raise OSError(errno.ENOSPC, "")
        return np.zeros((44, width_px, 3), np.uint8)

    monkeypatch.setattr(annotated_video, "_header", full_disk)
    (tmp_path / "out").mkdir()
    with pytest.raises(CrabmapError, match="is stored, but its video is not: No space left"):
        replayed(videos, tmp_path / "crabs.db", tmp_path / "out/seen.mp4", ["port"], most_frames=15)
    assert len(rows_of(tmp_path / "crabs.db", "")[1]) == len(shown.panels[0].crabs) > 0
    assert list((tmp_path / "out").iterdir()) == []


def test_a_recordings_video_has_only_the_seconds_that_were_stored(shown, tmp_path):
    with WarpedBoat(tmp_path) as boat:
        boat.run_until(SECONDS)
    recording = Recording(recordings_in(tmp_path / "recordings")[0])
    cameras = recording.manifest.cameras
    report = replay_recording(recording, cameras, TrueDetector(), tmp_path / "new.db", {}, annotated=tmp_path / "a.mp4")
    assert shown.counts[-1] == report.crabs_seen > 5
    (_, end_s), *_ = recording.spans_s()["port"]
    assert shown.panels[0].caption_at(end_s - 2).text == COUNTED
    assert shown.panels[0].caption_at(end_s + 0.75).text == NOT_RECORDED


def test_a_box_moves_between_frames_and_goes_while_its_crab_is_away():
    path = [(0.0, np.zeros(4)), (0.2, np.ones(4)), (5.0, np.ones(4))]
    assert box_at(path, 0.05) == pytest.approx([0.25] * 4)
    assert [box_at(path, time_s) is None for time_s in (-1, 0, 2, 5, 6)] == [True, False, True, False, True]


def test_text_is_in_english_where_no_font_has_the_language(monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    text = annotated_video.CAUSE_MESSAGES["weed"].phrase
    pictures = np.zeros((2, 40, 200, 3), np.uint8)
    for picture, language in zip(pictures, ("en", "zh"), strict=True):
        Lettering(language, [text]).write(picture, text, (0, 0), 40)
    assert pictures.any()
    assert (pictures[0] == pictures[1]).all()
