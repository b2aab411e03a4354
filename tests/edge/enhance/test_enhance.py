from itertools import islice

import cv2
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from crabcore.errors import CrabmapError
from edge.detect.backends.agreement import PROBE_PATH
from edge.detect.model_file import load_model
from edge.enhance import Enhancement
from edge.enhance.methods.pixels import grey
from edge.enhance.two_step import reference
from edge.enhance.two_step.reference import TwoStep, TwoStepParameters
from edge.media.images import IMAGE_SUFFIXES, find_files, read_image
from edge.media.letterbox import fit
from edge.media.video import Video
from pondsim.camera import Camera
from pondsim.render import Renderer
from pondsim.trip import Scenario, Trip
from pondsim.water import Water
from pondsim.world import PondSettings

REAL_FOLDERS = ("crabs-seabed/images", "prawn-ponds/images", "urchins-voc", "green-water", "pairs/raw")


def imbalance(bgr):
    means = np.array(cv2.mean(bgr)[:3])
    return np.ptp(means) / means.mean()


def clipped(bgr):
    """A channel at its limit, or a pixel so near white that only the exposure's shoulder keeps it from there."""
    return (bgr == 0) | (bgr == 255) | (grey(bgr) >= 240)[..., None]


MISSED = pytest.mark.xfail(
    strict=True, reason="revision 3 leaves a lamp's falloff, which is most of this contrast, alone"
)


@pytest.mark.parametrize(
    ("name", "least_contrast"), [("two-step@2", 1.25), ("two-step", 1.05), pytest.param("two-step", 1.25, marks=MISSED)]
)
def test_real_underwater_frames(name, least_contrast, data, full, figure):
    paths = [path for folder in REAL_FOLDERS for path in find_files(data / folder, IMAGE_SUFFIXES)]
    paths += find_files(data / "known-answers" / "uciqe", IMAGE_SUFFIXES)
    rows = []
    for raw in map(read_image, paths[:: 1 if full else 20]):
        out = Enhancement.named(name).build()(raw)
        before, after = grey(raw), grey(out)
        similarity = structural_similarity(raw, out, channel_axis=2)
        newly = (clipped(out) & ~clipped(raw)).any(axis=2).mean()
        rows.append(
            (imbalance(raw), imbalance(out), newly, before.mean(), after.mean(), before.std(), after.std(), similarity)
        )
    raw_imbalance, out_imbalance, newly, raw_luma, out_luma, raw_contrast, out_contrast, similarity = np.array(rows).T
    gain, dark, mid = out_luma / raw_luma, raw_luma < 60, (raw_luma >= 60) & (raw_luma <= 190)
    figure(
        f"{len(rows)} frames; imbalance {raw_imbalance.mean():.2f} to {out_imbalance.mean():.2f}; "
        f"newly clipped {newly.mean():.1%}; luma x{gain[mid].min():.2f} to x{gain[mid].max():.2f}, "
        f"{dark.sum()} dark frames at least x{gain[dark].min():.2f}; "
        f"contrast {out_contrast.mean() / raw_contrast.mean() - 1:+.0%}; SSIM {similarity.mean():.2f}"
    )
    assert out_imbalance.mean() <= raw_imbalance.mean() / 2
    assert newly.mean() <= 0.05
    assert np.abs(gain[mid] - 1).max() <= 0.15
    assert gain[dark].min() >= 1
    assert out_contrast.mean() >= least_contrast * raw_contrast.mean()
    assert similarity.mean() >= 0.70


def detail(bgr):
    """The contrast of things of a crab's size and less, which leaves out the lamp."""
    luma = grey(bgr).astype(np.float32)
    return (cv2.GaussianBlur(luma, (0, 0), 1.5) - cv2.GaussianBlur(luma, (0, 0), 8)).std()


def filmed(seed, **changes):
    trip = Trip(Scenario(seed, PondSettings(heights_m=(0.5, 0.5), weed_share=0, crabs_per_m2=4, clustered_share=0)))
    return Renderer(trip).frame(Camera(), 3.0, Water(specks=0, **changes))


@pytest.mark.parametrize("build", ["build", "build_fast"])
def test_two_lamps_spots_do_not_burn_out(build):
    raw = filmed(1, lamps=2, scattering_per_m=3, ambient=0.15, exposure=0.35)
    old, new = (getattr(Enhancement.named(name), build)()(raw) for name in ("two-step@2", "two-step"))
    assert clipped(old).any(axis=2).mean() > 0.05
    assert clipped(new).any(axis=2).mean() < 0.005
    assert detail(new[120:240, 170:470]) > 1.3 * detail(raw[120:240, 170:470])


def test_its_strength_follows_the_haze():
    gravel = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 200, (360, 640)), (0, 0), 2)[..., None]
    clear, murky = ((share * gravel + (90, 120, 100)).clip(0, 255).astype(np.uint8) for share in (1, 0.2))
    assert detail(TwoStep()(murky)) / detail(murky) > 1.5 * detail(TwoStep()(clear)) / detail(clear) > 1.5


def test_the_boat_and_enhance_run_the_same_parameters():
    assert load_model().info.enhancement == Enhancement.named("two-step")


def flicker(frames):
    """The largest change of a channel's mean from one frame to the next."""
    return np.abs(np.diff([cv2.mean(frame)[:3] for frame in frames], axis=0)).max()


def test_real_video_does_not_flicker(data, full, figure):
    frames = islice(Video(data / "brackish" / "clip.avi").frames(), None if full else 60)
    raw, enhance = [fit(bgr, (640, 384)) for _, bgr in frames], TwoStep()
    before, after = flicker(raw), flicker(map(enhance, raw))
    figure(f"largest step of a channel's mean: raw {before:.1f}, enhanced {after:.1f} levels")
    assert after <= before + 1


def test_a_bright_thing_passing_does_not_make_the_rest_flicker(trip_folder):
    _, still = next(Video(trip_folder / "port.mp4").frames())
    lit = cv2.rectangle(still.copy(), (330, 0), (640, 200), (200, 230, 240), -1)
    steady, forgetful = (
        flicker(enhance(frame)[:, :200] for frame in (still, lit, still, lit))
        for enhance in (TwoStep(), TwoStep(light_memory=0, colour_memory=0))
    )
    assert steady < forgetful / 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(90, 160), (1, 1), (3, 200)])
@pytest.mark.parametrize("bgr", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (0, 0, 200), (90, 140, 0)])
def test_flat_frames_stay_finite_and_flat(bgr, shape):
    frame = np.full((*shape, 3), bgr, np.uint8)
    assert all(np.isfinite(stage).all() for stage in TwoStep()._run(frame).values())
    out = TwoStep()(frame)
    assert out.shape == frame.shape
    assert np.ptp(out, axis=(0, 1)).max() <= 1
    if len(set(bgr)) == 1:
        assert np.abs(out.astype(int) - frame).max() <= 15


def test_dehazing_inverts_the_haze_model():
    rng = np.random.default_rng(0)
    j, t, a = rng.random((20, 30, 3), np.float32), np.full((20, 30), 0.4, np.float32), np.float32([0.5, 0.7, 0.3])
    assert reference.dehaze(j * 0.4 + a * 0.6, a, t, TwoStepParameters()) == pytest.approx(j, abs=1e-5)


def test_a_bright_bottom_keeps_its_texture():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 40, (180, 320)), (0, 0), 1.5)
    grain[:, :160] = 0
    frame = (np.where(np.arange(320) < 200, 120, 195) + grain)[..., None].repeat(3, 2).clip(0, 255).astype(np.uint8)
    assert (TwoStep().stages(frame)["dehazed"][:, 230:] == 255).mean() < 0.05


def test_the_red_curve_solves_equation_5_where_it_can():
    j = np.random.default_rng(0).random((50, 50, 3), np.float32) * np.float32([0.5, 0.8, 0.7])
    j[..., 2] = 0.7 * (j[..., 2] / 0.7) ** 1.05
    _, green, red = cv2.split(
        reference.correct_red(j, *reference.red_curve(j, TwoStepParameters(max_red_gain=1.3)).tolist())
    )
    assert (red.mean(), red.max()) == pytest.approx((green.mean(), green.max()), abs=2e-3)


@pytest.mark.parametrize("power", [0.1, 1, 8, 40])
def test_the_red_curve_never_turns_bright_reds_dark(power):
    j = np.full((1, 256, 3), 0.6, np.float32)
    j[0, :, 2] = np.linspace(0, 1, 256) ** power
    red = reference.correct_red(j, *reference.red_curve(j, TwoStepParameters()).tolist())[0, :, 2]
    assert np.diff(red).min() >= 0


def test_the_background_light_is_neither_the_lamps_spot_nor_a_dark_corner():
    picture = np.full((180, 320, 3), 0.4, np.float32)
    picture[:90, :160], picture[100:170, 200:290] = 0.02, 1.0
    assert reference.background_light(picture) == pytest.approx([0.4] * 3, abs=0.02)


def test_the_result_does_not_depend_on_the_pictures_size(trip_folder):
    _, frame = next(Video(trip_folder / "port.mp4").frames())
    frame = cv2.GaussianBlur(frame, (0, 0), 1.5)
    assert cv2.PSNR(fit(TwoStep()(fit(frame, (1280, 720))), (640, 360)), TwoStep()(frame)) > 30


def test_an_unknown_method_or_revision_is_refused():
    with pytest.raises(CrabmapError, match="choose from two-step"):
        Enhancement.named("twostep")
    with pytest.raises(CrabmapError, match="revision 99"):
        Enhancement("two-step", 99, {}).build()


def test_it_beats_the_raw_picture_on_the_pairs_that_it_was_not_tuned_on(data, figure):
    pairs = [[read_image(data / "pairs" / side / f"{n}.jpg") for side in ("raw", "reference")] for n in range(2, 24, 2)]
    raw_db, first_db, now_db = (
        np.mean([cv2.PSNR(Enhancement.named(name).build()(raw), clear) for raw, clear in pairs])
        for name in ("none", "two-step@1", "two-step")
    )
    figure(f"raw {raw_db:.2f} dB, revision 1 {first_db:.2f}, now {now_db:.2f}")
    assert now_db > raw_db


def test_a_stored_model_keeps_its_look():
    """The means were taken with the release that trained the starter."""
    stored = load_model("full").info.enhancement
    assert str(stored) == "two-step@1:base_window=0.004,max_dark=0.35"
    assert Enhancement.named(str(stored)).values() == stored.values()
    picture = stored.build()(read_image(PROBE_PATH))
    assert cv2.resize(picture, (2, 1), interpolation=cv2.INTER_AREA).ravel() == pytest.approx(
        [87, 100, 100, 106, 120, 120], abs=1
    )
    assert picture.std() == pytest.approx(32.5, abs=0.1)


def test_revision_2_keeps_its_look():
    """The figures were taken with release 0.3.0."""
    picture = Enhancement.named("two-step@2").build()(read_image(PROBE_PATH))
    assert [*cv2.mean(picture)[:3], picture.std()] == pytest.approx([85.43, 111.58, 111.45, 55.95], abs=0.05)


@pytest.mark.parametrize("switch", reference.SWITCHES)
def test_each_stage_can_be_switched_off(switch):
    frame, whole = read_image(PROBE_PATH)[:120, :200] // np.uint8([1, 1, 2]), Enhancement.named("two-step")
    stage = {"dehazing": "dehazed", "exposure": "exposure"}.get(switch, f"{switch} step".replace("_", " "))
    without = Enhancement.named(f"two-step:{switch}=0")
    assert stage in whole.build().stages(frame).keys() - without.build().stages(frame).keys()
    assert np.array_equal(without.build_fast()(frame), without.build()(frame))
    assert cv2.PSNR(without.build()(frame), whole.build()(frame)) < 50
    nothing = Enhancement.named("two-step:" + ",".join(f"{each}=0" for each in reference.SWITCHES))
    assert np.array_equal(nothing.build()(frame), frame)
