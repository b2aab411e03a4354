from dataclasses import replace

import cv2
import numpy as np
import pytest
from pyproj import Geod

from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.media.letterbox import fit
from pondsim.boat import BoatSettings
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.truth import true_boxes, true_count
from pondsim.water import Water, photograph, scattering_per_m
from pondsim.world import PondSettings, SimulatedPond


def test_a_seed_gives_one_trip():
    a, b, other = (Trip(Scenario(seed)) for seed in (3, 3, 4))
    assert list(a.nmea()) == list(b.nmea()) != list(other.nmea())
    assert np.array_equal(Renderer(a).frame(Camera(), 5.0), Renderer(b).frame(Camera(), 5.0))


def test_degrees_agree_with_proj():
    pond = SimulatedPond(PondSettings(), 0)
    lat, lon = pond.lat_lon(np.array([120.0, 160.0]))
    bearing_deg, _, distance_m = Geod(ellps="WGS84").inv(pond.settings.corner_lon, pond.settings.corner_lat, lon, lat)
    assert (bearing_deg, distance_m) == pytest.approx((36.87, 200), abs=0.005)


def test_crabs_cluster_and_weed_covers_its_share():
    settings = PondSettings(100, 130, crabs_per_m2=0.3, clusters=8, cluster_sigma_m=8, weed_share=0.5)
    pond = SimulatedPond(settings, 0)
    counts, *_ = np.histogram2d(*pond.crabs_m(0).T, bins=(10, 13))
    assert counts.sum() == 3900
    assert counts.var() > 5 * counts.mean()
    assert (pond.weediness(np.random.default_rng(1).uniform(0, 100, (5000, 2))) > 0).mean() == pytest.approx(
        0.5, abs=0.04
    )


def test_the_true_area_of_a_plain_lane_by_hand():
    pond = PondSettings(width_m=6, length_m=60, heights_m=(1, 1), weed_share=0, crabs_per_m2=3, clustered_share=0)
    trip = Trip(Scenario(0, pond, BoatSettings(stops=0, roll_deg=0), fps=5))
    count, width_m = true_count(trip, Camera()), 2 * np.tan(np.radians(35))
    length_m = trip.boat.at(trip.frame_times_s[-1]).distance_m + width_m * 9 / 16
    assert count.area_m2 == pytest.approx(width_m * length_m, rel=0.005)
    assert len(count.crabs) == pytest.approx(3 * count.area_m2, rel=0.2)


def test_true_boxes_hold_the_crabs_that_are_drawn():
    pond, camera = PondSettings(crabs_per_m2=3, clustered_share=0, weed_share=0), Camera(tilt_deg=20)
    trip = Trip(Scenario(0, pond, water=Water(noise_levels=0, specks=0)))
    with_crabs, without = Renderer(trip), Renderer(trip)
    without._crabs = [np.zeros_like(sprite) for sprite in without._crabs]
    inside = outside = 0
    for time_s in range(2, 12):
        drawn = cv2.absdiff(with_crabs.frame(camera, time_s), without.frame(camera, time_s)).max(axis=2) > 10
        boxed = np.zeros_like(drawn)
        for left, top, right, bottom in true_boxes(trip.view(camera, time_s), time_s)[0].round().astype(int):
            boxed[top:bottom, left:right] = True
        inside, outside = inside + (drawn & boxed).sum(), outside + (drawn & ~boxed).sum()
    assert inside > 20 * outside > 0


def looks(bgr):
    bgr = fit(bgr, (320, 320))
    grey, means = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32), np.array(cv2.mean(bgr)[:3])
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 4)
    return grey.mean(), grey.std(), np.median(np.abs(detail)), np.ptp(means) / means.mean()


def test_frames_lie_within_the_range_of_real_ones(data, figure):
    folders = ("crabs-seabed/images/train", "prawn-ponds/images/train", "green-water")
    real = np.array([looks(read_image(p)) for f in folders for p in find_files(data / f, IMAGE_SUFFIXES)[::10]])
    trips = [Trip(replace(Scenario(), seed=seed)) for seed in range(7)]
    simulated = np.median([looks(Renderer(trip).frame(Camera(), 9.0)) for trip in trips], axis=0)
    low, high = np.quantile(real, [0.05, 0.95], axis=0)
    for name, *values in zip(("luma", "contrast", "detail", "imbalance"), simulated, low, high, strict=True):
        figure("{}: {:.2f}, real {:.2f} to {:.2f}".format(name, *values))
    assert ((low < simulated) & (simulated < high)).all()


def luma(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)


def test_visibility_is_where_a_fiftieth_of_the_contrast_is_left():
    scene = np.full((90, 160, 3), 0.2, np.float32)
    scene[:, :80] = 0
    linear = {"absorption_bgr_per_m": (0, 0, 0), "veil_bgr": (0.2,) * 3, "ambient": 1e4, "contrast": 2.2}
    water = Water(scattering_per_m=scattering_per_m(0.8), specks=0, noise_levels=2, **linear)
    levels = photograph(scene, np.full((9, 16), 0.8), water, np.zeros(2), np.random.default_rng(0))
    black, background = (np.arctanh(half.mean() / 255) for half in (levels[:, :60], levels[:, 100:]))
    assert 1 - black / background == pytest.approx(0.02, abs=0.003)


def test_the_north_half_can_be_murkier():
    clear, halved = (Trip(Scenario(1, PondSettings(weed_share=0, north_murk=murk))) for murk in (1, 8))
    northings_m = {time_s: clear.view(Camera(), time_s).position_m[1] for time_s in clear.frame_times_s[::20]}
    ratios = []
    for time_s in (min(northings_m, key=northings_m.get), max(northings_m, key=northings_m.get)):
        frames = [luma(Renderer(trip).frame(Camera(), time_s)) for trip in (halved, clear)]
        ratios.append(np.divide(*((cv2.blur(each, (5, 5)) - cv2.blur(each, (25, 25))).std() for each in frames)))
    assert ratios[0] == 1
    assert ratios[1] < 0.4


def test_two_lamps_make_two_spots_and_particles_shine_through_murk():
    renderer, water = Renderer(Trip(Scenario(1))), Water(scattering_per_m=6, lamps=2, specks=0)
    plain, lit = (luma(renderer.frame(Camera(), 2.0, replace(water, particles=count))) for count in (0, 80))
    across = plain[160:200].mean(axis=0)
    assert min(across[190:230].mean(), across[410:450].mean()) > across[300:340].mean() + 5 > across[:40].mean() + 40
    assert 25 < cv2.connectedComponents((lit - plain > 20).astype(np.uint8))[0] <= 90


def test_weed_sways_and_the_bottom_stays():
    def change(weed_share):
        trips = (Trip(Scenario(1, PondSettings(weed_share=weed_share, weed_sway_m=sway_m))) for sway_m in (0, 0.05))
        return cv2.absdiff(*(Renderer(trip).frame(Camera(), 2.0) for trip in trips)).mean()

    assert change(0) == 0
    assert change(1) > 3


def test_a_level_camera_sees_the_bottom_fade_and_no_crab_beyond():
    pond = PondSettings(heights_m=(0.3, 0.3), crabs_per_m2=5, clustered_share=0, weed_share=0)
    trip = Trip(Scenario(0, pond, BoatSettings(roll_deg=0), water=Water(noise_levels=0, specks=0)))
    camera = Camera(tilt_deg=80, yaw_deg=135)
    frame, view = luma(Renderer(trip).frame(camera, 4.0)), trip.view(camera, 4.0)
    detail = np.abs(frame - cv2.blur(frame, (9, 9)))
    assert detail[10:135].max() < 1.5 < detail[260:].std()  # the horizon is at row 99
    boxes, crabs = true_boxes(view, 4.0)
    assert len(crabs) > 5
    assert boxes[:, 3].min() > 150
    assert np.hypot(*(trip.pond.crabs_m(4.0)[crabs] - view.position_m).T).max() < 3


def test_a_boat_backs_and_a_carried_one_bounces():
    boat = Trip(Scenario(0, boat=BoatSettings(stops=0, astern_s=(0, 4), carried_s=(8, 12)))).boat
    assert boat.at(2).velocity_m_s[1] < -0.9 < 0.9 < boat.at(9).velocity_m_s[1]
    assert boat.at(3).distance_m == pytest.approx(3, rel=0.1)
    afloat_m, carried_m = ([boat.at(start_s + step / 20).rise_m for step in range(60)] for start_s in (4, 8))
    assert not any(afloat_m)
    assert np.std(carried_m) == pytest.approx(0.02 / np.sqrt(2), rel=0.25)
