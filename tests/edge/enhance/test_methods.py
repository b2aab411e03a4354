"""Each published method does what it is known for."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import skimage
from PIL import Image, ImageOps

from crabcore.errors import CrabmapError
from crabcore.translation import translate
from edge.enhance import Enhancement
from edge.enhance.methods import fusion, haze, histogram, regression, variational
from edge.enhance.methods.pixels import to_bytes, to_float
from edge.enhance.registry import METHODS
from edge.media.images import read_image
from tests.support.cli import refused, run
from tests.support.paths import ROOT

PHOTO = np.ascontiguousarray(skimage.data.astronaut()[::2, ::2, ::-1])
RAMP = np.arange(256, dtype=np.uint8)[None, :, None].repeat(8, 0).repeat(3, 2)


def enhanced(name, bgr):
    return Enhancement.named(name).build()(bgr)


def grey(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(float)


def imbalance(bgr):
    means = bgr.mean(axis=(0, 1))
    return np.ptp(means) / means.mean()


def detail(bgr):
    """The deviation from the local mean."""
    return (grey(bgr) - cv2.blur(grey(bgr), (15, 15))).std()


def leaves(seed=0):
    """Discs of strong colours and shadows, as the priors expect of a clear scene."""
    rng, scene = np.random.default_rng(seed), np.zeros((200, 280, 3), np.uint8)
    for _ in range(6000):
        colour = rng.permutation([rng.uniform(0, 0.06), rng.random(), rng.uniform(0.5, 1)]) * rng.uniform(100, 255)
        cv2.circle(scene, rng.integers(0, 280, 2).tolist(), int(rng.integers(2, 6)), colour.tolist(), -1)
    return scene


CLEAR = leaves()
MURKY = to_bytes(0.3 * to_float(PHOTO) * (0.9, 1, 0.5) + (0.3, 0.4, 0.08))


def hazed(light, t):
    """With open water along the top, which shows the light."""
    transmission = np.broadcast_to(np.float32(t), CLEAR.shape).copy()
    transmission[:50] = 0
    return to_bytes(to_float(CLEAR) * transmission + np.float32(light) * (1 - transmission))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", METHODS)
def test_flat_and_tiny_pictures_give_finite_ones(name):
    """`StillEnhancer` refuses a result that is not finite."""
    colours = [(0, 0, 0), (255, 255, 255), (90, 140, 0)]
    pictures = [np.full((*shape, 3), bgr, np.uint8) for shape in ((1, 1), (2, 37), (40, 48)) for bgr in colours]
    for picture in [*pictures, PHOTO[:1, :2].copy(), PHOTO[:5, :3].copy()]:
        before, result = picture.copy(), enhanced(name, picture)
        assert (result.shape, result.dtype) == (picture.shape, np.uint8)
        assert np.array_equal(picture, before)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("gamma-up", [0, 128, 181, 221, 255]),
        ("gamma-down", [0, 16, 64, 145, 255]),
        ("log", [0, 82, 150, 206, 255]),
        ("sigmoid", [2, 20, 129, 236, 253]),
    ],
)
def test_the_curves(name, levels):
    assert enhanced(name, RAMP)[0, [0, 64, 128, 192, 255], 1].tolist() == levels


def test_auto_contrast_is_pillows():
    expected = np.asarray(ImageOps.autocontrast(Image.fromarray(MURKY)))
    assert cv2.absdiff(enhanced("auto-contrast", MURKY), expected).max() <= 1


def test_the_unsharp_mask_is_scikit_images_and_overshoots_an_edge():
    expected = skimage.filters.unsharp_mask(PHOTO, radius=2, amount=1, channel_axis=2)
    assert cv2.absdiff(enhanced("unsharp-mask", PHOTO), to_bytes(expected)).max() <= 1
    edge = enhanced("unsharp-mask", np.where(RAMP < 128, 100, 150).astype(np.uint8))
    assert edge.min() < 90 < 160 < edge.max()


def test_grey_world_undoes_a_cast():
    scene = (CLEAR * (60 / CLEAR.mean(axis=(0, 1)))).astype(np.uint8)
    assert cv2.PSNR(enhanced("grey-world", (scene * (1, 1.3, 0.7)).clip(0, 255).astype(np.uint8)), scene) > 35


def test_ahe_flattens_each_region_and_clahe_spares_the_noise():
    rng = np.random.default_rng(0)
    halves = np.where(np.arange(256) < 128, 60, 190)[None, :, None] + rng.normal(0, 4, (256, 256, 1))
    noisy = halves.repeat(3, 2).astype(np.uint8)
    unlimited, limited = (enhanced(name, noisy) for name in ("ahe", "clahe"))
    for side in (slice(96), slice(160, None)):
        assert unlimited[:, side].std() == pytest.approx(255 / 12**0.5, rel=0.1)
        assert 1.5 * 4 < limited[:, side].std() < 3.5 * 4


def test_ace_is_the_sum_over_every_pair_of_pixels():
    small = cv2.resize(MURKY, (32, 24), interpolation=cv2.INTER_AREA)
    places, values = np.argwhere(np.ones((24, 32))), to_float(small).reshape(-1, 3)
    weights = 1 / (np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(len(places), np.inf)))
    sums = np.einsum("pq,pqc->pc", weights, np.clip(5 * (values[:, None] - values), -1, 1)) / weights.sum(1)[:, None]
    assert cv2.PSNR(enhanced("ace", small), to_bytes(0.5 + 0.5 * sums / sums.max(axis=0)).reshape(small.shape)) > 45
    assert imbalance(enhanced("ace", MURKY)) < 0.1 < imbalance(MURKY)


@pytest.mark.parametrize("name", ["msrcr", "msrcr-exact", "msrcp"])
def test_retinex_evens_out_the_lighting(name):
    lit = (np.maximum(CLEAR, 40) * np.linspace(0.15, 1, 280)[:, None]).astype(np.uint8)
    before, after = (grey(each)[:, -70:].mean() / grey(each)[:, :70].mean() for each in (lit, enhanced(name, lit)))
    assert after - 1 < 0.6 * (before - 1)


def test_msrcr_takes_out_a_cast_and_msrcp_keeps_the_hue():
    assert imbalance(enhanced("msrcr", MURKY)) < 0.35 * imbalance(MURKY)
    result = enhanced("msrcp", MURKY)
    hues = [cv2.cvtColor(each, cv2.COLOR_BGR2HSV)[..., 0][grey(result) > 40] for each in (MURKY, result)]
    assert cv2.absdiff(*hues).max() <= 2
    assert detail(result) > 1.5 * detail(MURKY)


def test_msrcrs_scales_can_be_set():
    fine, coarse = (enhanced(f"msrcr:small_px={px},middle_px=0,large_px=0", MURKY) for px in (3, 100))
    assert detail(fine) / grey(fine).std() > 1.5 * detail(coarse) / grey(coarse).std()


def test_fast_msrcr_is_close_to_the_exact_one(data, full, figure):
    names = ("A_0421.jpg", "A_0455.jpg", "A_0477.jpg") if full else ("A_0421.jpg",)
    pictures = [
        cv2.resize(read_image(data / "green-water" / name), (1333, 750) if full else (533, 300)) for name in names
    ]
    worst_db = min(cv2.PSNR(enhanced("msrcr", each), enhanced("msrcr-exact", each)) for each in pictures)
    figure(f"{worst_db:.1f} dB at worst")
    assert worst_db >= 35


def test_variational_retinex_parts_texture_from_light():
    light = np.linspace(60, 240, 280, dtype=np.float32)[None].repeat(200, 0)
    texture = (0.4 + 0.6 * grey(CLEAR) / 255).astype(np.float32)
    reflectance, illumination = variational.decompose(light * texture, 100, 0.1, 1)
    assert np.corrcoef(reflectance.ravel(), texture.ravel())[0, 1] > 0.8
    assert np.corrcoef(illumination.ravel(), light.ravel())[0, 1] > 0.95
    assert grey(enhanced("variational-retinex", PHOTO // 6)).mean() > 4 * grey(PHOTO // 6).mean()


def test_the_image_model_is_inverted_exactly():
    light, t = np.float32([0.6, 0.7, 0.2]), np.float32([0.6, 0.7, 0.3])
    assert haze.recover_scene(to_float(CLEAR) * t + light * (1 - t), light, t[None, None], 0.1) == pytest.approx(
        to_float(CLEAR), abs=1e-5
    )


FOG, WATER = (0.8, 0.8, 0.8), (0.7, 0.65, 0.3)
BY_COLOUR = haze.channel_transmissions(np.float32([[0.35]]), np.float32(WATER))


@pytest.mark.parametrize(
    ("name", "light", "t", "least_db"),
    [
        ("dcp", FOG, 0.45, 27),
        ("udcp", WATER, 0.45, 27),
        ("gdcp", FOG, 0.45, 27),
        ("gdcp", (0.25, 0.2, 0.1), 0.45, 22),
        ("cap", FOG, 0.6, 18),
        ("arcr:saturation_weight=0,balanced=0", (0.7, 0.7, 0.3), 0.45, 22),
        ("blurriness", WATER, BY_COLOUR, 19),
        ("regression:deviations=0", FOG, 0.45, 22),
        ("histogram-prior:matched=0", WATER, BY_COLOUR, 24),
        ("two-step@2:first_colour=0,second_colour=0,exposure=0", FOG, 0.45, 17),
        pytest.param(
            *("two-step:first_colour=0,second_colour=0,exposure=0", FOG, 0.45, 17),
            marks=pytest.mark.xfail(strict=True, reason="revision 3 takes the picture's broad shading for the lamp's"),
        ),
    ],
)
def test_a_dehazer_undoes_a_known_haze(name, light, t, least_db, figure):
    """Each with a haze of the kind that it assumes, and with any colour correction of its own left out."""
    murky = hazed(light, t)
    before_db, after_db = (cv2.PSNR(each[110:], CLEAR[110:]) for each in (murky, enhanced(name, murky)))
    figure(f"{before_db:.1f} dB to {after_db:.1f}")
    assert after_db >= max(least_db, before_db + 4)


def test_udcp_still_sees_the_haze_where_red_has_gone():
    murky = hazed((0.7, 0.7, 0), (0.45, 0.45, 0))
    blind_db, seeing_db = (cv2.PSNR(enhanced(n, murky)[110:, :, :2], CLEAR[110:, :, :2]) for n in ("dcp", "udcp"))
    assert seeing_db > blind_db + 10


def test_arcr_spares_what_a_lamp_lights():
    murky = hazed((0.7, 0.7, 0.3), 0.45)
    murky[110:, :140] = (140 + grey(CLEAR)[110:, :140, None] / 10).astype(np.uint8)
    spared, harsh = (
        detail(enhanced(name, murky)[140:, :100]) for name in ("arcr:balanced=0", "arcr:balanced=0,saturation_weight=0")
    )
    assert spared < 0.6 * harsh


def test_blurriness_takes_the_blurred_side_as_further():
    half_blurred = to_bytes(0.5 * to_float(CLEAR) * (1, 1, 0.1) + (0.25, 0.3, 0.02))
    half_blurred[:, 140:] = cv2.GaussianBlur(half_blurred, (0, 0), 3)[:, 140:]
    result = enhanced("blurriness", half_blurred)
    near, far = (result[:, side, 2].std() / half_blurred[:, side, 2].std() for side in (slice(80), slice(200, None)))
    assert far > 1.2 * near


def test_the_histogram_prior_gives_each_channel_its_template():
    for channel in cv2.split(enhanced("histogram-prior", MURKY)):
        assert (
            np.abs(np.cumsum(np.bincount(channel.ravel(), minlength=256)) / channel.size - histogram.TEMPLATE).mean()
            < 0.02
        )


def test_the_regressions_coefficients_are_its_scripts():
    said = subprocess.check_output([sys.executable, ROOT / "scripts" / "fit_regression.py"], text=True)
    assert [float(each) for each in said[1:].partition(")")[0].split(",")] == pytest.approx(
        regression.COEFFICIENTS, abs=0.02
    )


@pytest.mark.parametrize("name", ["mlle", "fusion", "fu-2017", "regression", "variational-retinex"])
def test_an_underwater_method_balances_colour_and_adds_contrast(name):
    result = enhanced(name, MURKY)
    assert imbalance(result) < 0.3 * imbalance(MURKY)
    assert detail(result) > 1.3 * detail(MURKY)


def test_mlle_raises_faint_detail_and_leaves_strong_detail():
    texture = grey(CLEAR) - grey(CLEAR).mean()
    uneven = (
        (128 + texture * np.where(np.arange(280) < 140, 0.1, 0.9)).clip(0, 255).astype(np.uint8)[..., None].repeat(3, 2)
    )
    result = enhanced("mlle", uneven)
    faint, strong = (detail(result[:, side]) / detail(uneven[:, side]) for side in (slice(110), slice(170, None)))
    assert faint > 1.5 * strong


def test_fusions_pyramid_leaves_no_seam_and_loses_nothing():
    picture, share = to_float(PHOTO), (np.arange(256) < 128).astype(np.float32)[None].repeat(256, 0)
    assert fusion.blend(picture, picture, share, 5) == pytest.approx(picture, abs=1e-5)
    step = fusion.blend(np.full_like(picture, 0.8), np.full_like(picture, 0.2), share, 5)
    assert np.ptp(step) == pytest.approx(0.6, abs=0.01)
    assert np.abs(np.diff(step, axis=1)).max() < 0.03


def test_fu_centres_each_channel_but_only_shifts_one_that_is_nearly_black():
    assert enhanced("fu-2017:alpha=1", MURKY)[..., :2].mean(axis=(0, 1)) == pytest.approx([128, 128], abs=6)
    no_red = (MURKY * (1, 1, 0.2)).astype(np.uint8)
    red = enhanced("fu-2017:alpha=1", no_red)[..., 2]
    assert (red.mean() - no_red[..., 2].mean(), red.std()) == pytest.approx((48, no_red[..., 2].std()), abs=2)


def test_names_are_taken_as_people_type_them():
    assert Enhancement.named(" Gray World ") == Enhancement.named("grey_world") == Enhancement.named("grey-world")
    assert str(Enhancement.named("MSRCR: small-px = 5, large_px=250,")) == "msrcr:small_px=5"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("msrc", "choose from msrc"),
        ("gcanet", "must be trained first"),
        ("dcp@2", "no revision 2"),
        ("dcp:size=3", "it has window_px, omega, t0"),
        ("dcp:omega=0,95", "no parameter '95'"),
        ("none:size=3", "it has none"),
        ("dcp:omega=nan", "must be a number"),
        ("ahe:tiles=900", "from 1 to 64"),
        ("ahe:tiles=0", "from 1 to 64"),
        ("msrcr:small_px=0,middle_px=0,large_px=0", "at least one scale"),
        ("two-step:shoulder=1", "does not work with these values"),
    ],
)
def test_a_bad_name_or_value_is_refused(text, cause):
    with pytest.raises(CrabmapError, match=cause) as caught:
        Enhancement.named(text)
    assert cause not in translate(caught.value.problem, "zh")


def test_the_commands(tmp_path):
    assert [line.split()[0] for line in run("methods").splitlines()] == [*METHODS, "gcanet"]
    assert "Jobson" in (said := run("methods", "msrcr"))
    assert Enhancement.named(said.splitlines()[-1]) == Enhancement.named("msrcr")
    cv2.imwrite(str(tmp_path / "a.png"), MURKY)
    run("enhance", tmp_path / "a.png", "--out", tmp_path / "out", "--method", "udcp:t0=0.3", "--sheet")
    assert np.array_equal(read_image(tmp_path / "out" / "a.png"), enhanced("udcp:t0=0.3", MURKY))
    (tmp_path / "x.onnx").write_bytes(b"")
    assert "crabmap learn" in refused(
        "enhance", tmp_path / "a.png", "--out", tmp_path / "b", "--method", tmp_path / "x.onnx"
    )
