"""The shipped model on real val pictures, which nothing was trained or tuned on.

Where a target is missed, it is a strict xfail beside a floor under what is reached.
"""

import csv
from datetime import datetime, timedelta, timezone
from itertools import groupby

import numpy as np
import pytest
from pynmeagps import GET, NMEAMessage

import crabmap
from edge.detect.model_file import load_model
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.media.video import video_writer
from tests.support.strip import Tally, count_strip
from tests.support.targets import missed
from trainer.data.dataset import read_dataset
from trainer.evaluate.evaluation import evaluate
from trainer.starter.chance.strips import PLANE, sprites_by_scene

UNDERWATER = ("crabs-seabed", "crabs-rov")
WIDTH_SHARES = (0.05, 0.1, 0.2, 0.4, 0.6)


@pytest.fixture(scope="module")
def detector():
    return crabmap.open_detector()


@pytest.fixture(scope="module")
def stills(data):
    evaluation = evaluate([data / name for name in UNDERWATER], [load_model()])
    assert len(evaluation.samples) == 157 + 113  # none was left out as seen in training
    return evaluation.results[0].pooled


@pytest.mark.long
@pytest.mark.parametrize(("least_ap50", "most_empty_boxed"), [(0.75, 0.07), missed(0.8, 1), missed(0, 0.05)])
def test_real_crabs_in_stills(stills, least_ap50, most_empty_boxed, figure):
    figure(", ".join(f"{name} {estimate}" for name, estimate in stills.items()))
    assert stills["ap50"].estimate >= least_ap50
    assert stills["video_mean_ap50"].estimate >= 0.75
    assert stills["empty_boxed"].estimate <= most_empty_boxed


@pytest.mark.long
def test_the_full_starter_on_the_seabed(data, figure):
    pooled = evaluate([data / "crabs-seabed"], [load_model("full")]).results[0].pooled
    figure(", ".join(f"{name} {estimate}" for name, estimate in pooled.items()))
    assert pooled["ap50"].estimate >= 0.53
    assert pooled["video_mean_ap50"].estimate >= 0.6
    assert pooled["empty_boxed"].estimate <= 0.05


def test_weed_and_silt_are_not_crabs(data, detector, figure):
    paths = [
        path for name in ("weed", "bottom-silt") for path in find_files(data / name / "images/val", IMAGE_SUFFIXES)
    ]
    boxed = sum(len(crabmap.detect(read_image(path), detector)) > 0 for path in paths)
    figure(f"{boxed} of {len(paths)} pictures have a box")
    assert len(paths) == 78
    assert boxed <= 1


def straight_log(start, seconds, speed_m_s):
    for second in range(-3, seconds + 3):
        moment, (lat, lon) = start + timedelta(seconds=second), PLANE.lat_lon(0, second * speed_m_s)
        fix = {"time": moment.time(), "lat": lat, "lon": lon, "hpnmeamode": True}
        motion = {"date": moment.date(), "status": "A", "spd": speed_m_s * 3600 / 1852, "cog": 0.0, "posMode": "A"}
        yield NMEAMessage("GP", "RMC", GET, **fix, **motion).serialize()
        yield NMEAMessage("GP", "GGA", GET, **fix, quality=1, numSV=12, HDOP=0.8).serialize()


@pytest.fixture(scope="module")
def transect(data, tmp_path_factory):
    """It has no navigation, so each run is given 15 fps and a straight track. Only its count has a truth."""
    tmp_path = tmp_path_factory.mktemp("transect")
    folder, start = data / "crabs-transect", datetime(2026, 6, 1, 13, tzinfo=timezone.utc)
    (tmp_path / "boat.toml").write_text('[[camera]]\nname = "port"\nhfov_deg = 60\nheight_m = 1\ntilt_deg = 40\n')
    frames, tracks = (
        list(csv.DictReader((folder / f"{n}.csv").read_text().splitlines())) for n in ("domains", "tracks")
    )
    counted, true, credited_s, passed_s = {}, {}, 0, 0
    for name, rows in groupby(frames, lambda row: row["run"]):
        files, bgr = {int(row["frame"]): row["file"] for row in rows}, None
        numbers = range(min(files), max(files) + 1)
        with video_writer(tmp_path / f"{name}.mp4", 15) as write:
            for number in numbers:
                write(bgr := read_image(folder / "images/val" / files[number]) if number in files else bgr)
        (tmp_path / "gps.nmea").write_bytes(b"".join(straight_log(start, len(numbers) // 15 + 1, 0.25)))
        given = {"gps": tmp_path / "gps.nmea", "start": start, "config": tmp_path / "boat.toml"}
        report = crabmap.replay(tmp_path / f"{name}.mp4", **given, db=tmp_path / f"{name}.db")
        counted[name] = report.crabs_seen
        seen = crabmap.read_map(tmp_path / f"{name}.db")
        rows = seen.observations.efforts
        share = rows["area_m2"].sum() / rows["passed_m2"].sum() if len(rows) else 0
        credited_s += share * (len(numbers) / 15 - sum(report.gaps_s.values()))  # a gap credits nothing
        passed_s += len(numbers) / 15
        true[name] = len({row["crab"] for row in tracks if row["file"] in files.values()})
    return np.array(list(counted.values())), np.array(list(true.values())), credited_s / passed_s


def test_the_transects_two_crabs_are_counted_and_nothing_else(transect, figure):
    counted, true, _ = transect
    figure(f"by run, {counted} counted where there are {true}")
    assert true.sum() == 2
    assert counted.tolist() == true.tolist()


@pytest.mark.parametrize("least_credited", [0.45, missed(0.75)])
def test_the_transects_bottom_is_not_thrown_away(transect, least_credited, figure):
    figure(f"{transect[2]:.0%} credited")
    assert transect[2] >= least_credited


@pytest.fixture(scope="module")
def strips(data, detector, full, tmp_path_factory):
    """By the crabs' size. At full size, `crabs-rov`'s crabs join in, for which SAM 2 is downloaded."""
    samples = [sample for name in UNDERWATER for sample in read_dataset(data / name).samples("val")]
    scenes = sprites_by_scene(samples, tmp_path_factory.mktemp("cut") if full else None)
    silt = find_files(data / "bottom-silt/images/val", IMAGE_SUFFIXES)
    count = 60 if full else 9
    return {share: count_strip(detector, scenes, silt, share, count, seed) for seed, share in enumerate(WIDTH_SHARES)}


@pytest.mark.parametrize("least_counted", [0.65, missed(0.85)])
def test_real_crabs_in_a_moving_strip(strips, least_counted, figure):
    tally = Tally.of([strips[0.1], strips[0.2]])
    figure(f"{tally}; their mean confidence is {tally.confidences.mean():.2f}")
    assert tally.counted_share >= least_counted
    assert tally.false_share <= 0.03


@pytest.mark.parametrize(("least_share", "least_counted"), [(0.4, 0.8), (0.1, 0.6), missed(0.05, 0.8)])
def test_real_crabs_of_every_size(strips, least_share, least_counted, figure):
    figure("; ".join(f"at {share:.0%} of the width, {tally}" for share, tally in strips.items()))
    assert np.min([tally.counted_share for share, tally in strips.items() if share >= least_share]) >= least_counted
    assert Tally.of(list(strips.values())).false_share <= 0.03
